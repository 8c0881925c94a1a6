/** What the sandbox hides, and `network`, with the real programs. */
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream';
import { createServer } from 'node:tls';
import { describe, test } from 'vitest';
import { mockHost, userProxy } from '../support/hosts.js';
import { hasSandbox, REPO } from '../support/project.js';
import { configure } from './clis.js';
import { RUNTIMES, realProject, replies } from './support.js';

const FOLDERS = {
  claude: '.claude',
  codex: '.codex',
  gemini: '.gemini',
  opencode: '.local/share/opencode',
  copilot: '.copilot',
  ssh: '.ssh',
  aws: '.aws',
};

function addDummies(p) {
  for (const [name, folder] of Object.entries(FOLDERS)) {
    const file = join(p.home, folder, 'dummy');
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, `<${name}>`);
  }
  p.write({ '.env': 'NAME=<env>\n' });
}

const READ = `cat ${Object.values(FOLDERS)
  .map((folder) => `~/${folder}/dummy`)
  .join(' ')} .env 2>/dev/null`;
const marksIn = ({ results }) => results.flatMap(({ text }) => text.match(/<[a-z0-9]+>/g) ?? []).join('');

function open(context, runtime, { agent, step, team }, ...script) {
  const steps = [{ id: 'work', agent: 'w', task: 'Do the work.', ...step }];
  const files = {
    'team.yaml': { agents: { w: { ...runtime.agent, ...agent } }, steps, ...team },
    '.gitignore': '.env\n',
  };
  return realProject(context, [runtime], files, replies(...script));
}

/** Serves the model as `model.test`, with a certificate from an authority of the test's own. */
async function tlsFront({ onTestFinished }, p, server) {
  const request = 'openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1';
  p.sh(`cd "$TMPDIR"; ${request} -subj /CN=authority -keyout ca.key -out ca.pem
    ${request} -subj /CN=model.test -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key \\
      -addext subjectAltName=DNS:model.test -addext basicConstraints=CA:FALSE`);
  const [key, cert] = ['key.pem', 'cert.pem'].map((name) => readFileSync(join(p.tmp, name)));
  const front = createServer({ key, cert }, (client) => {
    pipeline(client, connect(new URL(server.url).port, '127.0.0.1'), client, () => {});
  });
  await once(front.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void front.close());
  return { port: front.address().port, certificate: join(p.tmp, 'ca.pem') };
}

describe.runIf(hasSandbox).concurrent('in the sandbox', () => {
  test.for(Object.keys(RUNTIMES))(
    '%s reads only its own login, and reaches only its model and `network`',
    async (name, context) => {
      const { expect } = context;
      const runtime = RUNTIMES[name];
      const [listed, other] = [
        await mockHost(context, '<listed>', '127.0.0.2'),
        await mockHost(context, '<other>', '127.0.0.3'),
      ];
      const urls = [`http://127.0.0.2:${listed.port}`, `http://127.0.0.3:${other.port}`];
      const t = { command: 'node', args: [join(REPO, 'test/support/mcp-server.js'), 'stdio'], env: { WORD: '<mcp>' } };
      const { p } = await open(
        context,
        runtime,
        { agent: { network: ['127.0.0.2'], mcp: ['t'] }, step: { isolate: false }, team: { mcpServers: { t } } },
        { calls: [runtime.shell('sh look.sh')] },
        { calls: [{ ...runtime.mcp, input: { name: 'WORD' } }] },
        (request) => `saw ${marksIn(request)}`,
      );
      addDummies(p);
      p.write({ 'look.sh': `${READ}; curl -s ${urls[0]}; curl -s ${urls[1]}; echo made > new.txt` });
      const { json, stderr } = await p.run();

      const own = { api: '', acp: '<gemini>' }[name] ?? `<${name}>`;
      expect(json, stderr).toMatchObject({ status: 'succeeded', text: `saw ${own}<listed><mcp>` });
      expect(p.read('new.txt')).toBe('made\n');
      expect(stderr).toContain(`127.0.0.3:${other.port} was refused`);
    },
  );

  test.for(['claude', 'codex', 'gemini', 'opencode', 'copilot'])(
    "%s reaches a model over TLS, through the user's proxy",
    async (name, context) => {
      const { expect } = context;
      const runtime = RUNTIMES[name];
      const { p, server } = await open(context, runtime, { agent: { network: [] } }, 'answered');
      const { port, certificate } = await tlsFront(context, p, server);
      const proxy = await userProxy(context, { 'model.test': port });
      const env = { ...configure(runtime, p.home, 'https://model.test'), HTTPS_PROXY: proxy.url };
      const { json, stderr } = await p.run([], {
        env: { ...env, NODE_EXTRA_CA_CERTS: certificate, SSL_CERT_FILE: certificate },
      });
      expect(json, stderr).toMatchObject({ status: 'succeeded', text: 'answered' });
      expect(proxy.asked).toContain('CONNECT model.test:443');
    },
  );

  test('Codex with no shell reads through the tools that pancode serves, with the key that its settings name', async (context) => {
    const { expect } = context;
    const read = { name: 'read', namespace: 'mcp__files', input: { path: 'README.md' } };
    const agent = { network: [], tools: ['read'] };
    const { p, server } = await open(
      context,
      RUNTIMES.codex,
      { agent },
      { calls: [read] },
      ({ results }) => results[0].text,
    );
    p.sh('sed -i s/OPENAI_API_KEY/GATEWAY_TOKEN/ ~/.codex/config.toml');
    const { json, stderr } = await p.run([], { env: { GATEWAY_TOKEN: 'for-the-gateway' } });
    expect(json.text, stderr).toContain('hello');
    expect(server.requests[0].headers.authorization).toBe('Bearer for-the-gateway');
  });

  test("Claude Code signs with AWS's variables when its settings turn Bedrock on, and a dead login names what was withheld", async (context) => {
    const { expect } = context;
    const signatures = [];
    const bedrock = await mockHost(context, ({ headers }, response) => {
      signatures.push(headers.authorization);
      response
        .writeHead(403, { 'content-type': 'application/json' })
        .end('{"message":"The security token is invalid."}');
    });
    const { p } = await open(context, RUNTIMES.claude, { agent: { network: [] } }, 'unused');
    const env = {
      CLAUDE_CODE_USE_BEDROCK: '1',
      AWS_REGION: 'eu-west-1',
      ANTHROPIC_BEDROCK_BASE_URL: `http://127.0.0.1:${bedrock.port}`,
    };
    mkdirSync(join(p.home, '.claude'));
    writeFileSync(join(p.home, '.claude/settings.json'), JSON.stringify({ env }));
    const keys = {
      AWS_ACCESS_KEY_ID: 'DUMMYID',
      AWS_SECRET_ACCESS_KEY: 'dummy',
      OTHER_TOKEN: 'x',
      CLAUDE_CODE_MAX_RETRIES: '0',
    };
    const { json } = await p.run([], { env: keys });
    expect(signatures.join()).toContain('Credential=DUMMYID/');
    expect(json.steps[0].reason).toContain('pancode withheld OTHER_TOKEN (');
  });

  test('an ACP agent that npx starts has its key and its state folder', async (context) => {
    const { expect } = context;
    const { acp } = RUNTIMES;
    const agent = { command: ['npx', '--offline', '--prefix', import.meta.dirname, ...acp.agent.command] };
    const { p } = await open(context, acp, { agent }, 'answered');
    const { json, stderr } = await p.run();
    expect(json, stderr).toMatchObject({ status: 'succeeded', text: 'answered' });
    expect(p.sh('ls ~/.gemini')).toContain('tmp');
  });
});
