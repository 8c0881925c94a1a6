/** Every command. Its code is `commands/NAME.ts`, loaded only when it is called. An option with `=` may be repeated. */
interface CommandInfo {
  usage: string;
  about: string;
  options?: Record<string, string>;
  example: string;
}

const json = { '--json': 'print JSON' };

const planning = {
  '--task-file <file>': 'read the task from a file (- for stdin)',
  '-i, --input <name=value>': 'set an input',
  '--input-file <name=file>': 'set an input to the text of a file',
};

const settings = {
  '--mode <mode>': 'plan, build, review or admin',
  '--budget <usd>': 'the most that the run may cost',
  '--concurrency <n>': 'how many steps may work at once',
  '--runtime <name>': 'the runtime of agents that set none',
  '--model <id>': 'the model of agents that set none',
  '--isolate': 'work in a worktree, and land only on success',
};

const reporting = {
  '--json': 'print the result as JSON',
  '--quiet': 'print no progress',
  '--junit <file>': 'write a JUnit report',
  '--sarif <file>': 'write the findings as SARIF',
};

const temporal = {
  '--temporal <host:port>': 'the Temporal server that hands steps to workers',
  '--remote <git-url>': 'the git remote that carries trees and large values',
  '--queue <name>': 'the task queue (default: pancode)',
};

const running = {
  ...settings,
  '--branch <name>': 'work from HEAD and commit the result to a new branch',
  '--cache': 'reuse the output and changes of unchanged steps',
  '--script <file>': 'take answers and edits from a file, not from a model',
  ...reporting,
};

export const commands: CommandInfo[] = [
  {
    usage: 'run <team> [task]',
    about: 'Run a team: a file, or the name of a project or built-in team',
    options: { ...planning, ...running, ...temporal },
    example: 'pancode run code-review "Fix the failing date test"',
  },
  {
    usage: 'validate <files...>',
    about: 'Check team files without starting anything',
    options: json,
    example: 'pancode validate .pancode/teams/*.yaml',
  },
  {
    usage: 'plan <team> [task]',
    about: 'Show the steps, what is isolated and the ceiling',
    options: { ...planning, ...settings, '--format <format>': 'text, json or mermaid', ...json },
    example: 'pancode plan team.yaml --format mermaid',
  },
  {
    usage: 'dispatch <agent> [task]',
    about: 'Give one agent one task',
    options: { '--task-file <file>': planning['--task-file <file>'], ...running },
    example: 'pancode dispatch dev "Add a --verbose flag"',
  },
  {
    usage: 'batch <agent-task-pairs...>',
    about: 'Run several agents at once',
    options: { ...running, '--isolate': 'give each task its own worktree' },
    example: 'pancode batch dev "Fix the parser" documenter "Update the README"',
  },
  {
    usage: 'chain <agent-task-pairs...>',
    about: 'Run agents in order, each with the answer before it',
    options: running,
    example: 'pancode chain planner "Plan the change" dev "Carry out the plan"',
  },
  {
    usage: 'explore <questions...>',
    about: 'Send one read-only scout after each question, in any mode',
    options: running,
    example: 'pancode explore "Where is auth checked?" "How are tests run?"',
  },
  {
    usage: 'resume <id>',
    about: 'Go on with a run, repeating no finished step',
    options: {
      '--approve': 'approve what the run paused for',
      '--reject': 'reject it',
      '--revise <note>': 'ask for a revision',
      '--budget <usd>': 'the new total that the run may cost',
      '--as-is': "accept your own edits over the run's changes",
      ...reporting,
      ...temporal,
    },
    example: 'pancode resume last --revise "Keep the old flag working"',
  },
  { usage: 'stoprun <id>', about: 'Stop a live run', example: 'pancode stoprun last' },
  {
    usage: 'runs',
    about: 'List runs, newest first',
    options: { '--limit <n>': 'how many to list', ...json },
    example: 'pancode runs --json',
  },
  { usage: 'batches [id]', about: 'List batches and fan-outs', options: json, example: 'pancode batches last' },
  {
    usage: 'cost [id]',
    about: 'Show cost by run, step, agent and model',
    options: json,
    example: 'pancode cost last',
  },
  { usage: 'metrics', about: 'Show totals, success rate and times', options: json, example: 'pancode metrics' },
  {
    usage: 'show <id>',
    about: 'Show a run with its prompts, outputs and diffs',
    options: json,
    example: 'pancode show last',
  },
  {
    usage: 'report <id>',
    about: 'Write a run as one HTML file',
    options: { '-o, --output <file>': 'where to write it' },
    example: 'pancode report last -o report.html',
  },
  {
    usage: 'apply <id> [step]',
    about: 'Merge work that a run kept but did not land',
    example: 'pancode apply last port',
  },
  { usage: 'undo <id>', about: "Take a run's changes back out of the workspace", example: 'pancode undo last' },
  {
    usage: 'prune',
    about: 'Remove old runs, cache entries and left-over worktrees',
    options: {
      '--older-than <duration>': 'how old a run must be (default: 30d)',
      '--force': 'also remove work that never landed, and runs that are paused',
    },
    example: 'pancode prune --older-than 7d',
  },
  {
    usage: 'test [files...]',
    about: 'Run *.test.yaml files: teams with scripted answers, and no model',
    options: json,
    example: 'pancode test teams/review.test.yaml',
  },
  {
    usage: 'export <id>',
    about: 'Write a finished run as a test',
    options: { '-o, --output <file>': 'where to write it (default: stdout)' },
    example: 'pancode export last -o review.test.yaml',
  },
  { usage: 'init', about: 'Start a project with a first team', example: 'pancode init' },
  { usage: 'agents', about: 'List the agents known here', options: json, example: 'pancode agents' },
  { usage: 'teams', about: 'List the teams known here', options: json, example: 'pancode teams' },
  { usage: 'doctor', about: 'Check git, the sandbox, agent CLIs and keys', options: json, example: 'pancode doctor' },
  {
    usage: 'schema [kind]',
    about: 'Print the JSON Schema of a team, config, agent or script file',
    example: 'pancode schema > team.schema.json',
  },
  {
    usage: 'mcp',
    about: 'Serve the dispatch tools over MCP on stdio',
    options: {
      '--mode <mode>': settings['--mode <mode>'],
      '--budget <usd>': 'the most that all calls together may cost',
      '--runtime <name>': settings['--runtime <name>'],
      '--model <id>': settings['--model <id>'],
    },
    example: 'pancode mcp --mode review --budget 5',
  },
  {
    usage: 'worker',
    about: 'Run steps that Temporal hands out',
    options: { ...temporal, '--concurrency <n>': 'how many jobs it takes at once (default: 4)' },
    example: 'pancode worker --temporal temporal.internal:7233 --remote git@example.com:team/app.git',
  },
];
