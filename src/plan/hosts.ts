/** The entries of an agent's `network`. */
import type { Place } from '../team/place.ts';

export const REGISTRIES = ['npm', 'pypi', 'cargo', 'go'] as const;

/** A name that begins with `*` stands for all that end as it does. With no port, it stands for every port. */
export interface HostRule {
  name: string;
  port?: number;
}

/** Nothing in the sandbox has the right to listen on a lower one. */
export const LOWEST_LOCAL_PORT = 1024;

export const isLocal = (name: string): boolean => /^((.+\.)?localhost|127\.0\.0\.1|\[::1\])$/.test(name);

export function parseHost(entry: string): HostRule | undefined {
  const [, name, port] = /^((?:\*[.-])?[\w-]+(?:\.[\w-]+)*|\[[\da-f:]+\])(?::(\d+))?$/.exec(entry.toLowerCase()) ?? [];
  if (!name || (port && (Number(port) < 1 || Number(port) > 65535))) return undefined;
  return { name, port: port ? Number(port) : undefined };
}

function mistakeIn(entry: string): string | undefined {
  const rule = parseHost(entry);
  const host = /:\/\/(?:[^/]*@)?([^/?#]+)/.exec(entry)?.[1];
  if (host) return `\`network\` takes hosts, not URLs; write \`${host}\``;
  if (entry === '*') return 'to leave the network open, leave `network` out';
  if (rule && isLocal(rule.name)) {
    if (!rule.port) return `a local service needs its port, as in \`${rule.name}:5432\``;
    return rule.port < LOWEST_LOCAL_PORT ? `a local service needs a port from ${LOWEST_LOCAL_PORT} up` : undefined;
  }
  // A word alone is far more often a misspelt registry than a host.
  if (rule && (/[.:]/.test(entry) || REGISTRIES.some((registry) => registry === entry))) return undefined;
  return `\`${entry}\` is no host; write example.com, *.example.com, HOST:PORT, or one of ${REGISTRIES.join(', ')}`;
}

export function checkHosts(entries: string[] | undefined, place: Place): void {
  for (const [index, entry] of (entries ?? []).entries()) {
    const mistake = mistakeIn(entry);
    if (mistake) place.at(index).error(mistake);
  }
}
