# The leader reads each agent's description and picks one. Only that agent runs.
#   pancode run route.yaml "Explain the retry setting in the README"
workflow: route
leader: planner
agents: [dev, documenter, scout]
fallback: scout # gets the task if the leader names none of them
