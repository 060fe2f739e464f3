import { Injectable } from '@nestjs/common';
import type { SlotAnswer, SlotAsk } from '@spillway/contracts';
import { applySlotAsks, type HolderAsk, type SlotResult } from '@spillway/lease/slots';
import { Broadcast, Database, Jobs, Lifecycle, Logger, SharedRedis, Topic } from '../../platform';
import { PolicyCatalog } from '../../policies';
import { Ledger } from '../ledger/ledger';
import { MemorySlots } from './memory-slots';
import { RedisSlots } from './redis-slots';
import { SavedSlots } from './saved-slots';
import type { SlotStore } from './slot-store';

/** Slots that have come to those in line, who may be on any replica. One that is missed asks again. */
const GRANTS = new Topic<SlotResult['answers']>('slot-grants');

const SWEEP_MS = 5000;
/** A crash forgets the slots that /check gave, and keeps those it freed, within this time before it. */
const SAVE_MS = 200;
const PRUNE_MS = 60_000;
const COUNT_KEYS_MS = 1000;
const FAILURE_LOG_MS = 60_000;

interface Round {
  readonly asks: HolderAsk[];
  /** Says whether the asks were stored. */
  readonly done: Promise<boolean>;
}

/** Counts the calls that run under each fleet-wide `maxConcurrent`. */
@Injectable()
export class SlotLedger {
  private readonly store: SlotStore;
  /** The holders on this replica. */
  private readonly holders = new Map<string, (answers: SlotAnswer[]) => void>();
  /** By policy and key: the round that is still taking asks, and the last that was begun. */
  private readonly open = new Map<string, Round>();
  private readonly last = new Map<string, Promise<boolean>>();
  private failureLoggedAtMs = -Infinity;

  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly ledger: Ledger,
    private readonly broadcast: Broadcast,
    private readonly logger: Logger,
    redis: SharedRedis,
    database: Database,
    jobs: Jobs,
    lifecycle: Lifecycle,
  ) {
    if (redis.client) {
      const store = (this.store = new RedisSlots(redis));
      // A failure of Redis shows when a slot is asked for.
      jobs.every('slots', COUNT_KEYS_MS, () => store.keyCounts.share().catch(() => {}));
    } else {
      const saved = new SavedSlots(database, ledger.clock);
      const store = (this.store = new MemorySlots(ledger.clock, saved));
      jobs.every('slots', SWEEP_MS, () => store.dropExpired());
      jobs.every('save-slots', SAVE_MS, () => saved.save());
      jobs.every('prune-slots', PRUNE_MS, () => saved.deleteExpired());
      lifecycle.onShutdown('flush', () => saved.save());
    }
    broadcast.subscribe(GRANTS, (grants) => this.deliver(grants));
  }

  /** Returns the function that stops listening. */
  listen(holder: string, receive: (answers: SlotAnswer[]) => void): () => void {
    this.holders.set(holder, receive);
    return () => this.holders.get(holder) === receive && this.holders.delete(holder);
  }

  /** The answers go to the holder's listener. Resolves with whether all were stored. */
  async submit(holder: string, asks: readonly SlotAsk[]): Promise<boolean> {
    const rounds = new Set<Promise<boolean>>();
    for (const ask of asks) {
      const round = this.roundFor(ask.policy, ask.key);
      round.asks.push({ ...ask, holder });
      rounds.add(round.done);
    }
    return (await Promise.all(rounds)).every(Boolean);
  }

  /** A key has one round at a time, which takes all that waits, so a busy key costs few writes. */
  private roundFor(policy: string, key: string): Round {
    const name = `${policy} ${key}`;
    let round = this.open.get(name);
    if (round) return round;
    const asks: HolderAsk[] = [];
    const done = (this.last.get(name) ?? Promise.resolve()).then(async () => {
      this.open.delete(name);
      const isStored = await this.play(policy, key, asks);
      if (this.last.get(name) === done) this.last.delete(name);
      return isStored;
    });
    this.last.set(name, done);
    this.open.set(name, (round = { asks, done }));
    return round;
  }

  private async play(policy: string, key: string, asks: HolderAsk[]): Promise<boolean> {
    try {
      this.ledger.requireStore();
      const limit = this.catalog.state.require(policy).policy.maxConcurrent ?? Infinity;
      const { answers } = await this.store.update(policy, key, (entry, nowUs) =>
        applySlotAsks(entry, asks, limit, nowUs),
      );
      const elsewhere = answers.filter(([holder]) => !this.holders.has(holder));
      this.deliver(answers);
      if (elsewhere.length > 0) this.broadcast.publish(GRANTS, elsewhere);
      return true;
    } catch (err) {
      this.logFailure(err, policy);
      const requests = asks.filter(({ op }) => op === 'take' || op === 'wait');
      this.deliver(requests.map(({ holder, id }) => [holder, [id, 'failed']]));
      return false;
    }
  }

  private deliver(answers: SlotResult['answers']): void {
    const byHolder = new Map<string, SlotAnswer[]>();
    for (const [holder, answer] of answers) {
      const known = byHolder.get(holder);
      if (known) known.push(answer);
      else byHolder.set(holder, [answer]);
    }
    for (const [holder, its] of byHolder) this.holders.get(holder)?.(its);
  }

  private logFailure(err: unknown, policy: string): void {
    if (performance.now() - this.failureLoggedAtMs < FAILURE_LOG_MS) return;
    this.failureLoggedAtMs = performance.now();
    this.logger.warn({ err, policy }, 'Slots cannot be counted, so onOutage decides');
  }
}
