import { UserError } from '../../core/errors.ts';
import { suggest } from '../../language/suggest.ts';
import { standalone } from '../../team/schemas.ts';

const KINDS = ['team', 'config', 'agent', 'script', 'findings'];

export default async function schema(kind = 'team'): Promise<void> {
  if (!KINDS.includes(kind)) throw new UserError(`there is no schema \`${kind}\`${suggest(kind, KINDS)}`);
  process.stdout.write(standalone(kind));
}
