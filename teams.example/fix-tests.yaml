# Fixes the code until the tests pass. If they pass already, no agent runs.
#   pancode run fix-tests.yaml
budget: { usd: 5 }
agents:
  # A change to the tests, or to the command that runs them, fails the attempt.
  dev: { scope: ["!test/**", "!**/*.test.*", "!package.json"] }
steps:
  - id: tests
    run: npm test
    allowFailure: true
  - id: fix
    if: "!steps.tests.ok"
    agent: dev
    task: Make the tests pass by fixing the code. # what the tests printed follows as context
    verify: npm test # nothing lands until this passes
    retries: 3
result: "{{#if steps.fix.skipped}}The tests already pass.{{else}}{{steps.fix.output}}{{/if}}"
