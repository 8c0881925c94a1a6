import { chmodSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** pancode takes the machine for a Mac whose host name is `$HOST`. */
const PRELOAD = `Object.defineProperty(process, 'platform', { value: 'darwin' });
require('node:os').hostname = () => process.env.HOST ?? 'mac.local';`;

/**
 * Stands in for `ps -axEww` of macOS, which ends its output with a newline, and shows no environment for Apple's own
 * programs: here, all but Node. Each call adds a line to `$TMPDIR/ps`.
 */
const PS = `#!/bin/bash
echo "$*" >> "$TMPDIR/ps"
/bin/ps -eww -o "$3" | while IFS= read -r line; do
  read -r pid _ <<< "$line"
  if [[ /proc/$pid/exe -ef ${process.execPath} ]]; then line+=" $(tr '\\0\\n' '  ' < /proc/$pid/environ)"; fi
  echo "$line"
done 2> /dev/null`;

const IOREG = `#!/bin/sh
echo '      "IOPlatformUUID" = "0A1B2C3D-0000-1111-2222-333344445555"'`;

/** Makes a project on Linux see processes as it would on macOS. */
export function asOnMac(p) {
  const bin = join(p.home, 'bin');
  mkdirSync(bin);
  for (const [name, text] of Object.entries({ 'preload.cjs': PRELOAD, ps: PS, ioreg: IOREG })) {
    writeFileSync(join(bin, name), text);
    chmodSync(join(bin, name), 0o755);
  }
  const NODE_OPTIONS = `--require ${join(bin, 'preload.cjs')}`;
  Object.assign(p.env, { PATH: `${bin}:${p.env.PATH}`, NODE_OPTIONS, PANCODE_SANDBOX: 'off' });
  return p;
}
