/** Says why bubblewrap cannot start on this Linux machine, and what would let it. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { textOf } from '../core/files.ts';

export interface Obstacle {
  reason: string;
  fix: string;
}

const PROFILE = 'bwrap-userns-restrict';

/** Ubuntu 24.04 has the profile that lets bubblewrap make namespaces, but leaves it among the extras. */
const APPARMOR: Obstacle = {
  reason: 'AppArmor restricts user namespaces, as it does on stock Ubuntu 24.04',
  fix: [
    'sudo apt install bubblewrap apparmor-profiles',
    `sudo cp /usr/share/apparmor/extra-profiles/${PROFILE} /etc/apparmor.d/`,
    `sudo apparmor_parser -r /etc/apparmor.d/${PROFILE}`,
    'or, for every program: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0',
  ].join('\n'),
};

const CONTAINER: Obstacle = {
  reason: 'this container forbids user namespaces',
  fix: 'start it with --security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined',
};

const switchedOff = (setting: string, value: number): Obstacle => ({
  reason: `user namespaces are switched off, since ${setting} is 0`,
  fix: `sudo sysctl -w ${setting}=${value}\nto keep it after a restart, put that setting in a file in /etc/sysctl.d`,
});

/** Gives the setting that blocks user namespaces, if one shows. `top` is the root of the file system. */
export function namespaceObstacle(top = '/'): Obstacle | undefined {
  const setting = (name: string): string => textOf(join(top, 'proc/sys', ...name.split('.'))).trim();
  if (setting('user.max_user_namespaces') === '0') return switchedOff('user.max_user_namespaces', 15000);
  if (setting('kernel.unprivileged_userns_clone') === '0') return switchedOff('kernel.unprivileged_userns_clone', 1);
  // A container shows its host's AppArmor setting, which cannot be changed from inside.
  if (['.dockerenv', 'run/.containerenv'].some((file) => existsSync(join(top, file)))) return CONTAINER;
  return setting('kernel.apparmor_restrict_unprivileged_userns') === '1' ? APPARMOR : undefined;
}

export const UNKNOWN_OBSTACLE: Obstacle = {
  reason: 'no user namespace can be made',
  fix: 'allow user namespaces on this machine, or in the container or sandbox that pancode runs in',
};
