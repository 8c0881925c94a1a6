import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

export const BIN = join(import.meta.dirname, 'node_modules/.bin');
const KEY = 'dummy';

/**
 * How to point each real CLI at a model server on loopback, with updates and telemetry off; its model's price; and
 * the calls of its own tools that write a file, run a command and reach the `env` tool of an MCP server named `t`.
 */
export const CLIS = {
  claude: {
    model: 'claude-sonnet-4-5',
    price: { input: 3, cached: 0.3, output: 15 },
    env: (url) => ({
      ANTHROPIC_BASE_URL: url,
      ANTHROPIC_API_KEY: KEY,
      DISABLE_AUTOUPDATER: '1',
      DISABLE_TELEMETRY: '1',
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
    }),
    write: (file_path, content) => ({ name: 'Write', input: { file_path, content } }),
    shell: (command) => ({ name: 'Bash', input: { command } }),
    mcp: { name: 'mcp__t__env' },
  },
  codex: {
    model: 'gpt-5.5',
    price: { input: 5, cached: 0.5, output: 30 },
    env: () => ({ OPENAI_API_KEY: KEY }),
    home: (url) => ({
      '.codex/config.toml': `model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
features = { plugins = false, apps = false }
model_providers.mock = { name = "mock", base_url = "${url}/v1", env_key = "OPENAI_API_KEY", wire_api = "responses" }
`,
    }),
    write: (path, text) => ({
      name: 'apply_patch',
      freeform: true,
      input: `*** Begin Patch\n*** Add File: ${path}\n+${text.trimEnd()}\n*** End Patch\n`,
    }),
    shell: (cmd) => ({ name: 'exec_command', input: { cmd } }),
    mcp: { name: 'env', namespace: 'mcp__t' },
  },
  gemini: {
    model: 'gemini-2.5-pro',
    price: { input: 1.25, cached: 0.125, output: 10 },
    env: (url) => ({ GOOGLE_GEMINI_BASE_URL: url, GEMINI_API_KEY: KEY }),
    home: () => ({
      '.gemini/settings.json': JSON.stringify({
        security: { auth: { selectedType: 'gemini-api-key' } },
        privacy: { usageStatisticsEnabled: false },
        telemetry: { enabled: false },
        general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
      }),
    }),
    write: (file_path, content) => ({ name: 'write_file', input: { file_path, content } }),
    shell: (command) => ({ name: 'run_shell_command', input: { command } }),
    mcp: { name: 'mcp_t_env' },
  },
  opencode: {
    model: 'mock/m1',
    price: { input: 3, cached: 0.3, output: 15 },
    env: () => ({
      OPENCODE_DISABLE_AUTOUPDATE: '1',
      OPENCODE_DISABLE_MODELS_FETCH: '1',
      OPENCODE_DISABLE_LSP_DOWNLOAD: '1',
      // It would fetch its plugin library at each start.
      npm_config_offline: 'true',
    }),
    home: (url) => ({
      '.config/opencode/opencode.json': JSON.stringify({
        $schema: 'https://opencode.ai/config.json',
        autoupdate: false,
        share: 'disabled',
        enabled_providers: ['mock'],
        model: 'mock/m1',
        provider: {
          mock: {
            npm: '@ai-sdk/openai-compatible',
            options: { baseURL: `${url}/v1`, apiKey: KEY },
            models: { m1: { cost: { input: 3, output: 15, cache_read: 0.3 }, limit: { context: 1e6, output: 8000 } } },
          },
        },
      }),
    }),
    write: (filePath, content) => ({ name: 'write', input: { filePath, content } }),
    shell: (command) => ({ name: 'bash', input: { command, description: 'a command' } }),
    mcp: { name: 't_env' },
  },
  copilot: {
    model: 'gpt-4.1',
    price: { input: 2, cached: 0.5, output: 8 },
    env: (url) => ({
      COPILOT_OFFLINE: 'true',
      COPILOT_AUTO_UPDATE: 'false',
      COPILOT_PROVIDER_BASE_URL: `${url}/v1`,
      COPILOT_PROVIDER_API_KEY: KEY,
      COPILOT_PROVIDER_MAX_PROMPT_TOKENS: '100000',
    }),
    write: (path, file_text) => ({ name: 'create', input: { path, file_text } }),
    shell: (command) => ({ name: 'bash', input: { command, description: 'a command' } }),
    mcp: { name: 't-env' },
  },
};

/** Writes a CLI's settings under `home`, and gives its variables. */
export function configure(cli, home, url) {
  for (const [file, text] of Object.entries(cli.home?.(url) ?? {})) {
    mkdirSync(dirname(join(home, file)), { recursive: true });
    writeFileSync(join(home, file), text);
  }
  return cli.env(url);
}

/** Changes a JSON file under a project's HOME. */
export function editSettings(p, file, edit) {
  const settings = JSON.parse(readFileSync(join(p.home, file), 'utf8'));
  edit(settings);
  writeFileSync(join(p.home, file), JSON.stringify(settings));
}
