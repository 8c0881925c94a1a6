/**
 * No edit is lost, and success is never false, whatever the user and the agents do and wherever a landing breaks.
 *
 * Every edit adds a word that is found nowhere else, such as `<agent1.0>`. So the checkout less the agents' words must
 * be, byte for byte, what the user last left there.
 *
 * By default a few cases run, which have every kind of draw. PANCODE_TEST_RUNS=200 runs that many, and
 * PANCODE_TEST_SEED=7 draws others. A failure prints its case; add `-t 'case 12 '` to run that one alone.
 */
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFailed, onTestFinished, test, vi } from 'vitest';
import { faultAt, unfinishedLandings } from '../support/landing-fault.js';
import { project, until } from '../support/project.js';
import { agentOf, draw, drawEveryKind, userScript } from './edit-cases.js';
import { expectNoWorktrees, gitState, keptRefs, lines, waitFor } from './support.js';

const SEED = Number(process.env.PANCODE_TEST_SEED ?? 1);
const RUNS = Number(process.env.PANCODE_TEST_RUNS ?? 0);
const REFUSED = 3;
/** It holds every word, so it lies outside the checkout. */
const TEAM = '../team.yaml';

const TRACKED = { '.gitignore': '*.log\n.env\nnode_modules\n', a: lines(9), b: lines(9), 'dir/c': lines(9) };
const IGNORED = { 'user.log': Buffer.from([0, 255, 13, 10]), '.env': 'MODE=mine\n', 'node_modules/package.js': 'mine' };

const wordsIn = (text) => text.match(/<agent\d\.\w+>/g) ?? [];
const withoutWords = (text) => text.replace(/^<agent\d\.\w+>\n| <agent\d\.\w+>/gm, '');

/** Every file of the checkout, ignored ones too, by its path. */
function filesOf(p) {
  const paths = p.sh('find . -name .git -prune -o -name .pancode -prune -o -type f -print').trim().split('\n');
  return Object.fromEntries(paths.map((path) => [path, readFileSync(p.path(path), 'latin1')]));
}

/** The files less the agents' words, and less those that held nothing else. One that was emptied stays. */
function usersPart(files) {
  const own = Object.entries(files).filter(([, text]) => text === '' || withoutWords(text) !== '');
  return Object.fromEntries(own.map(([path, text]) => [path, withoutWords(text)]));
}

const landedWords = (p) => wordsIn(Object.values(filesOf(p)).join(''));

/** The words that `pancode apply` of some ref would add. */
function keptWords(p) {
  const wordsAt = (commit) => wordsIn(p.sh(`git grep -ah '<agent' ${commit} || [ $? = 1 ]`));
  return keptRefs(p).flatMap((ref) => {
    const old = wordsAt(`${ref}^`);
    return wordsAt(ref).filter((word) => !old.includes(word));
  });
}

function teamOf({ verify, moment }, first, others) {
  const hold = `touch "$TMPDIR/held"; ${waitFor('go')}`;
  const worked = ({ name }) => `${name}-worked`;
  const holdsCheck = verify && moment === 'verify';
  const together = [...others.map(worked).map(waitFor), holdsCheck ? 'touch "$TMPDIR/together"' : hold].join('; ');
  const step = (agent, then, needs) => ({
    id: agent.name,
    agent: {
      command: `set -e; ${agent.script}; touch "$TMPDIR/${worked(agent)}"; ${then}; echo done; ${!agent.fails}`,
    },
    task: 'Edit.',
    needs,
    verify: verify ? `echo scrap > report; if [ -e "$TMPDIR/together" ]; then ${hold}; fi` : undefined,
  });
  const firsts = first ? [step(first, ':', [])] : [];
  const needs = firsts.map(({ id }) => id);
  return { steps: [...firsts, ...others.map((agent) => step(agent, together, [...needs]))] };
}

/** A project with a drawn team, and what its user knows of it. */
class Trial {
  /** What the user and pancode did, to be printed on a failure. */
  log = [];
  /** The landed words that the user has since reset or stashed. Only a resume owes them. */
  takenOut = [];
  /** Each state in which the user has left the untracked file. */
  versionsOfNew = [];

  constructor(drawn) {
    const first = drawn.first && agentOf('agent0', drawn.first);
    const others = drawn.others.map((agent, at) => agentOf(`agent${at + 1}`, agent));
    const env = drawn.sandbox ? {} : { PANCODE_SANDBOX: 'off' };
    this.diskFills = drawn.fault?.how === 'fail';
    this.agents = first ? [first, ...others] : others;
    this.p = project({ ...TRACKED, ...IGNORED, [TEAM]: teamOf(drawn, first, others) }, { env });
  }

  has = (mark) => existsSync(join(this.p.tmp, mark));

  type(script) {
    const { p } = this;
    const before = landedWords(p);
    this.log.push(`$ ${script}`);
    p.sh(script);
    const after = landedWords(p);
    this.takenOut.push(...before.filter((word) => !after.includes(word)));
    this.users = { files: usersPart(filesOf(p)), git: gitState(p) };
    this.versionsOfNew.push(this.users.files['./new']);
  }

