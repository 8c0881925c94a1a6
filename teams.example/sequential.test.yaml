task: Add a --verbose flag
answers:
  planner: Read the flag in flags.js.
  dev:
    text: Added the flag.
    write:
      flags.js: |
        export const verbose = process.argv.includes('--verbose');
  reviewer: It does what the plan says.
expect:
  text: It does what the plan says.
  files:
    flags.js: |
      export const verbose = process.argv.includes('--verbose');
