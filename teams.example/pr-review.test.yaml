# One reviewer crashes, and another finds something serious.
inputs: { base: HEAD~1 }
files:
  query.js: |
    export const find = (name) => `SELECT * FROM users WHERE name = '${name}'`;
setup: git add query.js && git commit -m "Find users by name"
answers:
  review[correctness]: { text: { approved: true, findings: [] } }
  review[security]:
    text:
      { approved: false, findings: [{ severity: high, message: The name is not escaped., file: query.js, line: 1 }] }
  review[missing tests]: { fail: the connection was lost }
expect:
  status: rejected
  text: "- high: The name is not escaped. (query.js)"
  changed: []
