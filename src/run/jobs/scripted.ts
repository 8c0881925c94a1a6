/** Answers and edits from a file, in place of a model. Scripts and `verify` still run. */
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { isInside } from '../../admission/paths.ts';
import type { AgentJob, Answer } from '../../agents/types.ts';
import type { Script } from '../../generated/script.ts';
import type { Entry } from '../../journal/events.ts';
import { asText } from '../../language/answers.ts';
import { launch } from '../../process/spawn.ts';
import { readChecked } from '../../team/read.ts';
import type { Executor, Machine, Site } from './types.ts';

type Scripted = Exclude<NonNullable<Script['answers']>[string][number], string>;

export const readScript = (file: string): Script => readChecked(file, 'script');

async function edit(
  { write = {}, delete: removed = [], patch }: Scripted,
  { workspace }: Site,
  { env }: Machine,
): Promise<string | undefined> {
  const { root, cwd } = workspace;
  const outside = [...Object.keys(write), ...removed].find((file) => !isInside(root, dirname(resolve(cwd, file))));
  if (outside) return `the script edits ${outside}, which is outside the workspace`;
  for (const file of removed) rmSync(resolve(cwd, file), { recursive: true, force: true });
  for (const [file, text] of Object.entries(write)) {
    mkdirSync(dirname(resolve(cwd, file)), { recursive: true });
    writeFileSync(resolve(cwd, file), text);
  }
  const applied =
    patch && (await launch({ argv: ['git', 'apply', '--whitespace=nowarn'], cwd: root, env, stdin: patch }));
  return applied && applied.code !== 0 ? `the script's patch does not apply: ${applied.stderr.trim()}` : undefined;
}

/** `past` holds the answers that earlier sessions of the run have used up. */
export function scriptedExecutor({ answers = {} }: Script, machine: Machine, past: Entry[], local: Executor): Executor {
  const used = new Map<string, number>();

  /** The closest key wins. Its answers are used in order, by each item for itself, and the last one repeats. */
  function take(path: string, agent: string): Scripted | undefined {
    const items = path.match(/\[.*\]/)?.[0] ?? '';
    const step = path
      .replace(/\[.*?\](?=[/#~[]|$)/g, '')
      .split('/')
      .at(-1) as string;
    const id = step.replace(/#\d+|~\d+/g, '');
    const key = [path, step, id + items, id, agent, '*'].find((key) => Object.hasOwn(answers, key));
    if (key === undefined) return undefined;
    const list = answers[key] ?? [];
    const turn = used.get(`${key} ${items}`) ?? 0;
    used.set(`${key} ${items}`, turn + 1);
    const answer = list[Math.min(turn, list.length - 1)];
    return typeof answer === 'string' ? { text: answer } : answer;
  }

  const asked = new Map<string, string | undefined>();
  for (const entry of past) {
    if (entry.type === 'job.start') asked.set(entry.path, entry.agent);
    const agent = entry.type === 'job.end' && entry.status !== 'stopped' && asked.get(entry.path);
    if (agent) take(entry.path, agent);
  }

  async function answer({ agent }: AgentJob, site: Site): Promise<Answer> {
    const found = take(site.path, agent.name);
    if (!found)
      return {
        status: 'failed',
        text: '',
        fatal: true,
        reason: `the script has no answer for step ${site.path} or agent ${agent.name}`,
      };
    const edits = found.write || found.delete || found.patch;
    const problem =
      edits &&
      (agent.readonly
        ? `the script edits files as ${agent.name}, which is read-only`
        : await edit(found, site, machine));
    const text = asText(found.text);
    if (problem) return { status: 'failed', text, fatal: true, reason: problem };
    return found.fail === undefined ? { status: 'succeeded', text } : { status: 'failed', text, reason: found.fail };
  }

  return (job, site) => (job.kind === 'agent' ? answer(job, site) : local(job, site));
}
