import type { SlotEntry, SlotResult } from '@spillway/lease/slots';
import { randomBytes } from 'node:crypto';
import type { SharedRedis } from '../../platform';
import { ByteBudget } from '../ledger/byte-budget';
import { ByteTally, goneBySecondOf } from '../ledger/redis/byte-tally';
import { REVISION_LENGTH, defineScripts, type LedgerScripts } from '../ledger/redis/scripts';
import { MAX_KEYS, tooManyKeys, type SlotChange, type SlotStore } from './slot-store';

const MAX_ATTEMPTS = 20;

interface StoredEntry extends SlotEntry {
  /** The second under which the key is counted. */
  goneBySecond: number;
}

/** By compare-and-set, on Redis's clock. */
export class RedisSlots implements SlotStore {
  /** Counts keys as the ledger counts bytes, so one policy may have half of the whole. */
  readonly keyCounts: ByteTally;
  private readonly budget: ByteBudget;
  private readonly scripts: LedgerScripts;

  constructor(
    private readonly redis: Pick<SharedRedis, 'client' | 'prefix'>,
    maxKeys = MAX_KEYS,
  ) {
    this.scripts = defineScripts(redis.client!);
    this.budget = new ByteBudget(() => 2 * maxKeys);
    this.keyCounts = new ByteTally(this.scripts, `${redis.prefix}slot-keys`, this.budget);
  }

  async update(policy: string, key: string, change: SlotChange): Promise<SlotResult> {
    const names = [`${this.redis.prefix}slots:${policy}:${JSON.stringify(key)}`];
    for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
      const [nowUs, [stored]] = await this.scripts.ledgerRead(1, names);
      const entry = stored ? (JSON.parse(stored.slice(REVISION_LENGTH)) as StoredEntry) : undefined;
      if (!entry && !this.budget.hasRoom(policy)) throw tooManyKeys(policy);
      const result = change(entry, nowUs);
      const goneBySecond = result.entry && goneBySecondOf(result.expiresAtUs, nowUs);
      const revision = randomBytes(REVISION_LENGTH / 2).toString('hex');
      const value = result.entry
        ? revision + JSON.stringify({ ...result.entry, goneBySecond })
        : '';
      const lifetimeMs = Math.ceil((result.expiresAtUs - nowUs) / 1000) + 1;
      const write = [nowUs, stored?.slice(0, REVISION_LENGTH) ?? '', value, lifetimeMs];
      if ((await this.scripts.ledgerSwap(1, names, write)).length > 0) continue;
      if (entry) this.keyCounts.add(policy, entry.goneBySecond, -1);
      if (goneBySecond) this.keyCounts.add(policy, goneBySecond, 1);
      return result;
    }
    throw new Error('Other replicas kept changing the key first');
  }
}
