import { Injectable } from '@nestjs/common';
import { getHeapStatistics } from 'node:v8';
import { Database, Logger, Settings, SharedRedis } from '../../platform';
import { PolicyCatalog } from '../../policies';
import { EntryUpdater, type AllowanceFacts } from './entry-updater';
import { ByteBudget } from './byte-budget';
import type { LedgerClock } from './clock';
import { FullPolicies } from './full-policies';
import { KeyLimits } from './key-limits';
import type { FastStore, Announce } from './ledger-store';
import { LedgerStores } from './ledger-stores';
import { decodeLine } from './memory/journal-line';
import { LedgerJournalStore } from './memory/journal.store';
import { MemoryLedger } from './memory/memory-ledger';
import { isQuota } from './quotas/is-quota';
import { QuotaLedger } from './quotas/quota-ledger';
import { QuotaRows } from './quotas/quota-rows.store';
import { joinLineage, lineageOf } from './redis/lineage';
import { RedisLedger } from './redis/redis-ledger';
import { RedisSafety } from './redis/redis-safety';
import type { KeyedEntry } from './stamped-entry';

const MEGABYTE = 2 ** 20;
/** The young generation, and a server with no keys. */
const OTHER_HEAP_BYTES = 128 * MEGABYTE;
const MIN_HEAP_BUDGET = 16 * MEGABYTE;
/** For a Redis that sets no `maxmemory`, or does not say. */
const REDIS_BUDGET = 2048 * MEGABYTE;

export interface OwnerContext {
  readonly allowances: AllowanceFacts;
  readonly clock: LedgerClock;
  readonly announce: Announce;
  /** This server's term as the ledger's owner. */
  readonly term: number;
}

/** Opens the stores of this set-up, and brings into them whatever an earlier one left elsewhere. */
@Injectable()
export class StoreOpener {
  /** Of the fast store that was opened last. */
  readonly budget: ByteBudget;
  private readonly maxQuotaKeys: number;

  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly database: Database,
    private readonly fullPolicies: FullPolicies,
    private readonly journalStore: LedgerJournalStore,
    private readonly logger: Logger,
    private readonly quotaRows: QuotaRows,
    private readonly redis: SharedRedis,
    safety: RedisSafety,
    settings: Settings,
  ) {
    const range = { min: 1, max: 1e9 };
    this.maxQuotaKeys = settings.readWholeNumber('SPILLWAY_QUOTA_KEYS', { ...range, unset: 5e6 });
    const set = MEGABYTE * settings.readWholeNumber('SPILLWAY_LEDGER_MB', { ...range, unset: 0 });
    const inHeap = Math.min(set || Infinity, heapBudget());
    this.budget = new ByteBudget(
      redis.client ? () => set || safety.maxMemory / 2 || REDIS_BUDGET : () => inHeap,
    );
  }

  async open(ownership: OwnerContext): Promise<LedgerStores> {
    await this.catalog.fresh();
    this.budget.clear();
    const lineage = await lineageOf(this.database);
    return this.redis.client ? this.openOnRedis(ownership, lineage) : this.openInMemory(ownership);
  }

  private async openInMemory(ownership: OwnerContext): Promise<LedgerStores> {
    // Quotas need a fast store beside them, and the real one is yet to be read.
    const scratch = this.withQuotas(
      this.memoryLedger(ownership, new ByteBudget(() => 0)),
      ownership,
    );
    await this.commitJournaledQuotas(scratch);
    const memory = this.memoryLedger(ownership, this.budget);
    await memory.open();
    return this.withQuotas(memory, ownership);
  }

  private async openOnRedis(ownership: OwnerContext, lineage: string): Promise<LedgerStores> {
    const { budget, catalog, fullPolicies, redis } = this;
    const updater = new EntryUpdater(
      new KeyLimits(catalog, { epochOffsetUs: 0 }),
      ownership.allowances,
    );
    const shared = new RedisLedger({ ...ownership, updater, budget, fullPolicies, redis });
    const stores = this.withQuotas(shared, ownership);
    await this.commitJournaledQuotas(stores);
    await joinLineage(lineage, redis, async (prefix) => {
      const quotas = catalog.state
        .all()
        .flatMap(({ policy }) => (isQuota(policy) ? policy.name : []));
      for await (const items of shared.entriesUnder(prefix, new Set(quotas))) {
        await stores.quotas.adopt(items);
      }
    });
    await this.moveJournal(ownership, shared);
    await shared.open();
    return stores;
  }

  /** Version 0.1 kept a single server's quotas in its journal alone. The newest state comes first, and stands. */
  private async commitJournaledQuotas({ quotas }: LedgerStores): Promise<void> {
    const { state } = this.catalog;
    for await (const { lines } of this.journalStore.segmentsWithQuotas()) {
      for (const line of lines.reverse()) {
        const items = decodeLine(line).filter(
          (item): item is KeyedEntry => !!item.stamped && isQuota(state.get(item.policy)?.policy),
        );
        await quotas.adopt(items.reverse());
      }
    }
  }

  /** What a single server left in its journal goes on in Redis. */
  private async moveJournal(ownership: OwnerContext, shared: RedisLedger): Promise<void> {
    const former = this.memoryLedger(ownership, new ByteBudget(heapBudget));
    await former.open();
    await former.close({ save: false });
    if (former.size > 0) {
      for (const { policy } of this.catalog.state.all()) {
        for await (const items of former.entries(policy.name)) {
          await Promise.all(items.map((item) => shared.keep(item)));
        }
      }
    }
    await this.journalStore.deleteBefore(ownership.term, Number.MAX_SAFE_INTEGER);
  }

  private memoryLedger(ownership: OwnerContext, budget: ByteBudget): MemoryLedger {
    const { catalog, fullPolicies, journalStore, logger } = this;
    const updater = new EntryUpdater(
      new KeyLimits(catalog, ownership.clock.calendar),
      ownership.allowances,
    );
    return new MemoryLedger({
      ...ownership,
      updater,
      budget,
      fullPolicies,
      journalStore,
      logger,
    });
  }

  private withQuotas(fast: FastStore, { announce }: OwnerContext): LedgerStores {
    const { fullPolicies, maxQuotaKeys: maxKeys, quotaRows: rows } = this;
    return new LedgerStores(fast, new QuotaLedger({ fast, fullPolicies, maxKeys, rows, announce }));
  }
}

/** Half of the heap that the server does not need at rest. */
function heapBudget(): number {
  return Math.max(MIN_HEAP_BUDGET, (getHeapStatistics().heap_size_limit - OTHER_HEAP_BYTES) / 2);
}
