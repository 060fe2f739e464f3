import type { Answer, AskBatch } from '@spillway/contracts';
import { batchesOf, type SharedRedis } from '../../../platform';
import type { EntryUpdater } from '../entry-updater';
import type {
  EntryChange,
  ChangedKeys,
  FastStore,
  EntryReader,
  Announce,
  EntryVisitor,
} from '../ledger-store';
import {
  overwrite,
  present,
  supersedes,
  type KeyedEntry,
  type StampedEntry,
} from '../stamped-entry';
import { ABSENT, type Step } from '../swap/key-work';
import { SwapBatcher } from '../swap/swap-batcher';
import { BatchAnswers, PendingAsk, type AskServices } from './batch-answers';
import { ByteTally } from './byte-tally';
import { EntryNames, SHARDS, shardOf } from './entry-names';
import { RedisEntries } from './redis-entries';
import { defineScripts } from './scripts';

const TALLY_INTERVAL_MS = 250;
/** Redis works on one round while this process works on the other. */
const LANES_TO_ONE_ADDRESS = 2;

export interface RedisLedgerParts extends AskServices {
  readonly redis: SharedRedis;
  readonly announce: Announce;
}

/** The ledger of several replicas. */
export class RedisLedger implements FastStore {
  readonly updater: EntryUpdater;
  private readonly names: EntryNames;
  private readonly tally: ByteTally;
  private readonly stored: RedisEntries;
  /** On a Cluster, one for each hash tag, so that a node that is down holds up no other. */
  private readonly lanes: SwapBatcher[];
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly parts: RedisLedgerParts) {
    const { updater, budget, redis, announce } = parts;
    const { isCluster } = redis.client!;
    const scripts = defineScripts(redis.client!);
    this.updater = updater;
    this.names = new EntryNames(redis, redis.prefix);
    this.tally = new ByteTally(scripts, `${redis.prefix}ledger-bytes`, budget);
    this.stored = new RedisEntries(scripts, this.tally, isCluster);
    this.lanes = Array.from(
      { length: isCluster ? SHARDS : LANES_TO_ONE_ADDRESS },
      () => new SwapBatcher(this.stored, updater, announce),
    );
  }

  async open(): Promise<void> {
    await this.tally.share();
    // A failure shows in `problem`, through the lanes.
    this.timer = setInterval(() => void this.tally.share().catch(() => {}), TALLY_INTERVAL_MS);
  }

  get problem(): string | undefined {
    if (this.parts.redis.client!.status !== 'ready') return 'Redis is out of reach';
    const error = this.lanes.find((lane) => lane.error)?.error;
    return error && `Redis failed when it was last asked: ${error.message}`;
  }

  nowUs(): number {
    return this.stored.nowUs();
  }

  answer(holder: string, batch: AskBatch): Promise<Answer[]> {
    return new Promise((resolve) => {
      const answers = new BatchAnswers(this.parts, holder, batch, resolve);
      batch.asks.forEach((ask, index) => {
        const shard = shardOf(ask.key);
        const address = this.names.addressOf(ask.policy, ask.key, shard);
        this.laneOf(shard).enqueue(address, new PendingAsk(answers, ask, index));
      });
    });
  }

  read<Result>(policy: string, key: string, look: EntryReader<Result>): Promise<Result> {
    return this.submit(policy, key, {
      run: (maybe, { nowUs }) => look(structuredClone(present(maybe)), nowUs),
    });
  }

  update(policy: string, key: string, change: EntryChange): Promise<void> {
    return this.submit(policy, key, {
      run: (maybe, pass) => maybe.entry && change(maybe as StampedEntry, pass),
    });
  }

  keep({ policy, key, stamped }: KeyedEntry): Promise<void> {
    return this.submit(policy, key, {
      run: (maybe) => {
        const limits = this.updater.limits.ofPolicy(policy);
        const kept = present(maybe);
        if (kept ? supersedes(stamped, kept) : limits && this.parts.budget.admits(limits, key)) {
          overwrite(maybe, structuredClone(stamped));
        }
      },
    });
  }

  entries(policy: string): AsyncGenerator<KeyedEntry[]> {
    return this.entriesUnder(this.parts.redis.prefix, new Set([policy]));
  }

  /** Those of any installation that shares this Redis. */
  async *entriesUnder(prefix: string, policies: Set<string>): AsyncGenerator<KeyedEntry[]> {
    for await (const addresses of new EntryNames(this.parts.redis, prefix).scan(policies)) {
      if (addresses.length === 0) continue;
      const { stored } = await this.stored.read(addresses);
      yield addresses.flatMap(({ policy, key }, index) =>
        stored[index] === ABSENT
          ? []
          : { policy, key, stamped: JSON.parse(stored[index]!.json) as StampedEntry },
      );
    }
  }

  async *visitAll<Result>(
    policies: ReadonlySet<string>,
    visit: EntryVisitor<Result>,
  ): AsyncGenerator<Result[]> {
    for await (const addresses of this.names.scan(policies)) {
      const visits = addresses.map(({ policy, key }) =>
        this.submit(policy, key, {
          run: (maybe, pass) => maybe.entry && visit(maybe as StampedEntry, policy, key, pass),
        }),
      );
      yield (await Promise.all(visits)).filter((result) => result !== undefined);
    }
  }

  async erase(policy: string, keys: string[]): Promise<void> {
    const step: Step = { run: (maybe) => (maybe.entry = undefined) };
    for (const batch of batchesOf(keys)) {
      await Promise.all(batch.map((key) => this.submit(policy, key, step)));
    }
  }

  async review(changes: ChangedKeys): Promise<void> {
    const review = (policy: string, key: string): Promise<void> =>
      this.submit(policy, key, {
        run: (maybe, pass) => {
          const stamped = present(maybe);
          if (stamped && !this.updater.review(stamped, policy, key, pass)) delete maybe.entry;
        },
      });
    const whole = new Set<string>();
    for (const [policy, keys] of changes) {
      if (!keys) whole.add(policy);
      for (const batch of batchesOf(keys ?? [])) {
        await Promise.all(batch.map((key) => review(policy, key)));
      }
    }
    for await (const addresses of this.names.scan(whole)) {
      await Promise.all(addresses.map(({ policy, key }) => review(policy, key)));
    }
  }

  async close(): Promise<void> {
    clearInterval(this.timer);
    await Promise.all(this.lanes.map((lane) => lane.close()));
    await this.tally.share().catch(() => {});
  }

  private submit<Result>(policy: string, key: string, step: Step<Result>): Promise<Result> {
    const shard = shardOf(key);
    return this.laneOf(shard).submit(this.names.addressOf(policy, key, shard), step);
  }

  private laneOf(shard: number): SwapBatcher {
    return this.lanes[shard % this.lanes.length]!;
  }
}
