description: A developer does the task, and a reviewer checks the change.
agents: [dev, reviewer]
workflow: sequential
