import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { withFakes } from './cli/support.js';

const PACKAGES = {
  claude: ['@anthropic-ai/claude-code', (version) => `${version} (Claude Code)`],
  codex: ['@openai/codex', (version) => `codex-cli ${version}`],
  gemini: ['@google/gemini-cli', (version) => version],
  opencode: ['opencode-ai', (version) => version],
  copilot: ['@github/copilot', (version) => `GitHub Copilot CLI ${version}.`],
};

const LOGGED_OUT = { claude: `echo '{"loggedIn": false}'; exit 1`, codex: 'echo Not logged in >&2; exit 1' };

export const LOGINS = {
  claude: { '.claude/.credentials.json': { claudeAiOauth: { accessToken: 'dummy', subscriptionType: 'max' } } },
  codex: { '.codex/auth.json': { auth_mode: 'chatgpt', tokens: { access_token: 'dummy' } } },
  copilot: { '.copilot/config.json': '// A comment.\n{"loggedInUsers": [{"host": "https://github.com"}]}' },
};

function put(file, content, mode) {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, typeof content === 'string' ? content : JSON.stringify(content), { mode });
}

/**
 * A project with fake CLIs that are laid out as npm installs them, and answer probes as the real ones do. Each of
 * `clis` may set its `version`, scripts for its login `status` and its `sandbox`, and `wrapper` to be a lone script.
 * `home` has the files of HOME. `probes()` lists what the CLIs were asked.
 */
export function withInstalled(clis, files, { home = {}, plays } = {}) {
  const p = withFakes([], files, plays);
  for (const [file, content] of Object.entries(home)) put(join(p.home, file), content);
  const log = join(p.tmp, 'probes');
  put(log, '');
  for (const [name, options] of Object.entries(clis)) {
    const { version = '9.0.0', status = LOGGED_OUT[name] ?? 'exit 1', sandbox = 'true', wrapper } = options;
    const [npmPackage, versionText] = PACKAGES[name];
    const script = `#!/bin/sh
note() { echo "${name} $*" >> '${log}'; }
case "$*" in
  --version*) note --version; echo '${versionText(version)}' ;;
  *' status') note "$@"; ${status} ;;
  sandbox*) note "$@"; ${sandbox} ;;
  *) exec node '${join(import.meta.dirname, 'cli/fake.js')}' "$@" ;;
esac
`;
    const folder = join(p.home, 'lib/node_modules', npmPackage);
    const onPath = join(p.home, 'bin', name);
    put(wrapper ? onPath : join(folder, 'bin', name), script, 0o755);
    if (wrapper) continue;
    put(join(folder, 'package.json'), { name: npmPackage, version });
    symlinkSync(join(folder, 'bin', name), onPath);
  }
  p.probes = () => readFileSync(log, 'utf8').split('\n').filter(Boolean);
  p.program = (name, script) => put(join(p.home, 'bin', name), `#!/bin/sh\n${script}\n`, 0o755);
  return p;
}
