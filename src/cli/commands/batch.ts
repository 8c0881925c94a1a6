import { dispatchTeam } from '../../plan/dispatch.ts';
import { type PrimitiveOptions, pairs, runPrimitive } from '../primitives.ts';

export default async function batch(words: string[], options: PrimitiveOptions): Promise<number> {
  return runPrimitive(dispatchTeam('batch_dispatch', { tasks: pairs(words), isolate: options.isolate }), options);
}
