task: Explain the retry setting in the README
answers:
  planner: { text: { agent: documenter } }
  documenter: The README explains it now.
expect:
  text: The README explains it now.
  steps: { dev: skipped, documenter: succeeded, scout: skipped }
