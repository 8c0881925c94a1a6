import { planTeam } from '../../src/plan/index.ts';
import { walk } from '../../src/plan/walk.ts';
import { project } from './project.js';

/** Plans `team.yaml` in a new folder that also holds `files`. */
export function plan(team, files = {}, options = {}) {
  const { dir } = project({ 'team.yaml': team, ...files }, { git: false });
  return planTeam('team.yaml', { cwd: dir, ...options });
}

/** The messages that planning gives; none if the team is right. */
export function mistakes(...args) {
  try {
    plan(...args);
    return [];
  } catch (error) {
    if (!error.diagnostics) throw error;
    return error.diagnostics.map(({ message }) => message);
  }
}

/** One field of every step, by id. */
export const field = ({ steps }, name) => Object.fromEntries(Array.from(walk(steps), (node) => [node.id, node[name]]));

/** A plan without where its parts were written. */
export const meaning = (planned) =>
  JSON.parse(JSON.stringify(planned, (key, value) => (['at', 'written', 'files'].includes(key) ? undefined : value)));
