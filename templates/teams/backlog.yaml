# From the open issues with a label to a pull request for each. Your files do not change.
#   pancode run backlog -i check="npm test" -i label=ready --budget 25
# An issue that says "Depends on #12" is stacked on that one.
# Run it again to try the issues that failed. It spends nothing on those that have a branch.
description: Fixes each open issue with -i label=NAME on a branch, pushes it and opens its pull request. Needs gh and -i check=COMMAND.
inputs:
  check: { description: "The command that must pass, such as npm test." }
  label: { default: pancode, description: The label of the issues to work on. }
steps:
  - id: issues
    env: { LABEL: "{{inputs.label}}" }
    run: gh issue list --label "$LABEL" --limit 100 --json number,title,body
    output: { type: array }
  - id: fix
    each: steps.issues.output
    key: "{{item.number}}"
    after: >-
      steps.issues.output.map(other, other.number)
      .filter(number, number != item.number && item.body.matches("[Dd]epends on #" + string(number) + "\\b"))
    branch: "issue-{{item.number}}"
    commit: "{{item.title}}"
    agent: dev
    context: false # not the list of all issues
    task: |
      Settle this issue: {{item.title}}

      {{item.body}}
    # Agents are never given the token. The check runs their code, so it loses the token too.
    env: { CHECK: "{{inputs.check}}", GH_TOKEN: "", GITHUB_TOKEN: "" }
    verify: eval "$CHECK"
    retries: 2
    allowFailure: true # the others go on to their pull requests
  - id: open
    each: steps.fix.items.filter(fix, fix.branch != "")
    key: "{{item.key}}"
    after: steps.fix.items.filter(fix, fix.branch != "" && fix.branch == item.base).map(fix, fix.key)
    env: { BRANCH: "{{item.branch}}", BASE: "{{item.base}}", TITLE: "{{item.item.title}}", NEW: "{{item.ok}}" }
    stdin: "Closes #{{item.key}}\n\n{{item.output}}"
    run: |
      if [ "$NEW" = false ]; then # the run that made the branch may have ended before this step
        pulls=$(gh pr list --head "$BRANCH" --state all --json number --jq length < /dev/null)
        if [ "$pulls" != 0 ]; then exit 0; fi
      fi
      git push --quiet origin "$BRANCH" < /dev/null
      gh pr create --head "$BRANCH" ${BASE:+--base "$BASE"} --title "$TITLE" --body-file -
result: &report |-
  {{#each steps.fix.items}}
  #{{key}} {{item.title}}: {{status}}{{#if ok}}{{#if branch}} on {{branch}}{{/if}}{{else}} ({{reason}}){{/if}}
  {{/each}}
finally:
  - id: report # however the run ends; it fails the run if an issue failed
    stdin: *report
    env: { FIXES: "{{steps.fix.status}}" }
    run: |
      tee "$PANCODE_ARTIFACTS/report.txt"
      if [ "$FIXES" = failed ]; then echo "not every issue was settled" >&2; exit 1; fi
