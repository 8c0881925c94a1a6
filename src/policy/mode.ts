import { UserError } from '../core/errors.ts';
import type { Agent, Mode } from '../plan/types.ts';

/** From the narrowest to the widest. */
const MODES: Mode[] = ['plan', 'review', 'build', 'admin'];

export function parseMode(text: string): Mode {
  const mode = MODES.find((mode) => mode === text.toLowerCase());
  if (!mode) throw new UserError(`"${text}" is not a mode; use plan, build, review or admin`);
  return mode;
}

export const narrower = (a: Mode, b: Mode = a): Mode => (MODES.indexOf(a) < MODES.indexOf(b) ? a : b);

export const PLAN_REFUSAL =
  'plan mode dispatches nothing; use `pancode plan` or `pancode explore`, or run with `--mode build`';

export const adminRefusal = (team: string): string =>
  `team ${team} asks for \`mode: admin\`, which only the command line grants; run with \`--mode admin\``;

export function modeRefusal(mode: Mode, agent: Agent): string | undefined {
  if (mode !== 'review' || agent.readonly) return undefined;
  return `agent ${agent.name} can write, and review mode allows only read-only agents; give it \`readonly: true\`, or run with \`--mode build\``;
}
