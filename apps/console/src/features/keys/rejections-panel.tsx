import { isRejection, type LimitFields, type Usage } from '@spillway/contracts';
import type { ReactNode } from 'react';
import { Facts } from '../../ui/facts';
import { formatCount, formatDuration, formatShare, shareOf } from '../../ui/format';
import { Meter } from '../../ui/meter';
import { Panel } from '../../ui/page';
import { Ago } from '../../ui/time';
import { Span } from '../usage/span';
import { rangeInWords } from '../usage/span-words';
import { callsOf } from '../usage/traffic-panel';
import { hasLimitChanged, limitThenInWords, Refuser } from './cause-words';
import { wordingOf } from './reasons';

const MAX_CAUSES_SHOWN = 8;

interface RejectionsPanelProps {
  usage: Usage;
  limitNow: LimitFields | undefined;
}

export function RejectionsPanel({ usage, limitNow }: RejectionsPanelProps): ReactNode {
  const { totals } = usage;
  const { waitMs, lastExhaustedAt, lastSeenAt } = totals;
  if (callsOf(totals) === 0) return null;
  const shown = usage.causes.slice(0, MAX_CAUSES_SHOWN);
  const limited = totals.rejected + totals.waited + totals.shadowRejected;
  const unlisted = shown.reduce((left, { calls }) => left - calls, limited);
  const capacities = [...new Set(usage.series.map(({ capacity }) => capacity))].filter(
    (capacity) => capacity !== null,
  );
  return (
    <Panel title="Rejections and waits" hint={<Span of={usage} />}>
      {shown.length > 0 && (
        <ul aria-label="Causes" className="mb-3 flex flex-col gap-2.5 border-b pb-3">
          {shown.map((cause, index) => (
            <CauseItem key={index} cause={cause} limited={limited} limitNow={limitNow} />
          ))}
          {unlisted > 0 && (
            <li className="flex justify-between text-muted">
              Other causes <span className="tabular-nums">{formatCount(unlisted)}</span>
            </li>
          )}
        </ul>
      )}
      <Facts
        items={[
          capacities.some((capacity) => limitNow && capacity !== limitNow.capacity) && [
            'Capacity at the time',
            capacities.map(formatCount).join(', then '),
          ],
          [
            'Time exhausted',
            totals.exhaustedSeconds ? formatDuration(totals.exhaustedSeconds * 1000) : 'none',
          ],
          lastExhaustedAt !== null && ['Last exhausted', <Ago time={lastExhaustedAt} />],
          lastSeenAt !== null && ['Last seen', <Ago time={lastSeenAt} />],
          lastSeenAt !== null && ['Peak use of capacity', formatShare(totals.peakUsed)],
          ['Calls that waited', formatCount(totals.waited)],
          waitMs !== null && [
            'Wait p50 / p95 / p99',
            [waitMs.p50, waitMs.p95, waitMs.p99].map(formatDuration).join(' / '),
          ],
        ]}
      />
    </Panel>
  );
}

interface CauseItemProps extends Pick<RejectionsPanelProps, 'limitNow'> {
  cause: Usage['causes'][number];
  limited: number;
}

function CauseItem({ cause, limited, limitNow }: CauseItemProps): ReactNode {
  const { calls, refusedBy, from, to } = cause;
  const { label, meaning } = wordingOf(cause);
  const limitThen = limitThenInWords(cause);
  return (
    <li className="wrap-anywhere">
      <p className="flex justify-between gap-3">
        <span title={meaning} className="min-w-0">
          {label}
          {refusedBy && (
            <>
              : <Refuser policy={refusedBy.policy} keyName={refusedBy.key} />
            </>
          )}
        </span>
        <span className="shrink-0 tabular-nums">{formatCount(calls)}</span>
      </p>
      <Meter
        share={shareOf(calls, limited)}
        fill={isRejection(cause) ? 'bg-rejected' : 'bg-accent'}
        className="my-1"
      />
      <p className="text-xs text-muted">
        {rangeInWords(from, to)}
        {limitThen && `, under ${limitThen}`}
        {hasLimitChanged(cause, limitNow) && '. Not its limit now'}
      </p>
    </li>
  );
}
