import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';

const HIDDEN = new Set(['claude', 'codex', 'gemini', 'opencode', 'copilot', 'pancode']);

/** The tests' scripts count on GNU's `sed -i` with no suffix, and on a `wc` that does not pad its number. */
const FOR_MACOS = {
  sed: 'if [ "$1" = -i ]; then shift; set -- -i "" "$@"; fi; exec /usr/bin/sed "$@"',
  wc: '/usr/bin/wc "$@" | /usr/bin/sed "s/^ *//"',
};

/** Makes the folder that all tests work in, with a `bin` of this machine's programs less its agent CLIs. */
export default function setup() {
  const onMac = process.platform === 'darwin';
  // Under macOS's own temporary folder, a project's path would leave no room for the name of a socket.
  const root = realpathSync(mkdtempSync(join(onMac ? '/tmp' : tmpdir(), 'pancode-test-')));
  const bin = join(root, 'bin');
  mkdirSync(bin);
  const seen = new Set(HIDDEN);
  for (const [name, script] of Object.entries(onMac ? FOR_MACOS : {})) {
    seen.add(name);
    writeFileSync(join(bin, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  }
  const system = process.env.PATH.split(delimiter).filter((dir) =>
    /^\/(usr\/|opt\/homebrew\/)?(local\/)?bin$/.test(dir),
  );
  for (const dir of [dirname(process.execPath), ...system.filter(existsSync)]) {
    for (const name of readdirSync(dir).filter((name) => !seen.has(name))) {
      seen.add(name);
      symlinkSync(join(dir, name), join(bin, name));
    }
  }
  symlinkSync(join(import.meta.dirname, '../../dist/cli.js'), join(bin, 'pancode'));
  process.env.PANCODE_TEST_ROOT = root;
  return () => rmSync(root, { recursive: true, force: true });
}
