/** Built on its own, since Temporal bundles it for its sandbox. */
import { proxyActivities } from '@temporalio/workflow';
import type { Receipt, Ticket } from './types.ts';

export function pancodeJob(ticket: Ticket): Promise<Receipt> {
  const { perform } = proxyActivities({
    // A step's own `timeout` is the runner's to enforce.
    startToCloseTimeout: '7 days',
    heartbeatTimeout: '15 seconds',
    cancellationType: 'WAIT_CANCELLATION_COMPLETED',
    retry: { maximumAttempts: ticket.funded ? 1 : 3 },
  }) as { perform(ticket: Ticket): Promise<Receipt> };
  return perform(ticket);
}
