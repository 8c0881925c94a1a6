import { expect, test } from 'vitest';
import { classifyError, classifyFinish } from '../../src/models/errors.ts';

test.each([
  ['login', undefined, 'Your access token could not be refreshed. Please log out and sign in again.'],
  ['login', undefined, 'Not logged in'],
  ['login', undefined, 'Classic Personal Access Tokens (ghp_) are not supported'],
  ['quota', 429, "You're out of usage credits."],
  ['quota', 400, "You're out of extra usage"],
  ['quota', undefined, 'Your workspace is out of credits.'],
  ['quota', undefined, 'You hit your spend cap set in your workspace.'],
  ['quota', undefined, 'To use Codex with your ChatGPT plan, upgrade to Plus'],
  ['quota', undefined, "You've hit your usage limit."],
  ['quota', 403, 'Key limit exceeded'],
  ['quota', 429, 'Quota exceeded for metric: requests, limit: 0. Please retry in 7s.'],
  ['throttled', 429, 'Quota exceeded for metric: requests, limit: 10. Please retry in 7s.'],
  ['throttled', 429, 'Server is temporarily limiting requests (not your usage limit)'],
  ['throttled', 429, 'Rate limit reached. Need more tokens? Upgrade to Dev Tier today'],
  ['throttled', 429, 'Rate limit reached. Upgrade to Pro for higher limits.'],
  ['quota', undefined, "You've hit your usage limit. Upgrade to Pro or try again in 5 minutes."],
  ['overloaded', undefined, 'overloaded_error'],
  ['rejected', 413, 'Request too large for model `m` on tokens per minute'],
  ['rejected', 403, 'This model requires moderation. Your input was flagged'],
  ['too-long', 400, 'prompt is too long'],
  ['other', undefined, 'socket hang up'],
])('%s: %s %s', (kind, status, message) => {
  expect(classifyError({ status, message }).kind).toBe(kind);
});

test.each([
  ['Please try again in 3.6s.', 3600],
  ['Please try again in 20ms.', 20],
  ['Please try again in 1m3.5s.', 63_500],
  ['Please retry after 6 seconds.', 6000],
  ['Try again in 2 minutes', 120_000],
  ['Try again in a while', undefined],
])('%s asks for a wait of %s ms', (message, wait) => {
  expect(classifyError({ status: 429, message })).toEqual({ kind: 'throttled', wait });
});

test('a long wait is a spent quota, which renews when the wait ends', () => {
  const { kind, resetsAt } = classifyError({ status: 429, message: 'Try again in 2h' });
  expect(kind).toBe('quota');
  expect((resetsAt - Date.now()) / 3_600_000).toBeCloseTo(2, 1);
});

test.each([
  ['whole', ['stop', 'STOP', 'end_turn', 'eos', 'tool_calls', 'tool-calls', 'completed']],
  ['cut-off', ['length', 'MAX_TOKENS', 'max_output_tokens', 'model_context_window_exceeded']],
  ['filtered', ['content_filter', 'refusal', 'SAFETY']],
  ['broken', ['error', 'abort', 'insufficient_system_resource', 'pause_turn', 'OTHER', 'stopped', '']],
])('a reply is %s when it ends with %j', (kind, reasons) => {
  for (const reason of reasons) expect(classifyFinish(reason), reason).toBe(kind);
});
