# Two reviewers find the same fault, one of them also a false one, and the third crashes.
files: { query.js: "" }
answers:
  review[correctness]:
    text:
      approved: false
      findings:
        - &real { severity: medium, message: The name is not escaped., file: query.js, line: 1 }
        - { severity: high, message: The query is never run. }
  review[security]: { text: { approved: false, findings: [*real] } }
  review[tests]: { fail: the connection was lost }
  merge: { text: { approved: false, findings: [*real] } }
expect:
  text: |
    - medium: The name is not escaped.
    There is no review of tests: the connection was lost
