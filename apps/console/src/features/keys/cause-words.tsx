import {
  isSameLimit,
  limitInBrief,
  pastSourceInWords,
  type Cause,
  type LimitFields,
} from '@spillway/contracts';
import type { ReactNode } from 'react';
import { KeyLink, PolicyLink } from './key-links';

/** The limit that rejected a call, with links: "acme of org". */
export function Refuser({ policy, keyName }: { policy: string; keyName?: string }): ReactNode {
  return (
    <span className="[&_a]:underline">
      {keyName === undefined ? 'a key' : <KeyLink policy={policy} keyName={keyName} />} of{' '}
      <PolicyLink name={policy} />
    </span>
  );
}

/** Whether the cause lies in a limit on tokens that the key no longer has. */
export const hasLimitChanged = ({ limit, reason }: Cause, now: LimitFields | undefined): boolean =>
  !!limit && !!now && !['concurrency', 'outage'].includes(reason) && !isSameLimit(limit, now);

/** The limit behind a cause, as it was then: "plan free (10/s, burst 20)". */
export function limitThenInWords({ limit, reason }: Cause): string | undefined {
  if (!limit || reason === 'outage') return undefined;
  if (reason !== 'concurrency') return `${pastSourceInWords(limit)} (${limitInBrief(limit)})`;
  return limit.maxConcurrent === undefined
    ? undefined
    : `a limit of ${limit.maxConcurrent} at once`;
}
