import { isRejection, type Cause, type LimitFields, type Usage } from '@spillway/contracts';
import type { ReactNode } from 'react';
import { formatCount, formatDuration, formatShare, plural } from '../../ui/format';
import { Notice } from '../../ui/notice';
import { Ago } from '../../ui/time';
import { callsOf } from '../usage/traffic-panel';
import { hasLimitChanged, limitThenInWords, Refuser } from './cause-words';
import { wordingOf } from './reasons';

function inWords(counts: { admitted: number; rejected: number }): string {
  const { rejected } = counts;
  const calls = callsOf(counts);
  if (calls === 1) return `Its only call was ${rejected === 0 ? 'admitted' : 'rejected'}`;
  return rejected === 0
    ? `None of its ${plural(calls, 'call')} was rejected`
    : `${formatCount(rejected)} of its ${plural(calls, 'call')} (${formatShare(rejected / calls)}) ${rejected === 1 ? 'was' : 'were'} rejected`;
}

interface WhyRejectedProps {
  usage: Usage;
  limitNow: LimitFields | undefined;
  /** The policy delays calls over the limit, if it enforces. */
  waits?: boolean;
  /** The time that `usage.since` counts from. */
  changedAtMs: number | undefined;
}

/** The page's answers to "why did this customer get a 429?" and "did my change end it?". */
export function WhyRejected({ usage, limitNow, waits, changedAtMs }: WhyRejectedProps): ReactNode {
  const { totals, since } = usage;
  const [commonest, ...others] = usage.causes.filter(isRejection);
  if (callsOf(totals) === 0) return null;
  // Calls that were kept under no key may have been this one's.
  const good = usage.folded?.rejected ? 'neutral' : 'good';
  if (!commonest) {
    const [mainCause, ...otherCauses] = usage.causes;
    return (
      <Notice
        tone={totals.waited + totals.shadowRejected > 0 ? 'neutral' : good}
        title={`${inWords(totals)} in this range.`}
      >
        {totals.waitMs &&
          `${formatCount(totals.waited)} had to wait, 95% of them for up to ${formatDuration(totals.waitMs.p95)}. `}
        {totals.shadowRejected > 0 &&
          `If the policy were enforced, ${formatCount(totals.shadowRejected)} would have been ${waits ? 'delayed or rejected' : 'rejected'}. `}
        {mainCause &&
          `${otherCauses.length > 0 ? 'Most often, that' : 'That'} was because ${wordingOf(mainCause).meaning}.`}
      </Notice>
    );
  }

  const why = (
    <>
      {inWords(totals)}, {others.length > 0 && 'most often '}
      <Because cause={commonest} />
    </>
  );
  const limitThen = limitThenInWords(commonest);
  const then =
    limitThen &&
    `${others.length > 0 ? plural(commonest.calls, 'was', 'were') : 'That was'} under ${limitThen}${hasLimitChanged(commonest, limitNow) ? ', which is not its limit now' : ''}.`;
  if (!since || !changedAtMs || callsOf(since) === 0 || since.rejected >= totals.rejected) {
    return (
      <Notice tone="warn" title={why}>
        {then}
      </Notice>
    );
  }
  return (
    <Notice
      tone={since.rejected === 0 ? good : 'warn'}
      title={
        <>
          {inWords(since)} since the last change, <Ago time={changedAtMs} />.
        </>
      }
    >
      In the whole range, {why} {then}
    </Notice>
  );
}

function Because({ cause }: { cause: Cause }): ReactNode {
  const { refusedBy } = cause;
  const { meaning } = wordingOf(cause);
  if (!refusedBy) return `because ${meaning}.`;
  return (
    <>
      by <Refuser policy={refusedBy.policy} keyName={refusedBy.key} />, where {meaning}.
    </>
  );
}
