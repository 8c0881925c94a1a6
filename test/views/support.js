import { project } from '../support/project.js';

/** Text that would act, were it not kept as text: in a terminal, a CI log, XML, HTML and a file of step outputs. */
export const HOSTILE = [
  '\x1b[2J\x1b]0;title\x07\x9b1m\x08\u202eseen',
  '::error::forged',
  '  ::add-mask::x\r::warning::y ##[error]z',
  'EOF',
  'status=forged',
  '',
  '</script></pre>]]><script>window.forged=1</script><img src=x onerror="window.forged=1"> & \uffff',
].join('\n');

export const FINDINGS = [
  { severity: 'low', message: 'No place.' },
  { severity: 'high', message: HOSTILE, file: 'a b,c.js', line: 3 },
  { severity: 'medium', message: 'From the top, 100%.', file: 'app/lib.js', line: 0 },
  { severity: 'medium', message: 'In a worktree.', file: '/gone/worktree/app/lib.js', line: 2 },
  { severity: 'low', message: 'Outside.', file: '../../elsewhere.js' },
];

/** A project whose team, run from `app`, passes that text through every part of a run. It ends as failed. */
export function hostileProject() {
  const steps = [
    { id: 'edit', agent: 'writer', task: 'Write it.' },
    { id: 'audit', agent: 'auditor', task: 'Check it.', context: false, output: 'findings' },
    {
      id: 'fan',
      each: ['fine', HOSTILE],
      env: { ITEM: '{{item}}' },
      run: 'test "$ITEM" = fine || { cat text >&2; exit 3; }',
    },
    { id: 'after', run: 'true' },
    { id: 'optional', needs: [], run: 'false', allowFailure: true },
  ];
  const agents = {
    writer: { command: String.raw`cp text "$(printf '::x\033[1m.txt')"; cp text copy.txt; cat text` },
    auditor: { command: 'cat findings.json' },
  };
  return project({
    'app/team.yaml': { name: 'checks', agents, steps, result: '{{steps.edit.output}}' },
    'app/text': HOSTILE,
    'app/findings.json': JSON.stringify({ approved: false, findings: FINDINGS }),
    'app/a b,c.js': '',
    'app/lib.js': '',
  });
}

/** Control characters, and marks that reorder text. */
export const CONTROLS = /[^\P{Cc}\t\n]|\u202e/u;

/** The lines that the GitHub Actions runner would obey. */
export const commandsIn = (log) => log.split(/[\r\n]/).filter((line) => /^\s*::|##\[/.test(line));
