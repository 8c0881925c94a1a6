import { exploreTeam } from '../../plan/dispatch.ts';
import { type PrimitiveOptions, runPrimitive } from '../primitives.ts';

export default async function explore(questions: string[], options: PrimitiveOptions): Promise<number> {
  return runPrimitive(exploreTeam(questions), options, { shadow: true });
}
