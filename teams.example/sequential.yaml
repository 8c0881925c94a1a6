# Each agent gets the task, and the answer and the diff of the one before. A failure stops the rest.
#   pancode run sequential.yaml "Add a --verbose flag"
workflow: sequential
agents: [planner, dev, reviewer]
