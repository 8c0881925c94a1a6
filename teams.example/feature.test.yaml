# One task is sent back by its reviewer. Another never passes the check, and holds back the one that needs it.
task: Add CSV export
inputs: { check: test ! -e broken }
flags: { branch: csv-export }
answers:
  plan:
    text:
      tasks:
        - { id: rows, title: Turn records into rows, task: Write rows.js., needs: [] }
        - { id: command, title: Add the export command, task: Write export.js., needs: [rows] }
        - { id: zip, title: Compress exports, task: Write zip.js., needs: [] }
        - { id: docs, title: Describe compression, task: Write zip.md., needs: [zip, command] }
  code[rows]:
    - { text: Done., write: { rows.js: first } }
    - { text: Quoted the commas., write: { rows.js: second } }
  code[command]: { text: Done., write: { export.js: export } }
  code[zip]: { text: Done., write: { broken: "" } }
  review[rows]:
    - text: { approved: false, findings: [{ severity: high, message: Commas are not quoted. }] }
    - text: { approved: true, findings: [] }
  review: { text: { approved: true, findings: [] } }
approvals: { approve: approve }
expect:
  status: failed
  steps: { "build[zip]": failed, "build[docs]": skipped }
  branches: { csv-export: [Turn records into rows, Add the export command] }
  files: { rows.js: second, broken: { absent: true } }
