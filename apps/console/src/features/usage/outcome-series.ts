import type { Usage, UsagePoint } from '@spillway/contracts';
import type { Series } from '../../ui/charts/plot-options';

/**
 * The layers add up to all calls or tokens, so those that waited or were shadowed leave "admitted".
 * Their tokens are not recorded apart, and are taken to cost what the step's admitted calls did.
 */
export function outcomeSeries(
  { series, totals }: Pick<Usage, 'series'> & { totals: Pick<Usage['totals'], 'shadowRejected'> },
  unit: 'calls' | 'tokens',
): Series[] {
  const inTokens = unit === 'tokens';
  const of = (measure: (point: UsagePoint) => number | null): (number | null)[] =>
    series.map((point) => (point.admitted === null ? null : measure(point)));
  const admitted = (point: UsagePoint): number =>
    (inTokens ? point.admittedTokens : point.admitted)!;
  const partOf = (point: UsagePoint, calls: number): number =>
    inTokens ? (admitted(point) * calls) / (Math.max(point.admitted!, calls) || 1) : calls;
  const layers: (Series | false)[] = [
    {
      label: 'Admitted at once',
      paint: 'admitted',
      values: of((point) =>
        Math.max(0, admitted(point) - partOf(point, point.waited! + point.shadowRejected!)),
      ),
    },
    { label: 'Delayed', paint: 'waited', values: of((point) => partOf(point, point.waited!)) },
    totals.shadowRejected > 0 && {
      label: 'Shadow-rejected',
      paint: 'shadowed',
      values: of((point) => partOf(point, point.shadowRejected!)),
    },
    {
      label: 'Rejected',
      paint: 'rejected',
      values: of((point) => (inTokens ? point.rejectedTokens : point.rejected)),
    },
  ];
  return layers.filter((layer) => layer !== false);
}
