// Every other command, the library and the MCP server, on a small run and on a large one.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { CLI, measure, project } from './measure.mjs';

const library = pathToFileURL(join(CLI, '../index.mjs'));
const LIBRARY = `import { createModeTeam } from '${library}';
const agents = Array.from({ length: Number(process.argv[2]) }, (_, at) => ({ name: 'a' + at, run: async (text) => ({ text }) }));
await createModeTeam({ mode: 'collaborate', agents }).run('Go');`;
const MCP = `import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
const server = spawn(process.execPath, ['${CLI}', 'mcp'], { stdio: ['pipe', 'pipe', 'inherit'] });
const lines = createInterface(server.stdout)[Symbol.asyncIterator]();
async function ask(method, params) {
  server.stdin.write(JSON.stringify({ jsonrpc: '2.0', id: 1, method, params }) + '\\n');
  const { result } = JSON.parse((await lines.next()).value);
  if (!result || result.isError) throw new Error(JSON.stringify(result));
}
await ask('initialize', { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'bench', version: '1' } });
const tasks = Array.from({ length: Number(process.argv[2]) }, () => ({ agent: 'echo', task: 'Go' }));
await ask('tools/call', { name: 'batch_dispatch', arguments: { tasks } });
server.stdin.end();`;

for (const [size, rounds] of [
  [2, 7],
  [300, 3],
]) {
  const steps = Array.from({ length: size }, (_, at) => ({
    id: `s${at}`,
    ...(at % 2
      ? { run: 'cat', stdin: `{{steps.s${at - 1}.output}}` }
      : { agent: 'dev', task: `Do part ${at}`, context: false }),
  }));
  const answers = { dev: { text: 'A line of an answer.\n'.repeat(50), write: { 'out.txt': 'new' } } };
  const p = project({
    'team.yaml': { steps },
    'team.test.yaml': { answers },
    '.pancode/agents/echo.yaml': { command: 'cat', readonly: true },
    'library.mjs': LIBRARY,
    'mcp.mjs': MCP,
  });
  // With no key and no CLI, `doctor` fails. No request is made.
  p.env.ANTHROPIC_API_KEY = 'dummy';
  const commands = [
    'validate team.yaml',
    'plan team.yaml',
    'test team.test.yaml',
    'run team.yaml --script team.test.yaml',
    'resume last',
    'show last',
    'report last -o ../report.html',
    'export last',
    'runs',
    'batches',
    'cost',
    'metrics',
    'agents',
    'teams',
    'doctor',
    'schema',
    'prune',
    '--help',
  ];
  const ways = Object.fromEntries(commands.map((command) => [command.split(' ')[0], [CLI, ...command.split(' ')]]));
  const others = { 'library, object agents': ['library.mjs', size], 'mcp, command agents': ['mcp.mjs', size] };
  await measure(`${size} steps`, p, { 'node -e 0': ['-e', '0'], ...ways, ...others }, rounds);
}
