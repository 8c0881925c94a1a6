task: The export button does nothing
answers:
  classify: { text: { kind: bug } }
  fix: The click handler was never attached.
expect:
  text: The click handler was never attached.
  steps: { fix: succeeded, document: skipped, answer: skipped }
