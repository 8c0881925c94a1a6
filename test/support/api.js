import { onTestFinished } from 'vitest';
import { modelServer } from './model-server.js';
import { project } from './project.js';

export const KEY = 'dummy-key-0123456789';

/**
 * A project whose agents are on the api runtime, against a scripted model. `team` goes over a team of one step;
 * `provider` over the model's provider, which is named `mock`.
 */
export async function apiProject(handler, { team = {}, agent = {}, provider = {}, files = {}, env = {}, git } = {}) {
  const server = await modelServer(handler);
  onTestFinished(server.close);
  const file = {
    defaults: { model: 'mock/m1' },
    providers: { mock: { baseUrl: server.url, apiKeyEnv: 'MOCK_KEY', price: { input: 1, output: 2 }, ...provider } },
    agents: { worker: { instructions: 'Work.', ...agent } },
    steps: [{ id: 'work', agent: 'worker', task: 'Do it.' }],
    ...team,
  };
  const more = typeof env === 'function' ? env(server.url) : env;
  return { ...project({ 'team.yaml': file, ...files }, { env: { MOCK_KEY: KEY, ...more }, git }), server };
}

export const call = (name, input) => ({ name, input });

/** A model that makes these calls in its first turn, and then answers. */
export const calling =
  (calls) =>
  ({ results }) =>
    results.length ? 'Done.' : { calls: typeof calls === 'function' ? calls() : calls };

/** What the tools had told the model by its last request. */
export const shown = ({ server }) => server.requests.at(-1).results.map(({ text }) => text);

export const toolNames = (request) => request.tools.map(({ name }) => name);

export const PROTOCOLS = ['anthropic', 'openai', 'responses', 'google'];

/**
 * A project with a step for each key of `replies`, which all run at once. A step's model has its name and a provider of
 * its own. It gives the step's replies in turn, and the last one from then on. A reply may be a function of the request.
 */
export async function repliesProject(replies, { protocolOf = () => 'openai', env } = {}) {
  const sent = (name) => p.server.requests.filter(({ model }) => model === name);
  const p = await apiProject(
    (request) => {
      const list = [replies[request.model]].flat();
      const reply = list[sent(request.model).length - 1] ?? list.at(-1);
      return typeof reply === 'function' ? reply(request) : reply;
    },
    { env },
  );
  const names = Object.keys(replies);
  const provider = (name) => ({ protocol: protocolOf(name), baseUrl: p.server.url, price: { input: 1, output: 2 } });
  p.write({
    'team.yaml': {
      limits: { concurrency: names.length },
      providers: Object.fromEntries(names.map((name) => [`at-${name}`, provider(name)])),
      agents: names.map((name) => ({ name, model: `at-${name}/${name}`, tools: ['ls'], readonly: true })),
      steps: names.map((id) => ({ id, agent: id, task: 'Do it.', needs: [] })),
    },
  });
  return { ...p, sent };
}

/** One field of each step of a run, by the step's id. */
export const byStep = ({ steps }, field) => Object.fromEntries(steps.map((step) => [step.id, step[field]]));
