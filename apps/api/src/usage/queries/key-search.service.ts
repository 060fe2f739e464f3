import { Injectable } from '@nestjs/common';
import type { KeyMatch, KeyMatches, KeySearch } from '@spillway/contracts';
import { searchOverrides, type CatalogState } from '../../policies';
import { compareText, firstInOrder } from '../best';
import { ByPolicy } from '../maps';
import { DAY, KEYS, nowSecond, OTHER_KEY, roundDown } from '../storage/layout';
import { callsOf, clearTally, exhaustedOf, newTally } from '../storage/tally';
import { keyMatcher } from './key-matcher';
import { TimeRange } from './time-range';
import { UsageReader } from './usage-reader';

type Found = Pick<KeyMatch, 'calls' | 'exhausted'> & { closeness: number };

@Injectable()
export class KeySearchService {
  constructor(private readonly reader: UsageReader) {}

  async search(
    catalog: CatalogState,
    policies: string[],
    { q, limit }: KeySearch,
  ): Promise<KeyMatches> {
    const matcher = keyMatcher(q, catalog, policies);
    const found = new ByPolicy((policy, key): Found => ({
      calls: 0,
      exhausted: 0,
      closeness: matcher.closeness(key, policy),
    }));
    const now = nowSecond();
    const twoDays = new TimeRange(
      { from: roundDown(now, DAY) - DAY, to: now + 1, live: true },
      DAY,
    );
    const tally = newTally();
    await this.reader.cells({ sheet: KEYS, policies }, twoDays.whole(), (cell, policy, key) => {
      if (key === OTHER_KEY || !matcher.matches(key, policy)) return;
      const match = found.at(policy, key);
      match.calls += callsOf(cell.addTo(clearTally(tally)));
      match.exhausted += exhaustedOf(tally);
    });

    for (const policy of policies) {
      const state = catalog.require(policy);
      const whole = catalog.storedKey(policy, q);
      if (state.overrides.ofKey(whole).length > 0) found.at(policy, whole);
      // Overrides have no calls to rank them by, so the first few are enough.
      let room = limit;
      for await (const batch of searchOverrides(
        state,
        { contains: q, match: 'exact' },
        { batchSize: limit },
      )) {
        for (const { key } of batch)
          if (matcher.matches(key, policy) && room-- > 0) found.at(policy, key);
        if (room <= 0) break;
      }
    }

    const first = await firstInOrder(
      found,
      limit,
      (a, b) =>
        b.value.closeness - a.value.closeness ||
        b.value.calls - a.value.calls ||
        compareText(a.key, b.key) ||
        compareText(a.policy, b.policy),
    );
    const items = first.map(({ policy, key, value: { calls, exhausted } }) => ({
      policy,
      key,
      calls,
      exhausted,
      overridden: catalog.require(policy).overrides.ofKey(key).length > 0,
    }));
    const part = q.toLowerCase();
    const named = policies.filter((name) => {
      const { keyedBy, protects } = catalog.require(name).policy;
      return [name, keyedBy, protects].some((text) => text?.toLowerCase().includes(part));
    });
    return { items, nextCursor: null, policies: named.sort().slice(0, limit) };
  }
}
