# Ports each file in a worktree of its own. Each that passes the check is a commit, and the summary names the rest.
#   pancode run migrate.yaml -i folder=lib --branch esm
# After a failure, `pancode resume last` tries only the files that are not on the branch, and adds them.
budget: { usd: 25, time: 2h }
inputs:
  folder: { default: src, description: The folder to port. }
agents:
  builder: { scope: "{{item}}" } # each agent may change its own file and no other
steps:
  - id: guide
    agent: planner
    task: Write a short guide to porting the files in {{inputs.folder}} from CommonJS to ES modules.
  - id: port
    each: { glob: "{{inputs.folder}}/**/*.js" }
    agent: builder
    brief: "{{steps.guide.output}}" # the same for every file, so the provider caches it
    task: Port {{item}} to an ES module, by the guide above.
    env: { FILE: "{{item}}" }
    verify: |
      node --input-type=module --check < "$FILE"
      if grep -nE 'require\(|module\.exports' "$FILE" >&2; then exit 1; fi
    retries: 1
    commit: Port {{item}} to an ES module # without --branch, the files land uncommitted
result: "Ported {{steps.port.files.length}} files."
