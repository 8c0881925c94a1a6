# Every agent gets the same task at once. The result has a heading and an answer for each.
#   pancode run parallel.yaml "Look over the login code"
workflow: parallel
agents: [reviewer, red-team]
