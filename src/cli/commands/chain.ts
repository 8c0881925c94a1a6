import { dispatchTeam } from '../../plan/dispatch.ts';
import { type PrimitiveOptions, pairs, runPrimitive } from '../primitives.ts';

export default async function chain(words: string[], options: PrimitiveOptions): Promise<number> {
  return runPrimitive(dispatchTeam('dispatch_chain', { steps: pairs(words), isolate: options.isolate }), options);
}
