# Three reviewers read a pull request. One may crash, and a high finding gives exit 6.
#   pancode run pr-review.yaml -i base=origin/main --sarif review.sarif
mode: review # nothing can change the checkout
budget: { usd: 3 }
inputs:
  base: { default: origin/main, description: The branch that the pull request is to go into. }
steps:
  - id: diff
    env: { BASE: "{{inputs.base}}" }
    run: |
      start=$(git merge-base --end-of-options "$BASE" HEAD)
      git diff --no-color "$start" HEAD
  - id: review
    if: steps.diff.output != ""
    each: [correctness, security, missing tests]
    minSuccess: 2
    agent: reviewer
    # The diff comes as context, ahead of the task. A stranger's text does not belong in a `brief`.
    task: Review this diff of a pull request for {{item}} only.
    output: findings
    failIf: self.output.findings.exists(f, f.severity == "high")
result: |-
  {{#each steps.review.output}}
  {{#each findings}}
  - {{severity}}: {{message}}{{#if file}} ({{file}}){{/if}}
  {{/each}}
  {{/each}}
