import { type Pattern, turn } from './parts.ts';

export const sequential: Pattern = (cast) => ({ steps: cast.members.map((member) => turn(cast, member)) });
