import { Injectable } from '@nestjs/common';
import type { KeySort } from '@spillway/contracts';
import { Database, visitAll } from '../../platform';
import { compareText } from '../compare-text';
import { firstInOrder } from '../first-in-order';
import { ByPolicy } from '../maps';
import { History } from '../storage/history';
import { compareStored, rankKeys, spansWithRows, type KeyScore } from '../storage/history-queries';
import { KEYS, OTHER_KEY } from '../storage/layout';
import * as t from '../storage/tally';
import type { KeyMatcher } from './key-matcher';
import type { TimeRange } from './time-range';

/** A key's one number, for ranking keys without keeping all their figures. */
export interface Score {
  /** Of a packed cell, and of a row of the history table. */
  of(cell: t.Tally): number;
  sql: string;
  /** Whether the largest counts. Otherwise they add up. */
  peak?: boolean;
  /** Keys that score 0 are left out. Those that were never limited then need not be read. */
  limitedOnly?: boolean;
}

export const SORTS: Record<KeySort, Score> = {
  calls: { of: t.callsOf, sql: 'admitted + rejected' },
  limited: {
    of: t.limitedOf,
    sql: 'rejected + coalesce(waited, 0) + coalesce(shadow_rejected, 0)',
  },
  exhausted: { of: t.exhaustedOf, sql: 'exhausted' },
  rejected: { of: t.rejectedOf, sql: 'rejected' },
  waited: { of: (cell) => cell[t.WAITED]!, sql: 'coalesce(waited, 0)' },
  peakUsed: {
    of: (cell) => cell[t.PEAK_USED]!,
    sql: `round(peak_used::float8 * ${t.FULLY_USED})`,
    peak: true,
  },
  key: { of: () => 0, sql: '0' },
};

export const EXHAUSTED: Score = { ...SORTS.exhausted, limitedOnly: true };

export interface Ranking {
  policies: string[];
  range: TimeRange;
  score: Score;
  count: number;
  after?: KeyScore;
  matcher?: KeyMatcher;
}

const byRank =
  (compareKeys: typeof compareText) =>
  (a: KeyScore, b: KeyScore): number =>
    b.score - a.score || compareKeys(a.key, b.key) || compareText(a.policy, b.policy);

/** Finds the keys that score highest. Where a range reaches into the history table, the database does. */
@Injectable()
export class KeyRanking {
  constructor(
    private readonly database: Database,
    private readonly history: History,
  ) {}

  async rank(ranking: Ranking): Promise<{ first: KeyScore[]; total: number }> {
    const { policies, range, score, count, after, matcher } = ranking;
    const cover = range.whole();
    const scores = new ByPolicy((policy, key): KeyScore => ({ policy, key, score: 0 }));
    const tally = t.newTally();
    await this.history.scan(
      { sheet: KEYS, policies, limitedOnly: score.limitedOnly },
      cover,
      (cell, policy, key) => {
        if (key === OTHER_KEY || (matcher && !matcher.matches(key, policy))) return;
        const more = score.of(cell.addTo(t.clearTally(tally)));
        if (more === 0 && score.limitedOnly) return;
        const scored = scores.at(policy, key);
        scored.score = score.peak ? Math.max(scored.score, more) : scored.score + more;
      },
      { packedOnly: true },
    );
    const recent: KeyScore[] = [];
    await visitAll(scores, ({ value }) => recent.push(value));

    const spans = spansWithRows(cover.spans);
    if (spans.length === 0)
      return {
        first: await firstInOrder(recent, count, byRank(compareText), after),
        total: recent.length,
      };
    const query = { policies, spans, score, recent, filter: matcher, after, count };
    const { leaders, total } = await rankKeys(this.database, query);
    return { first: await firstInOrder(leaders, count, byRank(compareStored)), total };
  }
}
