import { mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { project } from '../support/project.js';
import { logOf, runFolder } from '../support/teams.js';

const filesIn = (folder) =>
  readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(folder, join(entry.parentPath, entry.name)));

/** A new project that is as the run in `fixtures/version-1-NAME` left it. fixtures/README.md has the layout. */
export function restore(name) {
  const fixture = join(import.meta.dirname, `fixtures/version-1-${name}`);
  const p = project({}, { git: false });
  const places = { work: p.dir, git: p.path('.git'), tmp: p.tmp };
  p.git('init', '-q', '--template=');
  for (const file of filesIn(fixture).filter((file) => file.includes('/'))) {
    const [place, ...rest] = file.replace(/\/_git(ignore)?$/, '/.git$1').split('/');
    const target = join(places[place], ...rest);
    const bytes = readFileSync(join(fixture, file));
    mkdirSync(dirname(target), { recursive: true });
    writeFileSync(target, /\/(_git|gitdir|pancode-\w+\.json)$/.test(file) ? movedHere(bytes.toString(), p) : bytes);
  }
  p.sh(`git unpack-objects -q < '${fixture}/objects.pack'
    git update-ref --stdin < <(sed -E 's/(.*) (.*)/create \\2 \\1/' '${fixture}/refs')
    git read-tree HEAD`);

  const journal = join(runFolder(p), 'journal.jsonl');
  restamp(p.path('.pancode/runs/.index/digests-2.json'), statSync(journal));
  return Object.assign(p, {
    journal: () => readFileSync(journal, 'latin1'),
    /** The text of each `.txt` file, which are all that the teams write. */
    texts: () =>
      Object.fromEntries(
        readdirSync(p.dir)
          .filter((file) => file.endsWith('.txt'))
          .map((file) => [file, p.read(file)]),
      ),
    /** The prompt that the agent which appends `word` was last given. */
    prompt: (word) => readFileSync(join(p.tmp, `prompt-${word}`), 'utf8'),
    /** Makes the `verify` scripts pass that failed. */
    mend: () => writeFileSync(join(p.tmp, 'mended'), ''),
    /** Resumes with `--json`. `ran` is what the agents and scripts logged meanwhile, sorted. */
    async resume(...flags) {
      const before = logOf(p).length;
      const result = await p.pancode(['resume', 'last', ...flags, '--json']);
      return { ...result, ran: logOf(p).slice(before).sort() };
    },
  });
}

/** The records of a killed run's worktrees name their folders and their host. */
const movedHere = (text, { dir }) =>
  text.replaceAll('/tmp/project', dirname(dir)).replace('@localhost', `@${encodeURIComponent(hostname())}`);

/** The index of runs holds for a journal of one size and time, and a copy has another time. */
function restamp(index, { size, mtimeMs }) {
  writeFileSync(index, readFileSync(index, 'utf8').replace(new RegExp(`"${size}:[\\d.]+"`), `"${size}:${mtimeMs}"`));
}
