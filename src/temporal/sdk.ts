import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import manifest from '../../package.json' with { type: 'json' };
import { messageOf, UserError } from '../core/errors.ts';
import type { Flags } from '../run/start.ts';

export const { version } = manifest;

export interface Target {
  address: string;
  remote: string;
  queue: string;
}

export function targetOf({ temporal, remote, queue = 'pancode' }: Flags, cwd: string): Target {
  if (!temporal || !remote) throw new UserError('give both --temporal HOST:PORT and --remote GIT_URL');
  const folder = resolve(cwd, remote);
  return { address: temporal, remote: existsSync(folder) ? folder : remote, queue };
}

/** Waits for the import of a part of Temporal's SDK. */
export async function installed<T>(loading: Promise<T>): Promise<T> {
  try {
    return await loading;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'MODULE_NOT_FOUND') throw error;
    const packages = Object.entries(manifest.peerDependencies).filter(([name]) => name.startsWith('@temporalio/'));
    const command = `npm install -g ${packages.map(([name, range]) => `"${name}@${range}"`).join(' ')}`;
    throw new UserError(
      `--temporal needs Temporal's SDK, installed beside pancode (leave out -g if pancode is in a project):\n  ${command}`,
    );
  }
}

/** Connects with the namespace, TLS and API key that Temporal's own variables and profiles give. */
export async function connect<T>({ address }: Target, open: (options: object) => Promise<T>) {
  const { loadClientConnectConfig } = await installed(import('@temporalio/envconfig'));
  try {
    const { connectionOptions, namespace } = loadClientConnectConfig();
    return { connection: await open({ ...connectionOptions, address }), namespace: namespace ?? 'default' };
  } catch (error) {
    throw new UserError(
      `cannot reach Temporal at ${address}: ${explain(error)}\nCheck --temporal and the TEMPORAL_* variables, or start a server: temporal server start-dev`,
    );
  }
}

/** The SDK's errors keep their reason in `cause`. */
export const explain = (error: unknown): string =>
  messageOf(error) + (error instanceof Error && error.cause ? `: ${explain(error.cause)}` : '');

/** How many workers have asked for jobs in the last five minutes. Throws if the namespace may not be used. */
export async function countWorkers(
  { address, queue }: Target,
  { workflowService }: { workflowService: { describeTaskQueue(request: object): Promise<{ pollers: unknown[] }> } },
  namespace: string,
): Promise<number> {
  try {
    const request = { namespace, taskQueue: { name: queue }, taskQueueType: 1 };
    return (await workflowService.describeTaskQueue(request)).pollers.length;
  } catch (error) {
    throw new UserError(`Temporal at ${address}: ${explain(error)}`);
  }
}
