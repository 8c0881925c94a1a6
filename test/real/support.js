import { rm } from 'node:fs/promises';
import { delimiter, dirname, join } from 'node:path';
import { modelServer } from '../support/model-server.js';
import { hasSandbox, project } from '../support/project.js';
import { BIN, CLIS, configure } from './clis.js';

export const LEVELS = [
  ['with bubblewrap', {}],
  ['without bubblewrap', { PANCODE_SANDBOX: 'off' }],
].slice(hasSandbox ? 0 : 1);

/** Every runtime that calls a model: the five CLIs, Gemini CLI again as an ACP agent, and the built-in loop. */
export const RUNTIMES = {
  ...Object.fromEntries(
    Object.entries(CLIS).map(([runtime, cli]) => [runtime, { ...cli, agent: { runtime, model: cli.model } }]),
  ),
  acp: {
    ...CLIS.gemini,
    price: undefined,
    agent: { runtime: 'acp', command: ['gemini', '--acp', '--skip-trust', '--model', CLIS.gemini.model] },
  },
  api: {
    ...CLIS.claude,
    agent: { model: `anthropic/${CLIS.claude.model}` },
    write: (path, content) => ({ name: 'write', input: { path, content } }),
    shell: (command) => ({ name: 'bash', input: { command } }),
    mcp: { name: 'mcp__t__env' },
  },
};

/** A project whose agents all call one scripted server, which is also the dead end for any other traffic. */
export async function realProject({ onTestFinished }, runtimes, files, handler) {
  const server = await modelServer(handler);
  onTestFinished(() => server.close());
  const p = project({ 'README.md': 'hello\n', ...files });
  // The CLIs fill each HOME with more files than one sweep at the end could remove in time.
  onTestFinished(() => rm(dirname(p.dir), { recursive: true, force: true }));
  Object.assign(p.env, ...runtimes.map((runtime) => configure(runtime, p.home, server.url)), {
    PATH: BIN + delimiter + p.env.PATH,
    // Copilot unpacks 235 MB into a new cache.
    XDG_CACHE_HOME: join(process.env.PANCODE_TEST_ROOT, 'cache'),
    HTTPS_PROXY: server.url,
    NO_PROXY: '127.0.0.1,localhost',
  });
  p.sh('mkdir -p "$XDG_CACHE_HOME"');
  return { p, server };
}

/** A handler that gives each reply in turn, and the last from then on. A function is called with the request. */
export function replies(...list) {
  let count = 0;
  return (request) => {
    const reply = list[Math.min(count++, list.length - 1)];
    return typeof reply === 'function' ? reply(request) : reply;
  };
}

export const costAt = (price, { input, cached, output }) =>
  ((input - cached) * price.input + cached * price.cached + output * price.output) / 1e6;
