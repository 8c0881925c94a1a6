task: What should we test before the release?
answers:
  backend: The migration.
  frontend: The checkout form.
expect:
  text: |
    [backend]: The migration.

    [frontend]: The checkout form.
