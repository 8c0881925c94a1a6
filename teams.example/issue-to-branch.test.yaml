task: The greeting is misspelled
flags: { branch: fix-greeting }
files: { greeting.txt: Helo }
answers:
  plan: [Remove the greeting., Correct the greeting.]
  build: { text: Corrected it., write: { greeting.txt: Hello } }
approvals:
  check:
    - revise: Keep the greeting.
    - approve
expect:
  text: Corrected it.
  files: { greeting.txt: Hello }
