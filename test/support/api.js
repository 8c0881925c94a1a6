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
