import { join, relative, sep } from 'node:path';
import { prompt } from '../../language/prompts.ts';
import type { Agent } from '../../plan/types.ts';
import { readText } from '../tools/text.ts';
import type { Host } from '../types.ts';

const GUIDE_LIMIT = 64_000;

/** Each AGENTS.md from the top of the workspace down to the agent's folder. */
function guides(host: Host, folder: string): { path: string; text: string; cut: boolean }[] {
  const parts = folder.split(sep).filter(Boolean);
  return ['', ...parts].flatMap((_, depth) => {
    const path = join(host.folders.root, ...parts.slice(0, depth), 'AGENTS.md');
    try {
      const text = readText(host, path);
      return {
        path: relative(host.folders.cwd, path),
        text: text.slice(0, GUIDE_LIMIT),
        cut: text.length > GUIDE_LIMIT,
      };
    } catch {
      return [];
    }
  });
}

/** It holds no absolute path, so that it is the same in every worktree and stays cached. */
export function systemPrompt({ instructions, readonly }: Agent, tools: boolean, host: Host): string {
  const folder = relative(host.folders.root, host.folders.cwd);
  return prompt('api-system', { instructions, readonly, tools, folder, guides: guides(host, folder) });
}