  async pancode(args, options) {
    const { child, done } = this.p.start(args, options);
    onTestFinished(() => child.kill());
    const { code, stdout, stderr } = await done;
    this.log.push(`$ pancode ${args.join(' ')}\n${stdout}${stderr}exit ${code}`);
    return code;
  }

  /** A full disk may also stop a ref from being written. The work then stays in a worktree, whose path is printed. */
  abandoned() {
    const printed = this.log.join('\n').split(/\s/);
    return this.diskFills ? printed.filter((word) => word.startsWith(this.p.tmp) && word.endsWith(this.p.dir)) : [];
  }

  /** This holds at any time, even after a kill. */
  expectIntact() {
    const landed = landedWords(this.p);
    const barred = this.agents.flatMap(({ fails, words, leftBehind }) => [...(fails ? words : []), ...leftBehind]);
    expect(usersPart(filesOf(this.p)), "the user's files").toEqual(this.users.files);
    expect(gitState(this.p), "the user's index, refs and stash").toBe(this.users.git);
    expect(landed, 'no edit lands twice').toEqual([...new Set(landed)]);
    expect(among(barred, landed), 'edits that must not land').toEqual([]);
  }

  expectNothingLost() {
    const worked = this.agents.filter(({ name }) => this.has(`${name}-worked`));
    const made = worked.flatMap(({ words, leftBehind }) => [...words, ...leftBehind]);
    const inWorktrees = this.abandoned().flatMap((path) =>
      wordsIn(this.p.sh(`cd '${path}'; cat a b dir/c new *.log || :`)),
    );
    const found = [...landedWords(this.p), ...keptWords(this.p), ...inWorktrees, ...this.takenOut];
    expect(notAmong(made, found), 'edits that are neither landed nor kept').toEqual([]);
  }

  expectTrueEnding(code) {
    const landed = landedWords(this.p);
    for (const { name, words } of this.agents) {
      const missing = notAmong(words, landed);
      if (code === 0) expect(missing, 'edits that a run which succeeded lacks').toEqual([]);
      else if (missing.length < words.length)
        expect(notAmong(missing, this.takenOut), `the rest of what ${name} landed`).toEqual([]);
    }
  }
}

const among = (words, found) => words.filter((word) => found.includes(word));
const notAmong = (words, found) => words.filter((word) => !found.includes(word));

/** Runs the team, and acts as its user on the way. If the run ends before that moment, the user acts then. */
async function run(trial, { during, fault }) {
  const { p } = trial;
  let ended = false;
  const running = trial.pancode(['run', TEAM], fault && faultAt(p, fault.point, fault.how)).finally(() => {
    ended = true;
  });
  await until(() => ended || trial.has('held'));
  trial.expectIntact();
  trial.type(userScript('during', during));
  writeFileSync(join(p.tmp, 'go'), '');
  const tooLate = ended;
  const code = await running;
  trial.expectIntact();
  if (code !== null) trial.expectNothingLost();
  if (code !== null && !tooLate) trial.expectTrueEnding(code);
  return code;
}

async function resume(trial) {
  trial.type('git switch -qC main');
  const code = await trial.pancode(['resume', 'last']);
  // Edits cannot be put back without their file. If the user has removed that, it returns as it once was.
  const restored = usersPart(filesOf(trial.p))['./new'];
  if (restored && trial.versionsOfNew.includes(restored)) trial.users.files['./new'] ??= restored;
  trial.expectIntact();
  if (code !== REFUSED) trial.takenOut = [];
  trial.expectNothingLost();
  if (code !== REFUSED) trial.expectTrueEnding(code);
}

async function undo(trial) {
  const code = await trial.pancode(['undo', 'last']);
  trial.expectIntact();
  trial.expectNothingLost();
  if (code === 0) expect(landedWords(trial.p), 'edits that undo left').toEqual([]);
  else expect(trial.log.at(-1)).toContain('Nothing was undone: later edits overlap');
}

const cases = (RUNS ? draw(SEED, RUNS) : drawEveryKind(SEED)).map((drawn, at) => [at + 1, drawn]);

test.each(cases)(`no edit is lost in case %i of seed ${SEED}`, async (_, drawn) => {
  const trial = new Trial(drawn);
  onTestFailed(() => console.error([JSON.stringify(drawn), ...trial.log].join('\n')));
  trial.type(userScript('before', drawn.before));
  const code = await run(trial, drawn);
  trial.type(userScript('after', drawn.after));
  if (drawn.recovery === 'undo') await undo(trial);
  else if (code !== 0) await resume(trial);
  if (code === null) expect(unfinishedLandings(trial.p)).toEqual([]);
  // Removing worktrees goes on in the background if it is slow.
  if (trial.abandoned().length === 0) await vi.waitFor(() => expectNoWorktrees(trial.p), 10_000);
});
