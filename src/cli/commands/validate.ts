import { checkAgents } from '../../agents/choose.ts';
import { planTeam } from '../../plan/index.ts';

export default async function validate(files: string[]): Promise<void> {
  for (const file of files) checkAgents(planTeam(file, { cwd: process.cwd() }));
}
