# The members answer at once, and the leader writes one answer from theirs. All of them only read.
#   pancode run coordinate.yaml "Should the queue move to Postgres?"
workflow: coordinate
leader:
  name: editor
  instructions: Weigh the answers, and recommend one course.
agents:
  - { name: advocate, instructions: Make the best case for the proposal. }
  - { name: sceptic, instructions: Make the best case against the proposal. }
maxRounds: 2 # in the second round each member sees the other's answer and the leader's draft
