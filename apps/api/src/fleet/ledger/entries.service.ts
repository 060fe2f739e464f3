import { Injectable } from '@nestjs/common';
import { balance, bucketTimes, carryOf, newBucket } from '@spillway/bucket';
import type { Balance, BalanceQuery } from '@spillway/contracts';
import type { LedgerEntry } from '@spillway/lease';
import { Jobs, Problem, type Job } from '../../platform';
import { PolicyCatalog, PolicyHooks, type CatalogChange } from '../../policies';
import { FleetRoster } from '../instances/roster';
import { newPass } from './entry-updater';
import { exactKeysOf } from './changed-keys';
import { Ledger } from './ledger';
import type { ChangedKeys } from './ledger-store';
import type { LedgerStores } from './ledger-stores';
import { isQuota } from './quotas/is-quota';

const REVIEW_RETRY_MS = 1000;
const MAX_KEYS_TO_LIST = 5000;

/** What operators do to the ledger: they look at a key, refill or erase it, and change its limit. */
@Injectable()
export class EntriesService {
  private unreviewed: ChangedKeys = new Map();
  /** Policies whose `resets` has changed, or that have become quotas. */
  private readonly uncommitted = new Set<string>();
  private readonly reviews: Job;

  constructor(
    private readonly ledger: Ledger,
    private readonly catalog: PolicyCatalog,
    private readonly roster: FleetRoster,
    hooks: PolicyHooks,
    jobs: Jobs,
  ) {
    this.reviews = jobs.every('ledger-review', REVIEW_RETRY_MS, () => this.review());
    catalog.subscribe((change) => this.noteChange(change));
    hooks.onRefill((policy, key) => this.refill(policy, key));
    hooks.onKeysSecret((policy) => this.withStore((store) => store.hashKeys(policy)));
    hooks.onErase((policy, key) => this.withStore((store) => store.erase(policy, [key])));
  }

  async balance(name: string, query: BalanceQuery): Promise<Balance> {
    const state = await this.catalog.fresh();
    const { scope } = state.require(name).policy;
    const key = state.storedKey(name, query.key);
    return this.withStore((store) =>
      store.read(name, key, (stamped, nowUs) => {
        if (stamped) store.updater.review(stamped, name, key, newPass(nowUs));
        const limits = store.updater.limits.ofPolicy(name)!;
        const limit = stamped?.entry.limit ?? limits.of(key, query.plan, nowUs).limit;
        const bucket = stamped?.entry.bucket ?? newBucket(limit, nowUs);
        const remaining = Math.max(0, balance(bucket, 0, limit, nowUs));
        const resetsAt = limit.resets
          ? new Date(carryOf(bucket, 0) / 1000).toISOString()
          : undefined;
        const known = { policy: name, key, scope, capacity: limit.capacity, resetsAt };
        if (scope === 'instance') {
          return { ...known, remaining: null, leases: [], nextTokenInMs: null, fullInMs: null };
        }
        const { nextTokenMs: nextTokenInMs, fullMs: fullInMs } = bucketTimes(bucket, limit);
        return {
          ...known,
          remaining,
          leases: this.leasesOf(stamped?.entry),
          nextTokenInMs,
          fullInMs,
        };
      }),
    );
  }

  private leasesOf(entry: LedgerEntry | undefined): Balance['leases'] {
    return (entry?.holds ?? [])
      .filter(({ tokens }) => tokens > 0)
      .map(({ holder, tokens }) => ({
        instanceId: holder,
        service: this.roster.serviceOf(holder) ?? null,
        tokens,
      }));
  }

  private refill(policy: string, key: string): Promise<void> {
    return this.withStore((store) =>
      store.update(policy, key, (stamped, pass) => {
        store.updater.refill(stamped, policy, key, pass);
      }),
    );
  }

  private async withStore<Result>(use: (store: LedgerStores) => Promise<Result>): Promise<Result> {
    const store = this.ledger.requireStore();
    try {
      return await use(store);
    } catch (error) {
      throw store.problem ? new Problem(503, store.problem) : error;
    }
  }

  /** An ask follows a change by itself. A review is for keys at rest, and for recalling leases. */
  private noteChange(change: CatalogChange): void {
    for (const policy of change.policies) {
      const before = change.before.get(policy)?.policy;
      const after = change.after.get(policy)?.policy;
      if (!before) continue;
      this.note(policy, exactKeysOf(change, policy));
      if (isQuota(after) && (!isQuota(before) || before.resets !== after!.resets)) {
        this.uncommitted.add(policy);
      }
    }
    void this.reviews.runNow();
  }

  private note(policy: string, keys: Iterable<string> | undefined): void {
    const noted = this.unreviewed.has(policy) ? this.unreviewed.get(policy) : [];
    const all = keys && noted && new Set([...noted, ...keys]);
    this.unreviewed.set(policy, all && all.size <= MAX_KEYS_TO_LIST ? all : undefined);
  }

  private async review(): Promise<void> {
    const changes = this.unreviewed;
    if (changes.size === 0) return;
    this.unreviewed = new Map();
    try {
      const store = this.ledger.openStore;
      await store?.fast.review(changes);
      for (const policy of changes.keys()) {
        if (this.uncommitted.has(policy)) await store?.commitCopies(policy);
        if (!this.unreviewed.has(policy)) this.uncommitted.delete(policy);
      }
    } catch (error) {
      for (const [policy, keys] of changes) this.note(policy, keys);
      throw error;
    }
  }
}
