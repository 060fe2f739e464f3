import type { Answer, AskBatch } from '@spillway/contracts';
import { batchesOf, type SharedRedis } from '../../../platform';
import { FAILED, type Account, type Bookkeeper, type Turn } from '../bookkeeper';
import type { ChangedKeys, LedgerStore, SendRecalls } from '../ledger-store';
import type { JournalItem } from '../memory/journal-line';
import { shardOf } from '../shard';
import type { Cell, Step } from './key-work';
import { defineScripts } from './scripts';
import { SwapLane } from './swap-lane';

/**
 * Hash tags, each one hexadecimal digit. A script keeps to one of them on every Redis, since a
 * hosted one may be sharded behind its single address, and says so only by refusing the script.
 */
const SHARDS = 16;
const SCAN_COUNT = 1000;

/** The ledger of several replicas. Redis expires an account once it is full. */
export class RedisLedger implements LedgerStore {
  private readonly lanes: SwapLane[];
  /** By shard. A name goes on with the policy, a colon and the key. */
  private readonly namePrefixes: string[];

  constructor(
    private readonly redis: SharedRedis,
    readonly bookkeeper: Bookkeeper,
    sendRecalls: SendRecalls,
  ) {
    const scripts = defineScripts(redis.client!);
    this.lanes = Array.from(
      { length: SHARDS },
      () => new SwapLane(scripts, bookkeeper, sendRecalls),
    );
    this.namePrefixes = Array.from({ length: SHARDS }, (_, shard) =>
      this.namePrefix(shard.toString(16)),
    );
  }

  get problem(): string | undefined {
    if (this.redis.client!.status !== 'ready') return 'Redis is out of reach';
    const error = this.lanes.find((lane) => lane.error)?.error;
    return error && `Redis failed when it was last asked: ${error.message}`;
  }

  answer(holder: string, { seq, asks }: AskBatch): Promise<Answer[]> {
    const { bookkeeper } = this;
    const answers = asks.map((ask) => {
      const run = (cell: Cell, turn: Turn): Answer => {
        const limits = bookkeeper.limits.ofPolicy(ask.policy);
        return limits ? bookkeeper.answer(cell, limits, ask, holder, seq, turn) : FAILED;
      };
      return this.submit(ask.policy, ask.key, { ask, run }).catch(() => FAILED);
    });
    return Promise.all(answers);
  }

  read<Result>(
    policy: string,
    key: string,
    look: (account: Account | undefined, nowUs: number) => Result,
  ): Promise<Result> {
    return this.submit(policy, key, {
      run: (cell, { nowUs }) => look(structuredClone(accountIn(cell)), nowUs),
    });
  }

  update(
    policy: string,
    key: string,
    change: (account: Account, turn: Turn) => void,
  ): Promise<void> {
    return this.submit(policy, key, {
      run: (cell, turn) => cell.entry && change(cell as Account, turn),
    });
  }

  erase(policy: string, key: string): Promise<void> {
    return this.submit(policy, key, { run: (cell) => void (cell.entry = undefined) });
  }

  async review(changes: ChangedKeys): Promise<void> {
    for await (const keys of this.keysOf(changes)) {
      const reviews = keys.map(([policy, key]) =>
        this.submit(policy, key, {
          run: (cell, turn) => {
            const account = accountIn(cell);
            if (account && !this.bookkeeper.review(account, policy, key, turn)) delete cell.entry;
          },
        }),
      );
      await Promise.all(reviews);
    }
  }

  /** Takes over the accounts of a single server. What Redis already has is newer, and stays. */
  async adopt(items: Iterable<JournalItem>): Promise<void> {
    for (const slice of batchesOf(items)) {
      const adoptions = slice.map(({ policy, key, account }) =>
        this.submit(policy, key, {
          run(cell) {
            if (cell.entry || !account) return;
            const { entry, stamp, untilUs } = account;
            Object.assign(cell, structuredClone({ entry, stamp, untilUs }));
          },
        }),
      );
      await Promise.all(adoptions);
    }
  }

  async close(): Promise<void> {
    await Promise.all(this.lanes.map((lane) => lane.close()));
  }

  /** As JSON, a key with a lone surrogate survives UTF-8. */
  private submit<Result>(policy: string, key: string, step: Step<Result>): Promise<Result> {
    const shard = shardOf(key, SHARDS);
    const name = `${this.namePrefixes[shard]}${policy}:${JSON.stringify(key)}`;
    return this.lanes[shard]!.submit(name, policy, key, step);
  }

  private namePrefix(tag: string): string {
    return `${this.redis.prefix}ledger:{${tag}}:`;
  }

  /** A scan walks all of Redis, so one serves every policy that needs it. */
  private async *keysOf(changes: ChangedKeys): AsyncGenerator<[policy: string, key: string][]> {
    const whole = new Set<string>();
    for (const [policy, keys] of changes) {
      if (keys) yield* batchesOf([...keys].map((key): [string, string] => [policy, key]));
      else whole.add(policy);
    }
    if (whole.size === 0) return;
    const prefix = this.namePrefix('?');
    const match = whole.size === 1 ? `${prefix}${[...whole][0]}:*` : `${prefix}*`;
    for (const node of this.redis.primaries()) {
      for await (const names of node.scanStream({ match, count: SCAN_COUNT })) {
        yield (names as string[]).flatMap((name): [string, string][] => {
          const colon = name.indexOf(':', prefix.length);
          const policy = name.slice(prefix.length, colon);
          return whole.has(policy) ? [[policy, JSON.parse(name.slice(colon + 1)) as string]] : [];
        });
      }
    }
  }
}

function accountIn(cell: Cell): Account | undefined {
  return cell.entry && (cell as Account);
}
