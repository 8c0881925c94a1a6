# A classifier sends the task to one of three agents. The result is that agent's answer.
#   pancode run triage.yaml "The export button does nothing"
steps:
  - id: classify
    agent: scout
    task: "Is this a bug, a gap in the docs, or a question? {{task}}"
    output:
      type: object
      required: [kind]
      properties:
        kind: { enum: [bug, docs, question] } # `pancode validate` holds the conditions below to this list
  - id: fix
    if: steps.classify.output.kind == "bug"
    agent: dev
  - id: document
    if: steps.classify.output.kind == "docs"
    agent: documenter
  - id: answer
    if: steps.classify.output.kind == "question"
    agent: scout
