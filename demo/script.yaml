# What the agents say and do when the demo has no model.
answers:
  dev:
    text: isLeapYear ignored the rule for centuries. It now counts one as a leap year only if 400 divides it.
    write:
      leap.js: |
        export function isLeapYear(year) {
          return year % 4 === 0 && (year % 100 !== 0 || year % 400 === 0);
        }
  reviewer: The fix follows the Gregorian rule, and the test covers each of its branches. I found nothing to change.
