import { Command, CommanderError } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { UserError } from '../core/errors.ts';
import { commands } from './table.ts';

/** A command's module exports this as its default. It gives the exit code, or nothing for 0. */
type Action = (...args: unknown[]) => Promise<number | undefined>;

// A reader that has gone, as with `| head`, is no error.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') process.exitCode ||= 1;
  });
}

/** An unset variable leaves a flag empty. To pass over `--script "$FILE"` would spend money on a real model. */
function refuseEmpty(command: Command): void {
  const values = command.opts();
  const empty = command.options.find((option) => /^\s*$/.test(String(values[option.attributeName()])));
  if (empty) throw new UserError(`${empty.flags} was given an empty value; give it one, or leave it out`);
}

function refuseDeletedFolder(): void {
  try {
    process.cwd();
  } catch {
    throw new UserError('the current folder has been deleted; change to one that exists');
  }
}

const program = new Command('pancode').description(manifest.description).version(manifest.version).exitOverride();

for (const { usage, about, options = {}, example } of commands) {
  const command = program.command(usage).description(about).addHelpText('after', `\nExample:\n  ${example}`);
  for (const [flags, help] of Object.entries(options)) {
    const repeats = flags.includes('=');
    if (repeats) command.option(flags, help, (value: string, values: string[] = []) => [...values, value]);
    else command.option(flags, help);
  }
  command.action(async (...args: unknown[]) => {
    refuseEmpty(command);
    refuseDeletedFolder();
    const module: { default: Action } = await import(`./commands/${command.name()}.ts`);
    process.exitCode = (await module.default(...args)) || process.exitCode;
  });
}

export async function main(): Promise<void> {
  try {
    await program.parseAsync();
  } catch (error) {
    if (error instanceof CommanderError) process.exitCode = error.exitCode && 2;
    else {
      const { explain } = await import('./explain.ts');
      process.stderr.write(explain(error));
      process.exitCode = error instanceof UserError ? 2 : 1;
    }
  }
}
