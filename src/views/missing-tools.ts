import { missingTools } from '../plan/checks/listed-tools.ts';
import type { Agent, Plan } from '../plan/types.ts';
import { impliedRuntime } from '../runtimes/fields.ts';

/** Names the tools that an agent's `.claude/agents` file lists, and that it does not or may not get. */
export function missingToolsText(agent: Agent, providers: Plan['providers']): string[] {
  const { never, web } = missingTools(agent);
  const runtime = impliedRuntime(agent, providers);
  const dropped = runtime === 'api' ? [...never, ...web] : never;
  const lines = [];
  if (dropped.length > 0) {
    const left = agent.tools?.filter((tool) => tool !== 'web' || runtime !== 'api') ?? [];
    const has = left.length > 0 ? `it has ${left.join(', ')}` : 'it has no tools';
    lines.push(`agent ${agent.name} cannot be given ${dropped.join(', ')}, which its file lists; ${has}`);
  }
  if (web.length > 0 && runtime === undefined) {
    lines.push(`agent ${agent.name} gets ${web.join(', ')} only on an agent CLI, and not on the api runtime`);
  }
  return lines;
}
