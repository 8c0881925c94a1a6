# Asks you what a request leaves open, and then plans, builds and reviews until you are content.
#   pancode run interview.yaml "Let users export their data"
# With no terminal it pauses at each question. Go on with `pancode resume last --answer TEXT`.
budget: { usd: 10 }
steps:
  - id: questions
    agent: scout
    task: "Read the code, and give up to three questions that only a person can answer about this request: {{task}}"
    output: { type: array, items: { type: string }, maxItems: 3 }
  - id: answers
    each: steps.questions.output
    concurrency: 1
    ask: "{{item}}"
  - id: plan
    agent: planner
    task: |
      Plan this: {{task}}
      {{#each steps.answers.items}}

      Q: {{item}}
      A: {{output}}
      {{/each}}
  - id: work
    until: steps.review.output.approved
    chain:
      - { id: build, agent: builder, task: "Carry out this plan: {{steps.plan.output}}" }
      - id: review
        agent: reviewer
        context: false
        task: |
          Review the whole change so far against this plan: {{steps.plan.output}}

          {{run.diff}}
        output: findings
  - id: accept
    approve: Keep this change?
    revise: build # the builder gets your note, and the reviewer looks again
result: "{{steps.build.output}}"
