// A user's program. check.mjs compiles and runs it against the installed package.
import { type CustomAgent, createModeTeam, dispatchAgent, loadTeam, RunError, type RunResult } from 'pancode';
import { createModeTeam as fromOrchestration } from 'pancode/orchestration';

class Member implements CustomAgent {
  constructor(readonly name: string) {}

  async run(prompt: string): Promise<{ text: string }> {
    return { text: `${this.name}: ${prompt}` };
  }
}

function same(actual: unknown, wanted: unknown): void {
  if (actual !== wanted) throw new Error(`got ${actual}, wanted ${wanted}`);
}

const agents = [new Member('a'), { name: 'b', instructions: 'Be brief.', run: async () => ({ text: 'brief' }) }];
const says = (text: string): CustomAgent => ({ name: 'leader', run: async () => ({ text }) });

const routed: RunResult = await createModeTeam({ mode: 'route', leader: says('{"agent":"b"}'), agents }).run('Go');
same(routed.text, 'brief');
const coordinated = await fromOrchestration({ mode: 'coordinate', leader: says('All'), agents }).run('Go');
same(`${coordinated.text} ${coordinated.contributions.map(({ agent }) => agent)}`, 'All a,b');
same((await fromOrchestration({ mode: 'collaborate', agents }).run('Go')).text, '[a]: a: Go\n\n[b]: brief');

same((await loadTeam('code-review')).name, 'code-review');
const refusal = await dispatchAgent({ task: 'Go' }, { mode: 'plan' }).catch((error: unknown) => error);
same(refusal instanceof RunError && refusal.result.status, 'refused');

export function mistakes(): void {
  // @ts-expect-error: no such mode
  createModeTeam({ mode: 'vote', agents });
  // @ts-expect-error: no such runtime
  createModeTeam({ mode: 'collaborate', agents: [{ name: 'a', runtime: 'other' }] });
}
