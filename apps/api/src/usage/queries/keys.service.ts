import { Injectable } from '@nestjs/common';
import {
  type Folded,
  type Heatmap,
  type HeatmapQuery,
  type KeyPage,
  type KeyRow,
  type KeySort,
  type PolicyKeysQuery,
  type Sparkline,
} from '@spillway/contracts';
import { z } from 'zod';
import { pageOf, Problem, visitAll } from '../../platform';
import { compareText, firstInOrder } from '../best';
import { ByPolicy } from '../maps';
import * as t from '../storage/tally';
import type { Viewer } from '../visible-policies';
import { causesOf, shownTo } from './causes';
import { figuresOf } from './figures';
import { limitNowOf } from './limit-now';
import { keyMatcher } from './key-matcher';
import type { TimeRange } from './time-range';
import { TimeRanges } from './time-ranges';
import { addToLine, selectionOf, UsageReader, type KeyId, type Score } from './usage-reader';

export const EXHAUSTED: Score = { of: t.exhaustedOf, limitedOnly: true };

type Ranked = KeyId & { value: { score: number } };

/** A key that scores 0 is not listed, so the least that a cell scores is too little to change the order. */
const listingAll = (of: (cell: t.Tally) => number, peak?: boolean): Score => ({
  of: (cell) => of(cell) || 1e-9,
  peak,
});

const SORTS: Record<KeySort, Score> = {
  calls: listingAll(t.callsOf),
  limited: listingAll(t.limitedOf),
  exhausted: listingAll(t.exhaustedOf),
  rejected: listingAll(t.rejectedOf),
  waited: listingAll((cell) => cell[t.WAITED]!),
  peakUsed: listingAll((cell) => cell[t.PEAK_USED]!, true),
  key: listingAll(() => 0, true),
};

function byRank(a: Ranked, b: Ranked): number {
  return (
    Math.round(b.value.score) - Math.round(a.value.score) ||
    compareText(a.key, b.key) ||
    compareText(a.policy, b.policy)
  );
}

const cursorSchema = z.tuple([z.number(), z.string(), z.string()]);

function toCursor({ value, policy, key }: Ranked): string {
  return Buffer.from(JSON.stringify([value.score, policy, key])).toString('base64url');
}

function fromCursor(cursor: string): Ranked {
  try {
    const [score, policy, key] = cursorSchema.parse(
      JSON.parse(Buffer.from(cursor, 'base64url').toString()),
    );
    return { policy, key, value: { score } };
  } catch {
    throw Problem.invalidField('cursor', 'must be the "nextCursor" of an earlier page');
  }
}

type ListQuery = Omit<PolicyKeysQuery, 'sort'>;

/** Lists of keys. They are ranked by one number, and only those shown are then read in full. */
@Injectable()
export class KeysService {
  constructor(
    private readonly ranges: TimeRanges,
    private readonly reader: UsageReader,
  ) {}

  exhausted(viewer: Viewer, policies: string[], query: ListQuery): Promise<KeyPage> {
    return this.page(viewer, policies, EXHAUSTED, query);
  }

  ofPolicy(viewer: Viewer, policy: string, query: PolicyKeysQuery): Promise<KeyPage> {
    return this.page(viewer, [policy], SORTS[query.sort], query);
  }

  async heatmap(policies: string[], query: HeatmapQuery): Promise<Heatmap> {
    const range = await this.ranges.of(query, query.points);
    const { first, total, folded } = await this.rank(policies, range, EXHAUSTED, query.limit);
    const lines = await this.exhaustedLines(first, range);
    const rows = first.map(({ policy, key }) => ({ policy, key, cells: lines.at(policy, key) }));
    const max = Math.max(0, ...rows.map(({ cells }) => Math.max(...cells.map(Number))));
    return { ...range.stepped, rows, max, total, folded };
  }

  private async page(
    { catalog, actor }: Viewer,
    policies: string[],
    score: Score,
    query: ListQuery,
  ): Promise<KeyPage> {
    const after = query.cursor ? fromCursor(query.cursor) : undefined;
    const matches = query.search ? keyMatcher(query.search, catalog, policies).matches : undefined;
    const range = await this.ranges.of(query, query.points);
    const { first, total, folded } = await this.rank(policies, range, score, query.limit + 1, {
      after,
      matches,
    });
    const { items: shown, nextCursor } = pageOf(first, query.limit, toCursor);
    const summaries = await this.reader.keySummaries(shown, range);
    const lines = await this.exhaustedLines(shown, range);
    const items: KeyRow[] = [];
    await visitAll(shown, ({ policy, key }) => {
      const { tally, label } = summaries.at(policy, key);
      const plan = label || undefined;
      items.push({
        policy,
        key,
        plan,
        ...figuresOf(tally),
        limit: limitNowOf(catalog.require(policy), key, plan),
        cause: shownTo(actor, causesOf(tally))[0],
        sparkline: lines.at(policy, key),
      });
    });
    return { ...range.stepped, items, nextCursor, total, folded };
  }

  private async rank(
    policies: string[],
    range: TimeRange,
    score: Score,
    count: number,
    { after, matches }: { after?: Ranked; matches?: (key: string, policy: string) => boolean } = {},
  ): Promise<{ first: Ranked[]; total: number; folded: Folded }> {
    const { scores, folded } = await this.reader.scores(
      { policies },
      range.whole(),
      score,
      matches,
    );
    const first = await firstInOrder<Ranked>(scores, count, byRank, after);
    return { first, total: scores.size, folded };
  }

  private async exhaustedLines(ids: KeyId[], range: TimeRange): Promise<ByPolicy<Sparkline>> {
    const selection = { ...selectionOf(ids), limitedOnly: true };
    if (ids.length === 0) return new ByPolicy((): Sparkline => []);
    const lines = new ByPolicy(await this.reader.blankLines(selection.policies!, range));
    const tally = t.newTally();
    await this.reader.cells(selection, range.byStep(), (cell, policy, key) =>
      addToLine(
        lines.at(policy, key),
        range.stepAt(cell.second),
        t.exhaustedOf(cell.addTo(t.clearTally(tally))),
      ),
    );
    return lines;
  }
}
