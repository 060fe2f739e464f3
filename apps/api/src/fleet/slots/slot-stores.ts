import type { SlotEntry, SlotResult } from '@spillway/lease/slots';
import { randomBytes } from 'node:crypto';
import type { SharedRedis } from '../../platform';
import { REVISION_LENGTH, defineScripts, type LedgerScripts } from '../ledger/redis/scripts';

/** Keys with a slot or a line, for each policy. Past this, a new key is as in an outage. */
const MOST_KEYS = 100_000;
const MOST_ATTEMPTS = 20;

/** It may run more than once. */
export type SlotChange = (entry: SlotEntry | undefined, nowUs: number) => SlotResult;

export interface SlotStore {
  /** One update of a key at a time. */
  update(policy: string, key: string, change: SlotChange): Promise<SlotResult>;
  /** Drops what has lapsed, unless the store does that itself. */
  sweep?(): void;
}

export class MemorySlots implements SlotStore {
  private readonly byPolicy = new Map<string, Map<string, Omit<SlotResult, 'answers'>>>();

  constructor(private readonly clock: { nowUs(): number }) {}

  async update(policy: string, key: string, change: SlotChange): Promise<SlotResult> {
    let keys = this.byPolicy.get(policy);
    if (!keys) this.byPolicy.set(policy, (keys = new Map()));
    const stored = keys.get(key);
    if (!stored && keys.size >= MOST_KEYS) {
      throw new Error(`"${policy}" has calls running on ${MOST_KEYS} keys`);
    }
    const result = change(stored?.entry, this.clock.nowUs());
    if (result.entry) keys.set(key, { entry: result.entry, expiresAtUs: result.expiresAtUs });
    else keys.delete(key);
    return result;
  }

  sweep(): void {
    const nowUs = this.clock.nowUs();
    for (const [policy, keys] of this.byPolicy) {
      for (const [key, { expiresAtUs }] of keys) if (expiresAtUs <= nowUs) keys.delete(key);
      if (keys.size === 0) this.byPolicy.delete(policy);
    }
  }
}

/** By compare-and-set, on Redis's clock. */
export class RedisSlots implements SlotStore {
  private readonly scripts: LedgerScripts;

  constructor(private readonly redis: SharedRedis) {
    this.scripts = defineScripts(redis.client!);
  }

  async update(policy: string, key: string, change: SlotChange): Promise<SlotResult> {
    const names = [`${this.redis.prefix}slots:${policy}:${JSON.stringify(key)}`];
    for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
      const [nowUs, [stored]] = await this.scripts.ledgerRead(1, names);
      const entry = stored ? (JSON.parse(stored.slice(REVISION_LENGTH)) as SlotEntry) : undefined;
      const result = change(entry, nowUs);
      const revision = randomBytes(REVISION_LENGTH / 2).toString('hex');
      const value = result.entry ? revision + JSON.stringify(result.entry) : '';
      const lifetimeMs = Math.ceil((result.expiresAtUs - nowUs) / 1000) + 1;
      const write = [nowUs, stored?.slice(0, REVISION_LENGTH) ?? '', value, lifetimeMs];
      if ((await this.scripts.ledgerSwap(1, names, write)).length === 0) return result;
    }
    throw new Error('Other replicas kept changing the key first');
  }
}
