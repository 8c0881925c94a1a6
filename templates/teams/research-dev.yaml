description: A reviewer explores the code, and a developer does the task with its notes.
agents:
  - name: reviewer
    instructions: |
      A developer is about to do the task that you are given. Explore the repository for them, and change nothing.

      Report the files and functions involved, as path:line; how they work now; the conventions and helpers to reuse; how to run the tests that cover them; and the traps that you see. End with the approach that you recommend. Be brief, and name only what you have seen.
  - dev
workflow: sequential
