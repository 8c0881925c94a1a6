# From a request to a branch with one reviewed commit for each task.
#   pancode run feature "Add CSV export" -i check="npm test" --branch csv-export
# A task that fails holds back only those that need it. `pancode resume last` tries them again.
description: Plans a feature as tasks, and once you approve, builds and reviews each. Needs -i check=COMMAND.
inputs:
  check: { description: "The command that must pass, such as npm test." }
steps:
  - id: plan
    agent: planner
    task: |
      Split this feature into a few tasks, after each of which the project works. Tasks that change the same lines must need each other.

      {{task}}
    output: tasks
  - approve: Build this plan? # shows the tasks as a graph; a revision goes to the planner
  - id: build
    each: steps.plan.output.tasks
    key: "{{item.id}}"
    after: item.needs # a task starts the moment that these have landed
    commit: "{{item.title}}"
    env: { CHECK: "{{inputs.check}}" }
    verify: eval "$CHECK" # on the merge with the other tasks
    onConflict: retry
    until: steps.review.output.approved
    chain:
      - id: code
        agent: builder
        task: |
          Do this task of the plan, and no other: {{item.title}}

          {{item.task}}
        verify: eval "$CHECK" # before a reviewer is paid
        retries: 2
      - id: review
        agent: reviewer
        task: |
          Review the work on this task: {{item.task}}
          {{#if last.review.output}}

          The change below answers this earlier review: {{last.review.output}}
          {{/if}}
        output: findings
result: |-
  {{#each steps.build.items}}
  {{item.title}}: {{status}}{{#if reason}} ({{reason}}){{/if}}
  {{/each}}
