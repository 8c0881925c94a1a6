import { targetOf } from '../../temporal/sdk.ts';
import { runWorker } from '../../temporal/worker.ts';
import { plain } from '../../views/text.ts';
import { flagsOf, type Options } from '../flags.ts';
import { stopSignal } from '../signals.ts';

const DEFAULT_CONCURRENCY = 4;

export default async function worker(options: Options): Promise<void> {
  const flags = flagsOf(options);
  const log = (message: string): void => void process.stderr.write(`${plain(message)}\n`);
  await runWorker(targetOf(flags, process.cwd()), flags.concurrency ?? DEFAULT_CONCURRENCY, stopSignal(), log);
}
