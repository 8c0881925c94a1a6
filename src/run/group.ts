import {
  allow,
  failed,
  gravest,
  isFatal,
  isOrdinaryFailure,
  isProblem,
  SUCCEEDED,
  type Verdict,
  within,
} from '../core/verdict.ts';

const MOST_NAMED = 10;

export interface Member {
  name: string;
  verdict: Verdict;
}

/** The problem of the member that decides for a group, under that member's name. */
export const gravestMember = (members: Member[]) =>
  gravest(members.map(({ name, verdict }) => (isProblem(verdict) ? within(name, verdict) : verdict)));

/** How the items of an `each`, or the steps of a `batch`, end as a whole. */
export function groupVerdict(members: Member[], minSuccess: number | undefined): Verdict {
  // A member that was rejected, or waits for a person, has not crashed, and must not turn its verdict into a failure.
  const passed = members.filter(({ verdict }) => ['succeeded', 'rejected', 'paused'].includes(verdict.status)).length;
  const enough =
    minSuccess === undefined ? !members.some(({ verdict }) => isOrdinaryFailure(verdict)) : passed >= minSuccess;
  const standing = gravestMember(
    members.map(({ name, verdict }) => ({ name, verdict: isOrdinaryFailure(verdict) ? allow(verdict) : verdict })),
  );
  if (enough) return standing ?? SUCCEEDED;

  const failures = members.flatMap(({ name, verdict }) =>
    verdict.status === 'failed' || (minSuccess && verdict.status === 'allowed') ? [{ name, ...verdict }] : [],
  );
  const names = failures.slice(0, MOST_NAMED).map(({ name }) => name);
  const [first] = failures;
  const reasons = [
    minSuccess && `${passed} succeeded, fewer than ${minSuccess}`,
    failures.length === 1 && `${first?.name}: ${first?.reason}`,
    failures.length > 1 &&
      `${failures.length} of ${members.length} failed: ${names.join(', ')}${failures.length > MOST_NAMED ? ', …' : ''}`,
  ];
  const failure = failed(first && !isFatal(first.cause) ? first.cause : 'too-few', reasons.filter(Boolean).join('; '));
  return gravest(standing ? [standing, failure] : [failure]) ?? failure;
}
