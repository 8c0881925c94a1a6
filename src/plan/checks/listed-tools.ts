/** Tells which of the tools that a `.claude/agents` file lists its agent does not get. */
import type { ListedTool } from '../../team/claude.ts';
import type { Definition } from '../../team/library.ts';
import type { Agent } from '../types.ts';

/** The lists are found by an agent's `written`, which its copies share. */
const lists = new WeakMap<object, ListedTool[]>();

/** `layers` are the agent's definitions, weakest first. A later list of tools replaces the file's. */
export function noteListedTools(written: Agent['written'], layers: Definition[]): void {
  const listed = layers.findLast(({ data }) => data.tools)?.listed;
  if (listed) lists.set(written, listed);
}

export interface MissingTools {
  /** No runtime gives it these. */
  never: string[];
  /** Only an agent CLI gives it these. */
  web: string[];
}

export function missingTools({ written, tools = [], readonly }: Agent): MissingTools {
  const missing: MissingTools = { never: [], web: [] };
  for (const { name, givenBy } of lists.get(written) ?? []) {
    const takenAway = readonly && (givenBy === 'write' || givenBy === 'edit');
    if (takenAway) continue;
    if (!givenBy || !tools.includes(givenBy)) missing.never.push(name);
    else if (givenBy === 'web') missing.web.push(name);
  }
  return missing;
}
