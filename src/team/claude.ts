import { basename } from 'node:path';
import { parseDocument } from 'yaml';
import type { AgentFile } from '../generated/agent.ts';
import { isObject } from './schemas.ts';

type Tool = NonNullable<AgentFile['tools']>[number];

/** This is a tool as a file names it, with the tool of ours that gives it, if one does. */
export interface ListedTool {
  name: string;
  givenBy?: Tool;
}

export interface ClaudeAgent {
  data: AgentFile;
  /** This is absent unless the file limits the agent to a list. */
  listed?: ListedTool[];
  /** This says why the file cannot be used. */
  broken?: string;
}

/** A tool with a scope, such as `Bash(git log:*)`, is not here: dropping it is the only way never to widen it. */
const TOOLS = new Map<string, Tool>([
  ['read', 'read'],
  ['grep', 'grep'],
  ['glob', 'find'],
  ['ls', 'ls'],
  ['write', 'write'],
  ['edit', 'edit'],
  ['multiedit', 'edit'],
  ['bash', 'bash'],
  ['webfetch', 'web'],
]);
const ALL = [...new Set(TOOLS.values())];

/** These keys end a description which runs over lines. A key that limits tools counts however it is indented. */
const KEY =
  /^(?:["']?(name|description|model|color|hooks|skills|memory|max-?turns|mcp-?servers)|[ \t]*["']?((?:(?:dis)?allowed[-_]?)?tools|permission[-_]?mode))["']?[ \t]*:/gim;
const WORD = /[^\s,"'[\]()]+(?:\s*\([^)]*\)?)?/g;

function parse(text: string): unknown {
  try {
    const document = parseDocument(text, { schema: 'failsafe', logLevel: 'silent' });
    return document.errors.length ? undefined : document.toJS();
  } catch {
    return undefined;
  }
}

/** Most front matter in the wild is not valid YAML. Such text is cut at the keys that agent files are known to have. */
function entriesOf(front: string): [string, unknown][] {
  const whole = parse(front);
  if (isObject(whole) && !/^<|^\s*user:/m.test(front)) return Object.entries(whole);
  const keys = [...front.matchAll(KEY)];
  return keys.map((match, i) => {
    const key = match[1] ?? match[2] ?? '';
    const text = front.slice(match.index + match[0].length, keys[i + 1]?.index);
    if (key.toLowerCase() === 'description' && !/^\s*["'|>]/.test(text)) return [key, text];
    // Only a description goes on into lines that are not indented.
    const own = key.toLowerCase() === 'description' ? text : (text.split(/\n(?=[^\s-])/)[0] ?? '');
    return [key, (parse(`value:${own}`) as { value?: unknown } | undefined)?.value ?? own];
  });
}

/** Gives the names in a list of tools, or undefined if it stands for all of them. */
function namesIn(value: unknown): string[] | undefined {
  const text = [value]
    .flat()
    .filter((item) => typeof item === 'string')
    .join(',');
  return /^\s*(\*|all|all tools)\s*$/i.test(text) ? undefined : (text.match(WORD) ?? []);
}

/** Gives the tool of ours that includes the named one. `WebSearch` comes with `web`, but is too little to ask for it. */
function including(name: string): Tool | undefined {
  const unscoped = name.replace(/\s*\(.*/s, '').toLowerCase();
  return unscoped === 'websearch' ? 'web' : TOOLS.get(unscoped);
}

const allowedBy = (names?: string[]): Tool[] => names?.flatMap((name) => TOOLS.get(name.toLowerCase()) ?? []) ?? ALL;

/** Where part of a tool is denied, all of it is. */
const deniedBy = (names?: string[]): Tool[] => names?.flatMap((name) => including(name) ?? []) ?? ALL;

/** Gives the agent in a `.claude/agents` file, or undefined if it holds none. */
export function readClaudeAgent(file: string, text: string): ClaudeAgent | undefined {
  const lines = text.trimStart().split('\n');
  if (lines[0]?.trim() !== '---') return undefined;
  const end = lines.findIndex((line, i) => i > 0 && line.trimEnd() === '---');
  const entries = entriesOf(lines.slice(1, end < 0 ? undefined : end).join('\n'));
  const all = (key: RegExp) =>
    entries.filter(([name]) => key.test(name.replace(/[-_]/g, '').toLowerCase())).map(([, value]) => value);
  const first = (key: RegExp) =>
    all(key)
      .find((value) => typeof value === 'string')
      ?.trim() || undefined;

  const name = first(/^name$/);
  const description = first(/^description$/);
  const model = first(/^model$/);
  if (!name && !description) return undefined;
  const data: AgentFile = {
    name: name ?? basename(file, '.md'),
    instructions: lines
      .slice(end + 1)
      .join('\n')
      .trim(),
  };
  if (description) data.description = description;
  if (model && model.toLowerCase() !== 'inherit') data.model = model;
  if (Number(first(/^maxturns$/)) >= 1) data.maxTurns = Math.floor(Number(first(/^maxturns$/)));

  const lists = all(/^(allowed)?tools$/).map(namesIn);
  const allowed = lists.map(allowedBy);
  const denied = all(/^disallowedtools$/).flatMap((value) => deniedBy(namesIn(value)));
  const tools = ALL.filter((tool) => allowed.every((list) => list.includes(tool)) && !denied.includes(tool));
  const edits = tools.includes('write') || tools.includes('edit');
  if (tools.length < ALL.length) data.tools = tools;
  if ((!edits && !tools.includes('bash')) || first(/^permissionmode$/) === 'plan') data.readonly = true;
  else if (edits && allowed.length) data.readonly = false;
  const names = new Set(lists.flatMap((list) => list ?? []));
  const listed = data.tools && [...names].map((name) => ({ name, givenBy: including(name) }));
  return { data, listed, broken: end < 0 ? 'its front matter has no closing `---` line' : undefined };
}
