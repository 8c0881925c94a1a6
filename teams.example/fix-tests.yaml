# Fixes the code until the tests pass. If they pass already, no agent runs.
#   pancode run fix-tests.yaml
budget: { usd: 5 }
steps:
  - id: tests
    run: npm test
    allowFailure: true
  - id: fix
    if: "!steps.tests.ok"
    agent: dev
    task: Make the tests pass by fixing the code. # what the tests printed follows as context
    # It may add tests. A change to those that are there, or to the command that runs them, fails the try.
    protect: [test, "**/*.test.*", package.json]
    verify: npm test # nothing lands until this passes
    retries: 3
result: "{{#if steps.fix.skipped}}The tests already pass.{{else}}{{steps.fix.output}}{{/if}}"
