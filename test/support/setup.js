import { mkdirSync, mkdtempSync, readdirSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';

const HIDDEN = new Set(['claude', 'codex', 'gemini', 'opencode', 'copilot', 'pancode']);

/** Makes the folder that all tests work in, with a `bin` of this machine's programs less its agent CLIs. */
export default function setup() {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'pancode-test-')));
  const bin = join(root, 'bin');
  mkdirSync(bin);
  const seen = new Set(HIDDEN);
  const system = process.env.PATH.split(delimiter).filter((dir) =>
    /^\/(usr\/|opt\/homebrew\/)?(local\/)?bin$/.test(dir),
  );
  for (const dir of [dirname(process.execPath), ...system]) {
    for (const name of readdirSync(dir).filter((name) => !seen.has(name))) {
      seen.add(name);
      symlinkSync(join(dir, name), join(bin, name));
    }
  }
  symlinkSync(join(import.meta.dirname, '../../dist/cli.js'), join(bin, 'pancode'));
  process.env.PANCODE_TEST_ROOT = root;
  return () => rmSync(root, { recursive: true, force: true });
}
