import { once } from 'node:events';
import { Writable } from 'node:stream';
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { CallToolRequestSchema, type CallToolResult, ListToolsRequestSchema } from '@modelcontextprotocol/sdk/types.js';
import manifest from '../../package.json' with { type: 'json' };
import { messageOf, UserError } from '../core/errors.ts';
import { checkoutRoot } from '../core/files.ts';
import { Account, ceilingOf } from '../models/ledger.ts';
import { narrower } from '../plan/modes.ts';
import { inherited } from '../policy/nesting.ts';
import { type Flags, type Request, startRun } from '../run/start.ts';
import { showProgress } from '../views/progress.ts';
import { resultOf } from '../views/result.ts';
import { summary } from '../views/summary.ts';
import { clip } from '../views/text.ts';
import { isDispatch, offered, workOf } from './tools.ts';

/** Some clients give up on a call that has been silent for a minute. */
const HEARTBEAT = 15_000;

/** The official client drops the connection at a message of 10 MB. The text is sent twice, and JSON can swell it. */
const MOST_TEXT = 500_000;

const texts = (...parts: string[]): CallToolResult['content'] =>
  parts.filter(Boolean).map((text) => ({ type: 'text', text }));

/** Serves on stdio until the client goes or `stop` aborts, and returns once every run has ended. */
export async function serve(flags: Flags, stop: AbortSignal): Promise<void> {
  const cwd = process.cwd();
  const { runtime, model, budget } = flags;
  const outer = inherited(process.env);
  const mode = narrower(flags.mode ?? 'build', outer.mode);
  // All calls share one ceiling. Depth needs nothing here, since each run reads it from the environment.
  const account = new Account(ceilingOf({ usd: budget }), {
    owner: 'the MCP server',
    way: 'start it again, with a higher `--budget` if need be',
    parent: new Account(outer.budget, { owner: 'the run that started this server', implied: true }),
    implied: budget === undefined,
  });
  const tools = offered(mode);
  const running = new Set<Promise<unknown>>();

  async function run(request: Request, signal: AbortSignal, tell: (message: string) => void): Promise<CallToolResult> {
    const lines = new Writable({ write: (text, _, done) => done(void tell(String(text).trimEnd())) });
    const ran = startRun(
      { ...request, flags: { ...request.flags, runtime, model } },
      { signal, account, server: { mode, budget }, onJournal: (run) => showProgress(run, lines) },
    );
    running.add(ran);
    const heartbeat = setInterval(tell, HEARTBEAT, 'still working');
    const state = await ran.finally(() => {
      running.delete(ran);
      clearInterval(heartbeat);
    });
    const { steps: _steps, contributions: _contributions, ...result } = resultOf(state);
    result.text = clip(result.text, MOST_TEXT);
    const content = texts(result.text, summary(state, lines).trim());
    return { content, structuredContent: result, isError: result.status !== 'succeeded' };
  }

  const server = new Server({ name: 'pancode', version: manifest.version }, { capabilities: { tools: {} } });
  server.setRequestHandler(ListToolsRequestSchema, () => ({ tools }));
  server.setRequestHandler(CallToolRequestSchema, async ({ params }, { signal, sendNotification }) => {
    const { name, _meta: { progressToken } = {} } = params;
    let progress = 0;
    const tell = (message: string): void => {
      if (progressToken === undefined) return;
      const params = { progressToken, progress: ++progress, message };
      sendNotification({ method: 'notifications/progress', params }).catch(() => {});
    };
    try {
      if (!tools.some((tool) => tool.name === name))
        throw new UserError(`this server, in ${mode} mode, has no tool \`${name}\``);
      // A writer beside another call gets a worktree, as it would beside another step.
      const crowded = running.size > 0 && name !== 'batch_dispatch' && isDispatch(name) && checkoutRoot(cwd);
      const asked = workOf(name, crowded ? { isolate: true, ...params.arguments } : params.arguments, cwd);
      const work = asked instanceof Promise ? await asked : asked;
      return typeof work === 'string' ? { content: texts(work) } : await run({ ...work, cwd }, signal, tell);
    } catch (error) {
      return { content: texts(messageOf(error)), isError: true };
    }
  });

  await server.connect(new StdioServerTransport());
  const ends = [once(process.stdin, 'end'), once(process.stdout, 'close'), stop.aborted || once(stop, 'abort')];
  await Promise.race(ends).catch(() => {});
  // Closing aborts the signal of every call.
  await server.close();
  await Promise.allSettled(running);
  process.stdin.destroy();
}
