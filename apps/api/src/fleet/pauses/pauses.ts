import { Injectable, type OnModuleInit } from '@nestjs/common';
import type { PausesMessage } from '@spillway/contracts';
import { hashFittedKey, isHashedKey } from '@spillway/contracts/keys';
import { Broadcast, Database, Jobs, Problem, Topic } from '../../platform';
import { PolicyCatalog, PolicyHooks } from '../../policies';
import { PausesStore, type StoredPause } from './pauses.store';

/** An `untilMs` of 0 lifts the pause. */
const PAUSES = new Topic<StoredPause>('pauses');

export const MAX_PAUSED_KEYS = 10_000;
const REREAD_MS = 2000;
const PRUNE_MS = 60_000;
/** What was heard this lately may not have reached the database yet. */
const SETTLING_MS = 5000;

export type Pause = PausesMessage['pauses'][number];

/**
 * The keys that services have paused. A pause spreads by broadcast before it is stored, so it holds
 * at once, and while the database is away. Rereading the database mends a broadcast that was lost.
 */
@Injectable()
export class PausesService implements OnModuleInit {
  private readonly byPolicy = new Map<
    string,
    Map<string, { untilMs: number; heardAtMs: number }>
  >();
  private readonly listeners = new Set<(pause: Pause) => void>();

  constructor(
    private readonly store: PausesStore,
    private readonly broadcast: Broadcast,
    private readonly catalog: PolicyCatalog,
    database: Database,
    hooks: PolicyHooks,
    jobs: Jobs,
  ) {
    broadcast.subscribe(PAUSES, (pause) => this.hear(pause));
    // Nothing else can write to the embedded database.
    if (!database.embedded) jobs.every('pauses', REREAD_MS, () => this.reread());
    jobs.every('forget-pauses', SETTLING_MS, () => this.forgetEnded());
    jobs.everyOnOneReplica('prune-pauses', PRUNE_MS, () => store.deleteEnded());
    hooks.onErase((policy, key) => this.lift(policy, key));
    hooks.onKeysSecret((policy) => this.hashKeys(policy));
  }

  onModuleInit(): Promise<void> {
    return this.reread();
  }

  /** The listener hears of each pause that begins, grows or is lifted, on any replica. */
  subscribe(listener: (pause: Pause) => void): void {
    this.listeners.add(listener);
  }

  /** In epoch milliseconds. Undefined if the key is not paused. */
  untilMs(policy: string, storedKey: string): number | undefined {
    const untilMs = this.byPolicy.get(policy)?.get(storedKey)?.untilMs;
    return untilMs !== undefined && untilMs > Date.now() ? untilMs : undefined;
  }

  of(policies: Iterable<string> = this.byPolicy.keys()): Pause[] {
    const nowMs = Date.now();
    return [...policies].flatMap((policy) =>
      [...(this.byPolicy.get(policy) ?? [])]
        .filter(([, { untilMs }]) => untilMs > nowMs)
        .map(([key, { untilMs }]): Pause => [policy, key, untilMs - nowMs]),
    );
  }

  /** Resolves once it is stored. */
  async pause(policy: string, key: string, forMs: number): Promise<void> {
    if (forMs === 0) return;
    // An instance that was cut off may have paused the key before it heard that keys are secret.
    const isPlainSecret = this.catalog.state.get(policy)?.policy.secretKeys && !isHashedKey(key);
    const storedKey = isPlainSecret ? hashFittedKey(key) : key;
    const keys = this.byPolicy.get(policy);
    if (keys && keys.size >= MAX_PAUSED_KEYS && !keys.has(storedKey)) {
      throw Problem.conflict(`"${policy}" has ${MAX_PAUSED_KEYS} paused keys, which is the most`);
    }
    // The clock reads whole milliseconds, and a pause must not end early.
    const pause = { policy, key: storedKey, untilMs: Date.now() + 1 + Math.ceil(forMs) };
    this.broadcast.publish(PAUSES, pause);
    await this.store.extend(pause);
  }

  async lift(policy: string, storedKey: string): Promise<void> {
    await this.store.delete(policy, storedKey);
    this.broadcast.publish(PAUSES, { policy, key: storedKey, untilMs: 0 });
  }

  private hear({ policy, key, untilMs }: StoredPause, heardAtMs = performance.now()): void {
    let keys = this.byPolicy.get(policy);
    if (!keys) this.byPolicy.set(policy, (keys = new Map()));
    const knownMs = keys.get(key)?.untilMs ?? 0;
    if (untilMs > 0 && untilMs <= knownMs) return;
    keys.set(key, { untilMs, heardAtMs });
    const forMs = untilMs - Date.now();
    if (untilMs > 0 && forMs <= 0) return;
    for (const listener of this.listeners) listener([policy, key, Math.max(0, forMs)]);
  }

  private async reread(): Promise<void> {
    const settledMs = performance.now() - SETTLING_MS;
    const stored = await this.store.all();
    const isSettled = (policy: string, key: string): boolean =>
      (this.byPolicy.get(policy)?.get(key)?.heardAtMs ?? -Infinity) < settledMs;
    for (const pause of stored) {
      if (isSettled(pause.policy, pause.key)) this.hear(pause, -Infinity);
    }
    const names = new Set(stored.map(({ policy, key }) => `${policy} ${key}`));
    for (const [policy, key] of this.of()) {
      if (isSettled(policy, key) && !names.has(`${policy} ${key}`)) {
        this.hear({ policy, key, untilMs: 0 }, -Infinity);
      }
    }
  }

  private forgetEnded(): void {
    const [nowMs, settledMs] = [Date.now(), performance.now() - SETTLING_MS];
    for (const [policy, keys] of this.byPolicy) {
      for (const [key, { untilMs, heardAtMs }] of keys) {
        if (untilMs <= nowMs && heardAtMs < settledMs) keys.delete(key);
      }
      if (keys.size === 0) this.byPolicy.delete(policy);
    }
  }

  private async hashKeys(name: string): Promise<void> {
    for (const { policy, key, untilMs } of await this.store.all()) {
      if (policy !== name || isHashedKey(key)) continue;
      const hashed = { policy, key: hashFittedKey(key), untilMs };
      this.broadcast.publish(PAUSES, hashed);
      await this.store.extend(hashed);
      await this.lift(policy, key);
    }
  }
}
