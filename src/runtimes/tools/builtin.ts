import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { packagePath } from '../../package.ts';
import { dispatchTools } from '../../plan/dispatch.ts';
import type { Agent } from '../../plan/types.ts';
import type { DispatchTool, Host } from '../types.ts';
import { bash } from './bash.ts';
import { read } from './read.ts';
import { find, grep, ls } from './search.ts';
import type { Tool } from './types.ts';
import { edit, write } from './write.ts';

const declared = parse(readFileSync(packagePath('templates/tools.yaml'), 'utf8'));

const FILE_AND_SHELL = Object.entries({ read, grep, find, ls, write, edit, bash }).map(
  ([name, run]): [string, Tool] => {
    const { description, ...shape } = declared[name];
    return [name, { description, inputSchema: { type: 'object', ...shape, additionalProperties: false }, run }];
  },
);

const DISPATCH = Object.entries(dispatchTools).map(([name, { description, inputSchema }]): [string, Tool] => {
  const run: Tool['run'] = async (input, host) => {
    const { ok, text } = await host.dispatch(name as DispatchTool, input);
    if (!ok) throw new Error(text);
    return text;
  };
  return [name, { description, inputSchema, run }];
});

/** The tools that can change files. */
export const WRITING = ['write', 'edit', 'bash'];

/** Those that the agent asks for and may have. Only the sandbox can keep a read-only agent's shell from writing. */
export function builtInTools({ tools, readonly }: Agent, { sandboxed }: Host): [string, Tool][] {
  const allowed = (name: string): boolean => !readonly || !WRITING.includes(name) || (name === 'bash' && sandboxed);
  const chosen = FILE_AND_SHELL.filter(([name]) => (tools?.includes(name) ?? true) && allowed(name));
  return tools?.includes('dispatch') ? [...chosen, ...DISPATCH] : chosen;
}
