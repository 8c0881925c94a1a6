# Three agents review a pull request, and a fourth merges their findings. Only those that it keeps are annotated.
#   pancode run panel.yaml -i base=origin/main --sarif review.sarif
mode: review
budget: { usd: 4 }
inputs:
  base: { default: origin/main, description: The branch that the pull request is to go into. }
steps:
  - id: review
    each: [correctness, security, tests]
    minSuccess: 2 # one that crashes gets a warning annotation
    agent: reviewer
    task: Review what HEAD has changed since it left {{inputs.base}}, for {{item}} only.
    output: findings
    publish: false
  - id: merge
    agent: reviewer
    task: |
      Merge these reviews. Check each finding in the code, drop those that are wrong, and give each of the rest once.
      {{#each steps.review.items}}
      {{#if ok}}

      {{key}}: {{output.findings}}
      {{/if}}
      {{/each}}
    output: findings
    failIf: self.output.findings.exists(f, f.severity == "high")
result: |-
  {{#each steps.merge.output.findings}}
  - {{severity}}: {{message}}
  {{/each}}
  {{#each steps.review.items}}
  {{#unless ok}}
  There is no review of {{key}}: {{reason}}
  {{/unless}}
  {{/each}}
