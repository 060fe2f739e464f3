import { Injectable } from '@nestjs/common';
import type { KeyMatches, KeySearch } from '@spillway/contracts';
import { searchOverrides, type CatalogState } from '../../policies';
import { compareText } from '../compare-text';
import { ByPolicy } from '../maps';
import { DAY, nowSecond, roundDown } from '../storage/layout';
import { callsOf, exhaustedOf } from '../storage/tally';
import { keyMatcher } from './key-matcher';
import { keysNamed, nameOfKey } from './key-names';
import { KeyRanking, SORTS } from './key-ranking';
import { TimeRange } from './time-range';
import { UsageReader, type KeyId } from './usage-reader';

@Injectable()
export class KeySearchService {
  constructor(
    private readonly ranking: KeyRanking,
    private readonly reader: UsageReader,
  ) {}

  async search(
    catalog: CatalogState,
    policies: string[],
    { q, limit }: KeySearch,
  ): Promise<KeyMatches> {
    const now = nowSecond();
    const range = new TimeRange({ from: roundDown(now, DAY) - DAY, to: now + 1, live: true }, DAY);
    const part = q.toLowerCase();
    const closenessOf = ({ policy, key }: KeyId): number =>
      key === catalog.storedKey(policy, q) || key.toLowerCase() === part
        ? 2
        : Number(key.toLowerCase().startsWith(part));

    const byName = await keysNamed(q, catalog, policies);
    const found = new ByPolicy((policy, key): KeyId => ({ policy, key }));
    // A closer match that is less busy is found by a narrower search, if the wider one was cut short.
    for (const where of ['anywhere', 'start', 'whole'] as const) {
      const matcher = keyMatcher(q, catalog, policies, where === 'anywhere' ? byName : [], where);
      const query = { policies, range, score: SORTS.calls, count: limit, matcher };
      const { first, total } = await this.ranking.rank(query);
      for (const { policy, key } of first) found.at(policy, key);
      if (total <= limit) break;
    }
    for (const { policy, key } of await overridden(catalog, policies, q, limit))
      found.at(policy, key);

    const ids = [...found]
      .map(({ value }) => value)
      .sort((a, b) => closenessOf(b) - closenessOf(a));
    // Those that only an override names come last among their equals, and cannot all be read.
    const likely = ids.slice(0, 4 * limit);
    const summaries = await this.reader.keySummaries(likely, range);
    const items = likely
      .map(({ policy, key }) => ({
        policy,
        key,
        name: nameOfKey(catalog, { policy, key }),
        calls: callsOf(summaries.at(policy, key).tally),
        exhausted: exhaustedOf(summaries.at(policy, key).tally),
        overridden: catalog.require(policy).overrides.ofKey(key).length > 0,
      }))
      .sort(
        (a, b) =>
          closenessOf(b) - closenessOf(a) ||
          b.calls - a.calls ||
          compareText(a.key, b.key) ||
          compareText(a.policy, b.policy),
      );
    const named = policies.filter((name) => {
      const { keyedBy, protects } = catalog.require(name).policy;
      return [name, keyedBy, protects].some((text) => text?.toLowerCase().includes(part));
    });
    return {
      items: items.slice(0, limit),
      nextCursor: null,
      policies: named.sort().slice(0, limit),
    };
  }
}

/** Overrides have no calls to rank them by, so the first few of each policy are enough. */
async function overridden(
  catalog: CatalogState,
  policies: string[],
  text: string,
  limit: number,
): Promise<KeyId[]> {
  const { matches } = keyMatcher(text, catalog, policies);
  const ids: KeyId[] = [];
  for (const policy of policies) {
    const state = catalog.require(policy);
    const whole = catalog.storedKey(policy, text);
    if (state.overrides.ofKey(whole).length > 0) ids.push({ policy, key: whole });
    let room = limit;
    const search = { contains: text, match: 'exact' } as const;
    for await (const batch of searchOverrides(state, search, { batchSize: limit })) {
      for (const { key } of batch)
        if (matches(key, policy) && room-- > 0) ids.push({ policy, key });
      if (room <= 0) break;
    }
  }
  return ids;
}
