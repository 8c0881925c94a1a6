import { addAbortListener } from 'node:events';
import { messageOf } from '../core/errors.ts';
import { UNKNOWN_USAGE } from '../core/usage.ts';
import { OUTPUT_LIMIT } from '../process/spawn.ts';
import type { Runtime } from './types.ts';

/** Calls a library caller's own object. Its `run` cannot be ended, so on a stop it is left to finish unheard. */
const callFunction: Runtime = async ({ agent, prompt }, host) => {
  let listener: ReturnType<typeof addAbortListener> | undefined;
  const stopped = new Promise<never>((_, reject) => {
    listener = addAbortListener(host.signal, () => reject(new Error('stopped')));
  });
  try {
    const text = (await Promise.race([stopped, host.signal.aborted ? stopped : agent.run?.(prompt)]))?.text;
    if (typeof text === 'string' && Buffer.byteLength(text) > OUTPUT_LIMIT)
      throw new Error('its answer is larger than the limit of 64 MB');
    if (typeof text === 'string') return { status: 'succeeded', text };
    return { status: 'failed', text: '', reason: `${agent.name}.run() must resolve to { text: string }` };
  } catch (error) {
    return { status: 'failed', text: '', reason: messageOf(error) };
  } finally {
    listener?.[Symbol.dispose]();
    host.budget.record(UNKNOWN_USAGE);
  }
};

export default callFunction;
