import { perMsOf, type EffectiveLimit, type Usage } from '@spillway/contracts';
import type { ReactNode } from 'react';
import { useRange } from '../../data/range';
import { Swatch } from '../../ui/charts/paint';
import type { Marker } from '../../ui/charts/plot-options';
import { TimeChart } from '../../ui/charts/time-chart';
import { formatCompact, formatDuration } from '../../ui/format';
import { outcomeSeries } from '../usage/outcome-series';

interface DemandChartProps {
  markers: Marker[];
  usage: Usage;
  limit: EffectiveLimit | undefined;
}

/** Tokens asked for, against what the limit now in force refills in the same time. */
export function DemandChart({ markers, usage, limit }: DemandChartProps): ReactNode {
  const { select } = useRange();
  const { series: points, stepMs, totals } = usage;
  const series = outcomeSeries(usage, 'tokens');
  const isEstimate =
    totals.waited + totals.shadowRejected > 0 && totals.admittedTokens !== totals.admitted;
  const hasRate = limit && limit.capacity > 0 && limit.refill > 0 && !limit.resets;
  const refillPerStep = hasRate ? (limit.refill / perMsOf(limit)) * stepMs : 0;
  if (hasRate) {
    const values = points.map(() => refillPerStep);
    series.push({ label: 'Refill, as set now', paint: 'ink', line: true, values });
  }
  return (
    <>
      <TimeChart
        label="Tokens asked for over time, against the refill rate"
        className="mt-3 h-48"
        timeline={{ startMs: Date.parse(usage.from), stepMs, series, markers }}
        formatValue={formatCompact}
        onSelectRange={select}
      />
      <p className="mt-1 flex flex-wrap items-center gap-x-1.5 text-xs text-muted">
        <span className="mr-3">
          Tokens per {formatDuration(stepMs)}.{' '}
          {isEstimate && 'Striped parts assume the mean cost. '}Drag to zoom in.
        </span>
        {hasRate && (
          <span className="flex items-center gap-1.5">
            <Swatch paint="ink" line /> The limit set now refills {formatCompact(refillPerStep)} in
            that time
          </span>
        )}
      </p>
    </>
  );
}
