# Settings for every team of this project. A team's own keys win over these.

# With no runtime or model, agents use the first agent CLI or API key that this machine has.
# defaults:
#   runtime: claude

# budget: { usd: 10, time: 1h }
# limits: { concurrency: 8 }

# Ignored files that a worktree needs, besides node_modules.
# workspace:
#   link: [.venv]
