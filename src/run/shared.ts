/** Sets up what all steps of a session share. */
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../core/errors.ts';
import type { Event } from '../journal/events.ts';
import { Account, ceilingOf } from '../models/ledger.ts';
import { ErrorStreaks } from '../policy/loops.ts';
import { runtimes } from '../runtimes/index.ts';
import { Clock } from './clock.ts';
import { History } from './history.ts';
import { runStep } from './pipeline.ts';
import type { Session } from './session.ts';
import { Slots } from './slots.ts';
import type { Run } from './types.ts';

const CLI_STAGGER = 150;

export function createRun({ prepared, equipment, journal, past, secrets, ending, answer, ask }: Session): Run {
  const { limits } = prepared.plan;
  const history = new History(past);
  const halt = (reason: string): void => ending.abort({ status: 'failed', fatal: true, reason });
  const decide = equipment.decisions?.(past);
  const emit = (event: Event): number => {
    try {
      return journal.append(event).seq;
    } catch (error) {
      halt(messageOf(error));
      return Number.POSITIVE_INFINITY;
    }
  };
  let nextLaunch = 0;
  return {
    id: journal.id,
    cwd: prepared.cwd,
    env: equipment.machine.env,
    limits,
    secrets,
    history,
    slots: new Slots(limits.concurrency),
    clock: new Clock(),
    streaks: new ErrorStreaks(),
    remote: prepared.remote,
    // What a remote agent did to protected paths never reaches the user's checkout.
    sandboxed: equipment.machine.sandboxed || prepared.remote,
    protectedPaths: prepared.protectedPaths,
    step: runStep,
    execute: equipment.executor(past, journal.state, emit),
    ready: equipment.ready,
    halt,
    async stagger(runtime, signal) {
      const gap = limits.stagger ?? (runtimes[runtime]?.cli ? CLI_STAGGER : 0);
      if (gap === 0) return;
      const wait = Math.max(0, nextLaunch - performance.now());
      nextLaunch = performance.now() + wait + gap;
      if (wait > 0) await sleep(wait, undefined, { signal }).catch(() => {});
    },
    ask: async (question) => (answer && question.awaited ? answer : (decide?.(question.path) ?? ask?.(question))),
    emit,
    note: (level, message, path) => void emit({ type: 'note', level, path, message }),
    commit(event) {
      journal.append(event);
      journal.sync();
    },
  };
}

export function openAccount({ prepared, account }: Session, { history }: Run): Account {
  const { plan, outer } = prepared;
  const parent = new Account(outer.budget, { owner: 'the run that started this one', parent: account, implied: true });
  const ceiling = ceilingOf(plan.budget);
  const way = 'resume with a higher `--budget`, or raise `budget` in the team file';
  return new Account(ceiling, {
    owner: 'the run',
    way,
    parent,
    spent: history.spent(''),
    implied: ceiling !== plan.budget,
  });
}
