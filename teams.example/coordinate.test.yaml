task: Should the queue move to Postgres?
answers:
  advocate: It is one system fewer to run.
  sceptic: [Polling is slow., With LISTEN it is fast enough.]
  editor: [It depends on latency., Move it and use LISTEN.]
expect:
  text: Move it and use LISTEN.
