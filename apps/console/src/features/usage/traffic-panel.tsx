import type { CoveredRange, Usage, UsageFigures } from '@spillway/contracts';
import { Activity } from 'lucide-react';
import type { ReactNode } from 'react';
import { useRange } from '../../data/range';
import { LinkButton } from '../../ui/button';
import { Swatch } from '../../ui/charts/paint';
import type { Marker } from '../../ui/charts/plot-options';
import { TimeChart } from '../../ui/charts/time-chart';
import { Stat, Stats } from '../../ui/facts';
import { formatCount, formatDuration, formatShare, shareOf } from '../../ui/format';
import { Panel } from '../../ui/page';
import { EmptyState, Loaded } from '../../ui/states';
import { PolicyLink } from '../keys/key-links';
import { outcomeSeries } from './outcome-series';
import { NotKeptNotice, spanHint } from './span';
import { useChangeMarkers, useUsage } from './use-usage';

export const callsOf = (counts: { admitted: number; rejected: number }): number =>
  counts.admitted + counts.rejected;

interface TrafficChartProps {
  usage: Usage;
  markers: Marker[];
  className: string;
}

export function TrafficChart({ usage, markers, className }: TrafficChartProps): ReactNode {
  return (
    <TimeChart
      label="Calls admitted, delayed and rejected over time"
      className={className}
      timeline={{
        startMs: Date.parse(usage.from),
        stepMs: usage.stepMs,
        series: outcomeSeries(usage, 'calls'),
        markers,
      }}
      formatValue={formatCount}
      onSelectRange={useRange().select}
    />
  );
}

interface TrafficTotalsProps {
  totals: UsageFigures;
  /** Unless the figures are of several policies, whose tokens do not add up. */
  withTokens: boolean;
}

export function TrafficTotals({ totals, withTokens }: TrafficTotalsProps): ReactNode {
  const { admitted, rejected, waited, shadowRejected, waitMs } = totals;
  const { admittedTokens, rejectedTokens } = totals;
  return (
    <Stats>
      <Stat label="Admitted" swatch={<Swatch paint="admitted" />} value={formatCount(admitted)} />
      <Stat
        label="Rejected"
        swatch={<Swatch paint="rejected" />}
        loud={rejected > 0}
        value={formatCount(rejected)}
        detail={rejected > 0 && formatShare(shareOf(rejected, callsOf(totals)))}
      />
      <Stat
        label="Delayed"
        swatch={<Swatch paint="waited" />}
        value={formatCount(waited)}
        detail={waitMs && `p95 ${formatDuration(waitMs.p95)}`}
      />
      {shadowRejected > 0 && (
        <Stat
          label="Shadow-rejected"
          swatch={<Swatch paint="shadowed" />}
          value={formatCount(shadowRejected)}
        />
      )}
      {withTokens && admittedTokens + rejectedTokens !== callsOf(totals) && (
        <Stat
          label="Tokens admitted"
          value={formatCount(admittedTokens)}
          detail={rejectedTokens > 0 && `${formatCount(rejectedTokens)} rejected`}
        />
      )}
    </Stats>
  );
}

function NothingCounted({ range }: { range: CoveredRange }): ReactNode {
  return (
    <EmptyState icon={Activity} title={range.keptFrom ? 'No longer kept' : 'Not yet'}>
      {range.keptFrom
        ? 'Choose a later range.'
        : 'This range has not begun. Choose an earlier one.'}
    </EmptyState>
  );
}

/** What to show for want of rows, unless the reply counted no time at all. */
export const unlessUncounted = (range: CoveredRange | undefined, empty: ReactNode): ReactNode =>
  range && range.from === range.to ? <NothingCounted range={range} /> : empty;

export function NoReports({ range }: { range: CoveredRange }): ReactNode {
  return unlessUncounted(
    range,
    <EmptyState
      icon={Activity}
      title="No reports in this range"
      action={<LinkButton href="/connect/">Connect a service</LinkButton>}
    >
      No instance reported here at the time. Choose a longer range, or connect one.
    </EmptyState>,
  );
}

const hasReports = (usage: Usage): boolean =>
  usage.series.some(({ admitted }) => admitted !== null);

/** Of a policy, or with none, of the whole fleet. */
export function TrafficPanel({ policy }: { policy?: string }): ReactNode {
  const query = useUsage(policy);
  const markers = useChangeMarkers(policy);
  const hint = query.data && `Calls per ${formatDuration(query.data.stepMs)}. Drag to zoom in.`;
  return (
    <>
      <NotKeptNotice range={query.data} />
      <Panel
        title="Traffic"
        hint={spanHint(query.data, query.data && hasReports(query.data) && hint)}
      >
        <Loaded query={query}>
          {(usage) =>
            hasReports(usage) ? (
              <>
                <TrafficTotals totals={usage.totals} withTokens={policy !== undefined} />
                <RejectedElsewhere usage={usage} />
                <TrafficChart usage={usage} markers={markers} className="mt-3 h-48" />
              </>
            ) : (
              <NoReports range={usage} />
            )
          }
        </Loaded>
      </Panel>
    </>
  );
}

/** Of a policy's rejections: those that its own limits had no part in. */
function RejectedElsewhere({ usage: { totals, causes } }: { usage: Usage }): ReactNode {
  const calls = totals.rejectedBy.elsewhere;
  if (!calls) return null;
  const policies = [...new Set(causes.flatMap(({ refusedBy }) => refusedBy?.policy ?? []))];
  return (
    <p className="mt-2 text-xs text-muted [&_a]:underline">
      {formatCount(calls)} of the rejections came from another limit of the same call
      {policies.map((name, index) => (
        <span key={name}>
          {index === 0 ? ': ' : ', '}
          <PolicyLink name={name} />
        </span>
      ))}
      .
    </p>
  );
}
