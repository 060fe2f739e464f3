import { addHistograms, type LinkStats } from '@spillway/contracts';
import { roundTripPercentileOf, type LinkCounts } from '../../usage';

export function linkStatsOf(rows: readonly LinkCounts[] = []): LinkStats {
  const sum = (field: 'decisions' | 'remoteDecisions' | 'outageDecisions' | 'recalls'): number =>
    rows.reduce((total, row) => total + row[field], 0);
  const decisions = sum('decisions');
  const roundTrips = rows.reduce<number[]>(
    (total, row) => addHistograms(total, row.roundTrips),
    [],
  );
  return {
    decisions,
    inProcessShare: decisions === 0 ? null : Math.max(0, 1 - sum('remoteDecisions') / decisions),
    outageDecisions: sum('outageDecisions'),
    recalls: sum('recalls'),
    roundTripP50Ms: roundTripPercentileOf(roundTrips, 50),
    roundTripP99Ms: roundTripPercentileOf(roundTrips, 99),
  };
}
