# The members answer at once, and the result is each answer, word for word, after its agent's name.
#   pancode run collaborate.yaml "What should we test before the release?"
workflow: collaborate
agents:
  - { name: backend, instructions: Answer for the server and the database. }
  - { name: frontend, instructions: Answer for the browser. }
