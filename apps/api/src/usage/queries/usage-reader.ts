import { Injectable } from '@nestjs/common';
import type { Folded, Sparkline } from '@spillway/contracts';
import { KeptKeys } from '../intake/kept-keys';
import { ByPolicy, getOrAdd } from '../maps';
import type { Cell, CellVisitor } from '../storage/cell';
import { History, type BlockRange, type ScanOptions } from '../storage/history';
import { KEYS, MINUTE, OTHER_KEY, roundDown, TOTALS } from '../storage/layout';
import type { Selection } from '../storage/pages.store';
import { newSummary, type Summary } from '../storage/summary';
import { newTally } from '../storage/tally';
import { foldedOf } from './figures';
import type { TimeRange } from './time-range';

/** A second's report is sent when it is over, so the latest seconds are not yet known to be quiet. */
const REPORT_LAG_SECONDS = 3;

export interface KeyId {
  policy: string;
  key: string;
}

/** The ways of reading stored usage that the queries share. */
@Injectable()
export class UsageReader {
  constructor(
    private readonly history: History,
    private readonly keptKeys: KeptKeys,
  ) {}

  cells(
    selection: Selection,
    cover: BlockRange,
    visit: CellVisitor,
    options?: ScanOptions,
  ): Promise<void> {
    return this.history.scan(selection, cover, visit, options);
  }

  /** Visits the totals of some policies. `together`, several may come under the name of one. */
  totals(
    policies: readonly string[],
    cover: BlockRange,
    visit: (cell: Cell, policy: string) => void,
    together = false,
  ): Promise<void> {
    return this.cells({ sheet: TOTALS, keys: policies, together }, cover, (cell, _, policy) =>
      visit(cell, policy),
    );
  }

  async summaries(selection: Selection, range: TimeRange): Promise<ByPolicy<Summary>> {
    const summaries = new ByPolicy(newSummary);
    await this.cells(selection, range.whole(), (cell, policy, key) =>
      summaries.at(policy, key).add(cell),
    );
    return summaries;
  }

  async keySummaries(ids: KeyId[], range: TimeRange): Promise<ByPolicy<Summary>> {
    return ids.length > 0 ? this.summaries(selectionOf(ids), range) : new ByPolicy(newSummary);
  }

  async folded(policies: string[], cover: BlockRange): Promise<Folded> {
    const other = newTally();
    const selection = { sheet: KEYS, policies, keys: [OTHER_KEY], limitedOnly: true } as const;
    let keyCap = Infinity;
    await this.cells(selection, cover, (cell, policy) => {
      cell.addTo(other);
      keyCap = Math.min(keyCap, this.keptKeys.capOf(policy));
    });
    return foldedOf(other, keyCap);
  }

  /**
   * For each policy, a line that is 0 in the steps known to be covered and `null` in the rest. A minute
   * is covered if the policy had a call or a connected instance in it.
   */
  async blankLines(
    policies: readonly string[],
    range: TimeRange,
    together = false,
  ): Promise<(policy: string) => Sparkline> {
    const lines = new Map<string, Sparkline>();
    const unknown = (): Sparkline => Array<null>(range.steps).fill(null);
    const last = range.live ? range.to - REPORT_LAG_SECONDS - 1 : range.to - 1;
    await this.totals(
      policies,
      range.byStepOrMinute(),
      ({ second }, policy) => {
        const start = roundDown(second, MINUTE);
        if (start > last || start + MINUTE <= range.from) return;
        getOrAdd(lines, policy, unknown).fill(
          0,
          range.stepAt(start),
          range.stepAt(Math.min(start + MINUTE - 1, last)) + 1,
        );
      },
      together,
    );
    return (policy) => lines.get(policy)?.slice() ?? unknown();
  }
}

export function selectionOf(ids: KeyId[]): Selection {
  return {
    sheet: KEYS,
    policies: [...new Set(ids.map(({ policy }) => policy))],
    keys: ids.map(({ key }) => key),
  };
}

export function addToLine(line: Sparkline, step: number, value: number): void {
  line[step] = (line[step] ?? 0) + value;
}
