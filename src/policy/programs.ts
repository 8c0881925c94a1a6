/** Finds the programs of agents and MCP servers that are missing, before anything is spent. */
import { basename, delimiter, resolve } from 'node:path';
import { isInside } from '../core/files.ts';
import { expandEnv } from '../language/handlebars.ts';
import type { Plan } from '../plan/types.ts';
import { scriptsBefore, stepsBefore, type Use, usesOf, variablesOf } from '../plan/uses.ts';
import { bashKnows } from '../process/bash.ts';
import { findProgram } from '../process/which.ts';
import { type Diagnostic, InvalidTeam } from '../team/diagnostics.ts';

interface Here {
  cwd: string;
  root: string;
  env: NodeJS.ProcessEnv;
}

interface Program {
  name: string;
  /** This is the name before variables are expanded, and so holds no secret. */
  written: string;
  owner: string;
  field: 'command' | 'mcp';
}

/** These may follow a pipeline's first word: escapes, quotes, pipes, redirections, and all else but `||`, `&` and `(`. */
const IN_PIPELINE = /\\[\s\S]|'[^']*'|"(?:\\[\s\S]|[^"\\])*"|\|\s*(?=[^|\s])|>&|[^\n&(|'"\\]/;
/** This matches the first word of a script that is sure to fail if that word is no command. */
const FIRST_WORD = new RegExp(`^\\s*([\\w./+-]+)(?:[ \\t](?:${IN_PIPELINE.source})*)?(?:\\n|$)`);

/** Lists the missing programs. One whose name or PATH depends on the team's `env` cannot be looked up yet. */
function missingFor(use: Use, here: Here, isBashWord: (word: string) => boolean): Program[] {
  const { name: agent, command, mcp, runtime } = use.agent;
  const later = variablesOf(use);
  const isMissing = (name: string, variables = later): boolean =>
    (name.includes('/') || !variables.includes('PATH')) && !findProgram(name, here.env, here.cwd);
  const missing: Program[] = [];

  const own = typeof command === 'string' ? FIRST_WORD.exec(command)?.[1] : command?.[0];
  if (own && isMissing(own) && !(typeof command === 'string' && isBashWord(own))) {
    missing.push({ name: own, written: own, owner: `agent ${agent}`, field: 'command' });
  }
  for (const [id, server] of Object.entries(runtime === 'command' ? {} : mcp)) {
    if ('url' in server || later.some((variable) => server.command.includes(`\${${variable}}`))) continue;
    const name = expandEnv(server.command, here.env);
    if (!isMissing(name, [...later, ...Object.keys(server.env ?? {})])) continue;
    missing.push({ name, written: server.command, owner: `MCP server ${id} of agent ${agent}`, field: 'mcp' });
  }
  return missing;
}

/** A script can install anything. An agent writes only in the project, unless its own words are about the program. */
function mayBeProvided({ name }: Program, use: Use, { cwd, root, env }: Here): boolean {
  if (scriptsBefore(use).length > 0) return true;
  const places = name.includes('/') ? [name] : (env.PATH ?? '').split(delimiter);
  const inProject = places.some((place) => isInside(root, resolve(cwd, place)));
  return stepsBefore(use).some((step) => {
    if (step.kind !== 'agent' || step.agent.readonly) return false;
    const words = [step.brief, step.task, step.agent.command, step.agent.args].flat().join(' ');
    return inProject || words.split(/[^\w.+-]+/).some((word) => word.replace(/\.$/, '') === basename(name));
  });
}

/** The run may well succeed though this agent cannot start. */
const isOptional = ({ agent, levels }: Use): boolean =>
  levels.some(
    ({ step }) =>
      step.if !== undefined || step.allowFailure || step.minSuccess !== undefined || step.onConflict === agent,
  );

/** Throws for a program that is sure to be missed, and warns of one that may yet appear or never be needed. */
export function checkPrograms(plan: Plan, here: Here, warnings: string[]): void {
  const problems: Diagnostic[] = [];
  const known = new Map<string, boolean>();
  function isBashWord(word: string): boolean {
    if (!known.has(word)) known.set(word, bashKnows(word, here.cwd, here.env));
    return known.get(word) as boolean;
  }
  for (const use of usesOf(plan)) {
    for (const program of missingFor(use, here, isBashWord)) {
      const { name, written, owner, field } = program;
      const isPath = name.includes('/');
      const problem = `${owner} needs \`${written}\`, which is ${isPath ? 'no executable file' : 'not on PATH'}`;
      if (mayBeProvided(program, use, here)) warnings.push(`${problem}; an earlier step has to provide it`);
      else if (isOptional(use)) warnings.push(`${problem}, so its step will fail if it runs`);
      else {
        const fix = isPath ? 'a path is relative to the folder that the run starts in' : 'install it, or give its path';
        const at = use.agent.written[field] ?? { file: 'the team', line: 0, column: 0 };
        problems.push({ ...at, message: `${problem}; ${fix}` });
      }
    }
  }
  if (problems.length > 0) throw new InvalidTeam(problems);
}
