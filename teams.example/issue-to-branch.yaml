# From an issue to a commit on a new branch, by a plan that a person has approved.
#   pancode run issue-to-branch.yaml --task-file issue.md --branch fix-dates
# With no terminal it pauses (exit 5). Go on with `pancode resume last --approve` or `--revise NOTE`.
budget: { usd: 10 }
steps:
  - id: plan
    agent: planner
    task: |
      Plan the smallest change that settles this issue.

      {{task}}
  - id: check
    approve: Build this plan? # on "revise", the planner runs again with your note
  - id: build
    agent: dev
    task: |
      Settle this issue:

      {{task}}

      Follow this plan, which has been approved:

      {{steps.plan.output}}
