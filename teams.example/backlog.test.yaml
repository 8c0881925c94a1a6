# Issue 2 is stacked on issue 1. Issue 3 fails its check, so 4 is not begun.
inputs: { check: test ! -e broken }
setup: git checkout -q -B main && git init -q --bare ../remote && git remote add origin ../remote
commands:
  gh: |
    if [ "$1" = pr ]; then
      git -C ../remote show-ref --quiet "$4" && echo "$*" >> pulls.txt
    else echo '[
      {"number": 2, "title": "Parse zones", "body": "Depends on #1."},
      {"number": 1, "title": "Parse dates", "body": ""},
      {"number": 3, "title": "Parse weeks", "body": "Depends on #10, which is closed."},
      {"number": 4, "title": "Print weeks", "body": "Depends on #3"}]'
    fi
answers:
  fix[1]: { text: Done., write: { dates.js: dates } }
  fix[2]: { text: Done., write: { zones.js: zones } }
  fix[3]: { text: All tests pass., write: { broken: "" } }
expect:
  status: failed
  text: |
    #2 Parse zones: succeeded on issue-2
    #1 Parse dates: succeeded on issue-1
    #3 Parse weeks: failed (verify failed: exit code 1)
    #4 Print weeks: skipped (3 failed)
  branches:
    issue-1: [Parse dates]
    issue-2: [Parse dates, Parse zones]
    issue-3: []
  files:
    dates.js: { absent: true }
    pulls.txt: |
      pr create --head issue-1 --base main --title Parse dates --body-file -
      pr create --head issue-2 --base issue-1 --title Parse zones --body-file -
