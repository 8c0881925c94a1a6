# The reviewer asks for one change, and then the person for another.
task: Let users export their data
answers:
  questions: { text: [In which format?, For whom?] }
  plan: Write export.js.
  build:
    - { text: Wrote it., write: { export.js: first } }
    - { text: Added a test., write: { export.test.js: test } }
    - { text: Added a header., write: { export.js: header } }
  review:
    - text: { approved: false, findings: [{ severity: medium, message: It has no test. }] }
    - text: { approved: true, findings: [] }
approvals:
  answers[In which format?]: { answer: CSV }
  answers[For whom?]: { answer: Everyone }
  accept:
    - revise: Add a header row.
    - approve
expect:
  text: Added a header.
  files: { export.js: header, export.test.js: test }
