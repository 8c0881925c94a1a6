import { prompt } from '../language/prompts.ts';
import type { AgentJob } from './types.ts';

/** Parts a job's prompt into what other jobs share and what is its own. Providers refuse a part that is blank. */
export function splitPrompt({ prompt: whole, shared }: Pick<AgentJob, 'prompt' | 'shared'>): {
  shared?: string;
  own: string;
} {
  // A secret that lies across the two is masked only in the whole.
  const own = shared?.trim() && whole.startsWith(shared) ? whole.slice(shared.length).replace(/^\n\n/, '') : '';
  return own.trim() ? { shared, own } : { own: whole };
}

/**
 * For a CLI that names the job's folder in its first message, and so shares only its system prompt with other jobs.
 * Other steps' output may be anyone's text, and gets there only if the team's author has put it in the brief.
 */
export function withBriefInInstructions(job: AgentJob): AgentJob {
  const { shared, own } = splitPrompt({ prompt: job.prompt, shared: job.brief });
  if (shared === undefined) return job;
  const instructions = prompt('shared', { instructions: job.agent.instructions, shared });
  // Claude Code starts its system prompt with a hash of the first message's opening, so that is the same for all too.
  return { ...job, agent: { ...job.agent, instructions }, prompt: prompt('after-shared', { own }), shared: undefined };
}
