import { PassThrough } from 'node:stream';
import { ReadBuffer, serializeMessage } from '@modelcontextprotocol/sdk/shared/stdio.js';
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import type { JSONRPCMessage } from '@modelcontextprotocol/sdk/types.js';
import { failureLines } from '../../core/failure-lines.ts';
import type { AgentLaunch, Host } from '../types.ts';

/** Stands in for the SDK's stdio transport, which would start its server outside the sandbox and the process tree. */
export class HostTransport implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** This says how the server ended, once it has. */
  ending?: string;
  readonly #input = new PassThrough();
  readonly #output = new ReadBuffer();
  readonly #stop = new AbortController();
  #exited?: Promise<void>;

  constructor(
    readonly launch: Pick<AgentLaunch, 'argv' | 'env'>,
    readonly host: Host,
  ) {}

  async start(): Promise<void> {
    this.#exited = this.host
      .spawn({
        ...this.launch,
        signal: this.#stop.signal,
        stdin: (pipe) => this.#input.pipe(pipe),
        onStdout: (text) => this.#receive(text),
      })
      .then(({ code, error, stderr }) => error ?? `exit code ${code}: ${failureLines(stderr)}`, String)
      .then((ending) => {
        this.ending ??= ending;
        this.onclose?.();
      });
  }

  #receive(text: string): void {
    try {
      this.#output.append(Buffer.from(text));
    } catch {
      this.ending = 'it sent too large a message';
      this.#stop.abort();
    }
    for (;;) {
      try {
        const message = this.#output.readMessage();
        if (!message) return;
        this.onmessage?.(message);
      } catch {
        // Servers do log to stdout.
      }
    }
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#input.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    this.#input.end();
    this.#stop.abort();
    await this.#exited;
  }
}
