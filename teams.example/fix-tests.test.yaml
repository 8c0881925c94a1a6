# The first fix is wrong, and the second is right.
files:
  package.json: '{ "type": "module", "scripts": { "test": "node test/add.js" } }'
  add.js: export const add = (a, b) => a - b;
  test/add.js: |
    import { add } from '../add.js';
    process.exit(add(2, 3) === 5 ? 0 : 1);
answers:
  fix:
    - { text: It multiplies now., write: { add.js: "export const add = (a, b) => a * b;" } }
    - { text: It adds now., write: { add.js: "export const add = (a, b) => a + b;" } }
expect:
  text: It adds now.
  steps: { tests: failed, fix: succeeded }
  files: { add.js: "export const add = (a, b) => a + b;" }
