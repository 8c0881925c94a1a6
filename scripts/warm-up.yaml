# The build runs this team once, so that the code cache holds what a run needs. It has no agent.
inputs:
  word: { default: warm }
steps:
  - id: first
    each: [1, 2]
    run: cat
    stdin: "{{#if inputs.word}}{{item}}{{/if}}"
  - if: steps.first.ok && inputs.word != ""
    run: echo "$TEXT" > out
    env: { TEXT: "{{steps.first.output}}" }
    verify: test -s out
