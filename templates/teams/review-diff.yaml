description: Reviews the uncommitted changes, or those since -i base=REF. A high finding rejects the run.
mode: review
task: Review this change.
inputs:
  base:
    default: HEAD
    description: The branch, tag or commit to compare with.
steps:
  - id: changes
    env: { BASE: "{{inputs.base}}" }
    run: |
      top=$(git rev-parse --show-toplevel)
      cd "$top"
      if base=$(git rev-parse --quiet --verify --end-of-options "$BASE^{commit}"); then
        # What the base has gained since this branch left it is no part of the change.
        base=$(git merge-base "$base" HEAD || echo "$base")
      elif [ "$BASE" = HEAD ]; then
        base=$(git hash-object -t tree /dev/null)
      else
        echo "git knows no commit named $BASE; fetch it, or give another with -i base=REF" >&2
        exit 1
      fi
      show() { git -c core.quotePath=false diff --no-color --no-ext-diff --no-textconv "$@"; }
      show "$base" --
      git ls-files -z --others --exclude-standard | while IFS= read -r -d '' file; do
        show --no-index -- /dev/null "$file" || [ $? = 1 ]
      done
  - id: review
    if: steps.changes.output != ""
    agent: reviewer
    task: |
      {{task}}

      The repository holds the code with this diff applied.

      <diff>
      {{steps.changes.output}}
      </diff>
    output: findings
    failIf: self.output.findings.exists(f, f.severity == "high")
result: |-
  {{#if steps.review.output}}
  {{#with steps.review.output}}
  {{#if summary}}{{summary}}{{else if findings}}The review found:{{else}}No findings.{{/if}}
  {{~#each findings}}

  - {{severity}}: {{#if file}}{{file}}{{#if line}}:{{line}}{{/if}}: {{/if}}{{message}}
  {{~/each}}
  {{~/with}}
  {{~else if (and steps.changes.ok (not steps.changes.output))}}There are no changes to review.{{/if}}
