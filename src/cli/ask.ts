import { createInterface } from 'node:readline/promises';
import { untilForeground } from '../process/table.ts';
import type { Decision } from '../run/executors/types.ts';
import type { Question } from '../run/run.ts';
import { plain } from '../views/text.ts';

/** Asks the person at the terminal. If they end the input, the run pauses. */
export async function askAtTerminal({ message, subject, revisable, signal }: Question): Promise<Decision | undefined> {
  // To touch the terminal from the background would stop this process, and leave its jobs running unwatched.
  await untilForeground(signal);
  if (signal.aborted) return undefined;
  const lines = createInterface({ input: process.stdin, output: process.stderr });
  // The terminal sends no signal while readline has it.
  lines.on('SIGINT', () => process.emit('SIGINT', 'SIGINT'));
  lines.on('SIGTSTP', async () => {
    process.stdin.setRawMode(false);
    lines.pause();
    process.emit('SIGTSTP', 'SIGTSTP');
    await untilForeground(signal);
    if (signal.aborted) return;
    process.stdin.setRawMode(true);
    lines.prompt(true);
  });
  const closed = new Promise<undefined>((resolve) => lines.on('close', () => resolve(undefined)));
  const ask = (text: string): Promise<string | undefined> =>
    Promise.race([lines.question(text, { signal }), closed]).catch(() => undefined);
  process.stderr.write(`\n${plain([subject, message].filter(Boolean).join('\n\n'))}\n`);
  try {
    for (;;) {
      const reply = (await ask(`[a]pprove, [r]eject${revisable ? ', re[v]ise' : ''} or [p]ause? `))
        ?.trim()
        .toLowerCase();
      if (reply === undefined || /^p(ause)?$/.test(reply)) return undefined;
      if (/^(a|approve|y|yes)$/.test(reply)) return { decision: 'approve' };
      if (/^(r|reject|n|no)$/.test(reply)) return { decision: 'reject' };
      const note = revisable && /^(v|revise)$/.test(reply) && (await ask('What should change? '))?.trim();
      if (note) return { decision: 'revise', note };
    }
  } finally {
    lines.close();
  }
}
