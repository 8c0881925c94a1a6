import { Writable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import type { CallToolResult } from '@modelcontextprotocol/sdk/types.js';
import type { RunState } from '../journal/records.ts';
import { type Request, type RunOptions, startRun } from '../run/start.ts';
import { showProgress } from '../views/progress.ts';
import { resultOf } from '../views/result.ts';
import { summary } from '../views/summary.ts';
import { clip } from '../views/text.ts';

/** Some clients give up on a call that has been silent for a minute. */
const HEARTBEAT = 15_000;

/** The official client drops the connection at a message of 10 MB. The text is sent twice, and JSON can swell it. */
const MOST_TEXT = 500_000;

/** A call of a tool that is waiting for a run. */
interface Call {
  /** Cancelling a call stops its run. */
  signal: AbortSignal;
  tell(progress: string): void;
  /** After this many milliseconds the call must be answered, even if the run goes on. */
  limit?: number;
}

export const texts = (...parts: string[]): CallToolResult['content'] =>
  parts.filter(Boolean).map((text) => ({ type: 'text', text }));

const stillRunning = (id: string): string =>
  `Run ${id} has not finished, and has no result yet. Call \`wait\` with {"id": "${id}"} until it has. ` +
  'Do not start the work again. The run is stopped if you leave.';

/** A run that the server has started. It may outlast the call that asked for it. */
export class ServedRun {
  id: string | undefined;
  hasEnded = false;
  readonly ended: Promise<CallToolResult>;
  readonly #begun: Promise<string>;
  readonly #stopper = new AbortController();
  readonly #calls = new Set<Call>();

  constructor(request: Request, options: Pick<RunOptions, 'account' | 'server'>) {
    const lines = new Writable({
      write: (text, _, done) => {
        for (const call of this.#calls) call.tell(String(text).trimEnd());
        done();
      },
    });
    let begin: (id: string) => void;
    this.#begun = new Promise((resolve) => {
      begin = resolve;
    });
    const onJournal: RunOptions['onJournal'] = (journal) => {
      this.id = journal.state.id;
      begin(this.id);
      showProgress(journal, lines);
    };
    const ran = startRun(request, { ...options, signal: this.#stopper.signal, onJournal });
    this.ended = ran
      .then((state) => answerOf(state, lines))
      .finally(() => {
        this.hasEnded = true;
      });
  }

  readonly stop = (): void => this.#stopper.abort();

  /** Gives the run's result; or, at the call's limit, how to wait for it. */
  async answer(call: Call): Promise<CallToolResult> {
    const answered = new AbortController();
    const { signal } = answered;
    if (call.signal.aborted) this.stop();
    call.signal.addEventListener('abort', this.stop);
    this.#calls.add(call);
    const heartbeat = setInterval(call.tell, HEARTBEAT, 'still working');
    try {
      if (call.limit === undefined) return await this.ended;
      const late = sleep(call.limit, undefined, { signal }).then(() => this.#begun);
      return await Promise.race([this.ended, late.then((id) => ({ content: texts(stillRunning(id)) }))]);
    } finally {
      answered.abort();
      clearInterval(heartbeat);
      this.#calls.delete(call);
      call.signal.removeEventListener('abort', this.stop);
    }
  }
}

function answerOf(state: RunState, lines: Writable): CallToolResult {
  const { steps: _steps, contributions: _contributions, ...result } = resultOf(state);
  result.text = clip(result.text, MOST_TEXT);
  const content = texts(result.text, summary(state, lines).trim());
  return { content, structuredContent: result, isError: result.status !== 'succeeded' };
}
