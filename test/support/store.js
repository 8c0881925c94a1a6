import { execFileSync } from 'node:child_process';

/** Runs git in a project with the objects of an open checkout, which the user's own git does not see. */
export function gitWithStore(p, { repo }, ...args) {
  const env = { ...p.env, GIT_OBJECT_DIRECTORY: repo.location.objects };
  return execFileSync('git', args, { cwd: p.dir, env, encoding: 'utf8', stdio: 'pipe' }).trimEnd();
}
