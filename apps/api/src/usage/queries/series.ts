import type { Sparkline, Usage, UsagePoint } from '@spillway/contracts';
import { getOrAdd } from '../maps';
import type { Cell } from '../storage/cell';
import * as t from '../storage/tally';
import { causesOf, mostCallsFirst } from './causes';
import {
  admittedTokensOf,
  callCountsOf,
  peakUsedOf,
  rejectedTokensOf,
  waitPercentileOf,
} from './figures';
import { toIso, type TimeRange } from './time-range';

const MAX_CAUSES = 100;

const GAP: Omit<UsagePoint, 'at'> = {
  admitted: null,
  rejected: null,
  waited: null,
  shadowRejected: null,
  admittedTokens: null,
  rejectedTokens: null,
  waitP95Ms: null,
  peakUsed: null,
  capacity: null,
};

/** Sums cells by the step of a range. */
export class Series {
  private readonly tallies = new Map<number, t.Tally>();

  constructor(private readonly range: TimeRange) {}

  add(cell: Cell): void {
    cell.addTo(getOrAdd(this.tallies, this.range.stepAt(cell.second), t.newNotedTally));
  }

  revise(revised: (tally: t.Tally) => t.Tally): void {
    for (const [step, tally] of this.tallies) this.tallies.set(step, revised(tally));
  }

  /** A step with no cell is quiet if any of these lines covers it, and otherwise a gap. */
  points(blankLines: Sparkline[]): UsagePoint[] {
    const quiet = t.newTally();
    return Array.from({ length: this.range.steps }, (_, step) => {
      const at = toIso(this.range.startOf(step));
      const tally =
        this.tallies.get(step) ??
        (blankLines.some((line) => line[step] !== null) ? quiet : undefined);
      if (!tally) return { at, ...GAP };
      const hadCalls = t.callsOf(tally) > 0;
      return {
        at,
        ...callCountsOf(tally),
        admittedTokens: admittedTokensOf(tally),
        rejectedTokens: rejectedTokensOf(tally),
        waitP95Ms: waitPercentileOf(t.waitsOf(tally), 95),
        peakUsed: hadCalls ? peakUsedOf(tally) : null,
        capacity: hadCalls && tally[t.REPORTERS] ? tally[t.CAPACITY]! : null,
      };
    });
  }

  causes(): Usage['causes'] {
    const merged = new Map<string, Usage['causes'][number]>();
    for (const [step, tally] of [...this.tallies].sort(([a], [b]) => a - b)) {
      const [from, to] = [toIso(this.range.startOf(step)), toIso(this.range.startOf(step + 1))];
      for (const { calls, ...what } of causesOf(tally)) {
        const cause = getOrAdd(merged, JSON.stringify(what), () => ({
          ...what,
          calls: 0,
          from,
          to,
        }));
        cause.calls += calls;
        cause.to = to;
      }
    }
    return [...merged.values()].sort(mostCallsFirst).slice(0, MAX_CAUSES);
  }
}
