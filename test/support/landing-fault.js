import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const PRELOAD = join(import.meta.dirname, 'landing-fault.cjs');

/**
 * Breaks a command at one point of its landings in the user's checkout. Points count from 1, and a landing of one file
 * has about nine. `how` is `kill` (the runner and its children get SIGKILL) or `fail` (that one call finds the disk
 * full). Give `env` to the command. Afterwards `struck()` names the call, or is undefined if there were fewer points.
 */
export function faultAt(p, point, how) {
  const marker = join(p.home, `fault-${randomUUID()}`);
  return {
    env: {
      NODE_OPTIONS: `--require ${JSON.stringify(PRELOAD)}`,
      LANDING_FAULT: JSON.stringify({ point, how, marker }),
    },
    struck: () => (existsSync(marker) ? readFileSync(marker, 'utf8') : undefined),
  };
}

/** Lists what unfinished landings have left in `.git`. */
export const unfinishedLandings = (p) =>
  p.exists('.git/pancode') ? readdirSync(p.path('.git/pancode')).filter((name) => name.startsWith('landing-')) : [];
