import { Injectable } from '@nestjs/common';
import { isRejection, isSameLimit, type LimitFields, type Usage } from '@spillway/contracts';
import { firstCallMsOf, lastCallMsOf } from '../storage/call-times';
import type { Cell } from '../storage/cell';
import * as t from '../storage/tally';
import { causesOf } from './causes';
import { TimeRanges } from './time-ranges';
import { selectionOf, UsageReader, type KeyId } from './usage-reader';

/** An instance's second may end this long after the one of UTC that it is stored under begins. */
const OVERHANG_SECONDS = 2;

/** Counts a key's calls since a change, wherever in a chart's step that came. */
@Injectable()
export class CallsSince {
  constructor(
    private readonly ranges: TimeRanges,
    private readonly reader: UsageReader,
  ) {}

  async count(id: KeyId, sinceMs: number, limitNow: LimitFields): Promise<Usage['since']> {
    const range = await this.ranges.between(sinceMs / 1000 - OVERHANG_SECONDS);
    const counts = { admitted: 0, rejected: 0 };
    const tally = t.newNotedTally();
    await this.reader.cells(selectionOf([id]), range.whole(), (cell) => {
      const { firstMs, lastMs } = callTimesOf(cell, cell.addTo(t.clearTally(tally)));
      if (lastMs < sinceMs) return;
      counts.admitted += tally[t.ADMITTED]!;
      counts.rejected += t.rejectedOf(tally);
      // Around the change, and until an instance has it, the limit that refused tells which came first.
      if (firstMs >= sinceMs + OVERHANG_SECONDS * 1000) return;
      for (const { limit, calls } of causesOf(tally).filter(isRejection)) {
        if (limit && !isSameLimit(limit, limitNow)) counts.rejected -= calls;
      }
    });
    return counts;
  }
}

/** Bounds on when a cell's calls came. */
function callTimesOf(cell: Cell, tally: t.Tally): { firstMs: number; lastMs: number } {
  const startMs = cell.second * 1000;
  // Calls that another limit refused are not among those that are timed.
  if (tally[t.LATENESS] && !tally[t.REJECTED_ELSEWHERE]) {
    return {
      firstMs: startMs + firstCallMsOf(tally[t.EARLINESS]!),
      lastMs: startMs + lastCallMsOf(tally[t.LATENESS]),
    };
  }
  return { firstMs: startMs, lastMs: (Math.max(cell.second, tally[t.LAST_SEEN]!) + 1) * 1000 - 1 };
}
