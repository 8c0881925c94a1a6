import { UserError } from '../../core/errors.ts';
import { projectRoot } from '../../core/files.ts';
import { findRun } from '../../journal/store.ts';
import { resumeRun } from '../../run/index.ts';
import { flagsOf, type Options } from '../flags.ts';
import { present, type Reporting } from '../present.ts';

interface ResumeOptions extends Options, Reporting {
  approve?: boolean;
  reject?: boolean;
  revise?: string;
  asIs?: boolean;
}

export default async function resume(id: string, options: ResumeOptions): Promise<number> {
  const [decision, other] = (['approve', 'reject', 'revise'] as const).filter((name) => options[name] !== undefined);
  if (other) throw new UserError(`give --${decision} or --${other}, not both`);
  const dir = findRun(projectRoot(process.cwd()), id);
  const given = { answer: decision && { decision, note: options.revise }, asIs: options.asIs };
  return present((runOptions) => resumeRun(dir, flagsOf(options), { ...runOptions, ...given }), options);
}
