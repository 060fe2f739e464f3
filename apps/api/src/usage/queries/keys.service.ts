import { Injectable } from '@nestjs/common';
import {
  type Heatmap,
  type HeatmapQuery,
  type KeyPage,
  type KeyRow,
  type PolicyKeysQuery,
  type Sparkline,
} from '@spillway/contracts';
import { z } from 'zod';
import { pageOf, visitAll } from '../../platform';
import type { CatalogState } from '../../policies';
import { fromCursor, toCursor } from '../cursor';
import { ByPolicy } from '../maps';
import type { KeyScore } from '../storage/history-queries';
import * as t from '../storage/tally';
import type { Viewer } from '../visible-policies';
import { causesOf, shownTo } from './causes';
import { figuresOf } from './figures';
import { keysNamed, nameOfKey } from './key-names';
import { limitNowOf } from './limit-now';
import { keyMatcher } from './key-matcher';
import { EXHAUSTED, KeyRanking, SORTS, type Score } from './key-ranking';
import type { TimeRange } from './time-range';
import { TimeRanges } from './time-ranges';
import { addToLine, selectionOf, UsageReader, type KeyId } from './usage-reader';

const cursorSchema = z
  .tuple([z.number(), z.string(), z.string()])
  .transform(([score, policy, key]): KeyScore => ({ score, policy, key }));

const cursorAt = ({ score, policy, key }: KeyScore): string => toCursor([score, policy, key]);

type ListQuery = Omit<PolicyKeysQuery, 'sort'>;

/** Lists of keys. They are ranked by one number, and only those shown are then read in full. */
@Injectable()
export class UsageKeysService {
  constructor(
    private readonly ranges: TimeRanges,
    private readonly reader: UsageReader,
    private readonly ranking: KeyRanking,
  ) {}

  exhausted(viewer: Viewer, policies: string[], query: ListQuery): Promise<KeyPage> {
    return this.page(viewer, policies, EXHAUSTED, query);
  }

  ofPolicy(viewer: Viewer, policy: string, query: PolicyKeysQuery): Promise<KeyPage> {
    return this.page(viewer, [policy], SORTS[query.sort], query);
  }

  async heatmap(catalog: CatalogState, policies: string[], query: HeatmapQuery): Promise<Heatmap> {
    const range = await this.ranges.of(query, query.points);
    const { first, total } = await this.ranking.rank({
      policies,
      range,
      score: EXHAUSTED,
      count: query.limit,
    });
    const folded = await this.reader.folded(policies, range.whole());
    const lines = await this.exhaustedLines(first, range);
    const rows = first.map(({ policy, key }) => ({
      policy,
      key,
      name: nameOfKey(catalog, { policy, key }),
      cells: lines.at(policy, key),
    }));
    const max = Math.max(0, ...rows.map(({ cells }) => Math.max(...cells.map(Number))));
    return { ...range.stepped, rows, max, total, folded };
  }

  private async page(
    { catalog, actor }: Viewer,
    policies: string[],
    score: Score,
    query: ListQuery,
  ): Promise<KeyPage> {
    const after = query.cursor ? fromCursor(cursorSchema, query.cursor) : undefined;
    const matcher = query.search
      ? keyMatcher(
          query.search,
          catalog,
          policies,
          await keysNamed(query.search, catalog, policies),
        )
      : undefined;
    const range = await this.ranges.of(query, query.points);
    const count = query.limit + 1;
    const { first, total } = await this.ranking.rank({
      policies,
      range,
      score,
      count,
      after,
      matcher,
    });
    const folded = await this.reader.folded(policies, range.whole());
    const { items: shown, nextCursor } = pageOf(first, query.limit, cursorAt);
    const summaries = await this.reader.keySummaries(shown, range);
    const lines = await this.exhaustedLines(shown, range);
    const items: KeyRow[] = [];
    await visitAll(shown, ({ policy, key }) => {
      const { tally, label } = summaries.at(policy, key);
      const plan = label || undefined;
      items.push({
        policy,
        key,
        name: nameOfKey(catalog, { policy, key }),
        plan,
        ...figuresOf(tally),
        limit: limitNowOf(catalog.require(policy), key, plan),
        cause: shownTo(actor, causesOf(tally))[0],
        sparkline: lines.at(policy, key),
      });
    });
    return { ...range.stepped, items, nextCursor, total, folded };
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
