/** The cases of edits.test.js: what can be drawn, and the shell commands that each draw stands for. */
import fc from 'fast-check';

/** An agent does one of these first. Its `scrap` is thrown away, and must turn up nowhere. */
const OPENINGS = {
  nothing: ':',
  reset: 'echo scrap >> a; git reset -q --hard',
  restore: 'echo scrap >> b; echo scrap >> new; git restore .; git clean -qfd',
  stash: 'git stash clear; echo scrap >> a; echo scrap >> new; git stash -qu',
  clean: 'git clean -qfdx',
};

/** And one of these last. */
const CLOSINGS = {
  nothing: ':',
  commit: 'git add -A; git commit -qm work',
  reset: 'git add -A; git commit -qm work; git reset -q --soft HEAD^',
  stash: 'git stash -qu; git stash pop -q --index',
  branch: 'git switch -qC other',
  gc: 'git add -A; git gc -q --prune=now',
};

/** What an agent does with ignored files. Only a forced one lands. */
const IGNORED = {
  forced: (word, name) => `echo '${word}' > ${name}.log; git add -f ${name}.log`,
  left: (word, name) => `echo '${word}' > ${name}.log`,
  users: (word) => `echo '${word}' >> user.log; echo scrap > node_modules/package.js`,
};

/** What the user types, besides edits. */
const COMMANDS = {
  ignored: 'echo more >> user.log',
  stage: 'git add -A',
  commit: 'git add -A; git commit -q --allow-empty -m mine',
  reset: 'git reset -q --hard',
  stash: 'git stash -qu',
  pop: 'git diff --quiet HEAD || { git stash -q; git stash pop -q --index; }',
  gc: 'git gc -q --prune=now',
  branch: 'git switch -qC other',
};

/** A landing of one file has this many points. */
const FEWEST_POINTS = 9;

const oneOf = (...values) => fc.constantFrom(...values);
const keyOf = (table) => oneOf(...Object.keys(table));
const maybe = (arbitrary) => fc.option(arbitrary, { freq: 3, nil: undefined });
const some = (arbitrary, minLength, maxLength) => fc.array(arbitrary, { minLength, maxLength });

/** Line 0 is a new line at the end of the file. */
const edit = fc.record({ file: oneOf('a', 'b', 'dir/c', 'new'), line: fc.integer({ min: 0, max: 9 }) });
const actions = (least, most) => some(fc.oneof(edit, keyOf(COMMANDS), keyOf(COMMANDS)), least, most);

const agent = (fails) =>
  fc.record({
    opening: keyOf(OPENINGS),
    edits: some(edit, 1, 3),
    ignored: maybe(keyOf(IGNORED)),
    closing: keyOf(CLOSINGS),
    fails,
  });

const anyCase = fc.record({
  sandbox: fc.boolean(),
  verify: fc.boolean(),
  /** The user's edits before the run. */
  before: some(edit, 1, 3),
  /** This agent has landed by the time that the others start, which they do together. */
  first: maybe(agent(fc.constant(false))),
  others: some(agent(oneOf(false, false, false, false, true)), 1, 3),
  /** The user acts while the others work, or while their `verify` runs. */
  moment: oneOf('work', 'verify'),
  during: actions(1, 4),
  fault: maybe(fc.record({ how: oneOf('kill', 'fail'), point: fc.integer({ min: 1, max: 3 * FEWEST_POINTS }) })),
  after: actions(0, 2),
  recovery: oneOf('resume', 'undo'),
});

/** The kinds of draw that a case is sure to put to the test. A fault may end the run before the rest comes into play. */
function kindsIn({ sandbox, verify, first, others, moment, during, fault, recovery }) {
  if (fault) return first && fault.point <= FEWEST_POINTS ? [`${fault.how}, then ${recovery}`] : [];
  const ofAgent = (drawn) => ['opening', 'ignored', 'closing', 'fails'].map((key) => `${key} ${drawn[key]}`);
  return [
    `sandbox ${sandbox}, verify ${verify}`,
    `during ${verify ? moment : 'work'}`,
    ...others.flatMap(ofAgent),
    ...(first ? during.map((action) => (action.file ? 'edit' : action)) : []),
  ];
}

export const draw = (seed, numRuns) => fc.sample(anyCase, { seed, numRuns, unbiased: true });

/** Picks a few cases that have between them every kind of draw. */
export function drawEveryKind(seed) {
  const cases = draw(seed, 1000);
  const missing = new Set(cases.flatMap(kindsIn));
  const news = (drawn) => new Set(kindsIn(drawn).filter((kind) => missing.has(kind))).size;
  const picked = [];
  while (missing.size > 0) {
    const best = cases.reduce((best, drawn) => (news(drawn) > news(best) ? drawn : best));
    for (const kind of kindsIn(best)) missing.delete(kind);
    picked.push(best);
  }
  return picked;
}

/** Each edit adds a word of its own. */
function editScript({ file, line }, word) {
  if (file === 'new' || line === 0) return `echo '${word}' >> ${file}`;
  return `sed '${line}s/$/ ${word}/' ${file} > edited; cat edited > ${file}; rm edited`;
}

export const userScript = (name, actions) =>
  actions.map((action, at) => (action.file ? editScript(action, `<${name}.${at}>`) : COMMANDS[action])).join('\n');

/** Gives an agent's script, the words of its change, and those that it leaves behind in ignored files. */
export function agentOf(name, { opening, edits, ignored, closing, fails }) {
  const words = edits.map((_, at) => `<${name}.${at}>`);
  const ignoredWord = `<${name}.ignored>`;
  const script = [
    OPENINGS[opening],
    'mkdir -p node_modules',
    ...edits.map((edit, at) => editScript(edit, words[at])),
    ignored ? IGNORED[ignored](ignoredWord, name) : ':',
    CLOSINGS[closing],
  ].join('; ');
  if (ignored === 'forced') return { name, fails, script, words: [...words, ignoredWord], leftBehind: [] };
  return { name, fails, script, words, leftBehind: ignored ? [ignoredWord] : [] };
}
