import { readFileSync } from 'node:fs';
import { packagePath } from '../../package.ts';

export default async function schema(kind = 'team'): Promise<void> {
  process.stdout.write(readFileSync(packagePath('schemas', `${kind}.schema.json`)));
}
