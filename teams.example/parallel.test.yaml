task: Look over the login code
answers:
  reviewer: The code is clear.
  red-team: Nothing limits the number of guesses.
expect:
  contains: [The code is clear., Nothing limits the number of guesses.]
