import { isLeapYear } from './leap.js';

for (const [year, expected] of [
  [2023, false],
  [2024, true],
  [1900, false],
  [2000, true],
]) {
  const passed = isLeapYear(year) === expected;
  console.log(`${passed ? 'ok  ' : 'FAIL'} ${year} is ${expected ? 'a' : 'no'} leap year`);
  if (!passed) process.exitCode = 1;
}
