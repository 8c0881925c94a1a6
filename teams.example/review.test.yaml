task: Write a function that parses a port number
answers:
  dev:
    - text: Wrote parsePort.
      write: { port.js: "export const parsePort = Number;\n" }
    - text: It now refuses what is no port.
      write: { port.js: "export const parsePort = (text) => (/^\\d+$/.test(text) && text < 65536 ? +text : null);\n" }
  reviewer:
    text: { approved: true, findings: [] }
  red-team:
    - text: { approved: false, findings: [{ severity: high, message: It takes 70000., file: port.js, line: 1 }] }
    - text: { approved: true, findings: [] }
expect:
  text: It now refuses what is no port.
  steps: { "review#2": succeeded }
  files: { port.js: {} }
