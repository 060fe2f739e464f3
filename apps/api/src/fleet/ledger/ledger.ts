import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { Answer, AskBatch } from '@spillway/contracts';
import { hash } from 'node:crypto';
import { EventEmitter } from 'node:events';
import type { Server } from 'node:http';
import { hostname, networkInterfaces } from 'node:os';
import { Counter, Gauge, Registry } from 'prom-client';
import {
  Broadcast,
  Database,
  Identity,
  Jobs,
  Lifecycle,
  Logger,
  Problem,
  SharedRedis,
  Topic,
} from '../../platform';
import { PolicyCatalog } from '../../policies';
import { Allowances } from '../allowances/allowances';
import { FAILED, type RecallOrder } from './entry-updater';
import { LedgerClock } from './clock';
import { FormerLimits } from './former-limits';
import { FullPolicies } from './full-policies';
import type { Announce } from './ledger-store';
import type { LedgerStores } from './ledger-stores';
import { MemoryLedger } from './memory/memory-ledger';
import { CLAIM_LIFETIME_MS, OwnershipStore } from './ownership.store';
import { RedisSafety } from './redis/redis-safety';
import { StoreOpener } from './store-opener';

export const RECALLS = new Topic<RecallOrder[]>('recalls');

const CLAIM_INTERVAL_MS = 250;
const RENEWAL_MS = 500;
/** For drift between this clock and the database's, and for answers that are on their way. */
const CLAIM_MARGIN_MS = 500;
/** Replicas that share Redis own the ledger together, which keeps a server without Redis out. */
const REDIS_HOLDER = 'redis';

const STANDBY =
  'Another server on this database holds the ledger, so this one stands by until it stops. ' +
  'To run several at once, set REDIS_URL on all of them';
const STOPPING = 'The server is stopping';
const UNRENEWED =
  'The database is out of reach, so another server may have taken the ledger: no tokens are granted';

/** The fleet's ledger, in the store that this server may use. It emits `standby` on losing that. */
@Injectable()
export class Ledger extends EventEmitter<{ standby: [] }> implements OnApplicationBootstrap {
  readonly kind: 'memory' | 'redis';
  readonly clock = new LedgerClock();
  readonly allowances: Allowances;
  private readonly holder: string;
  private readonly asks: Counter;
  private readonly formerLimits = new FormerLimits();
  private store: LedgerStores | undefined;
  private term: number | undefined;
  private claimedAtMs = -Infinity;
  private grantsUntilMs = -Infinity;
  private saidStandby = false;
  private listeningPlace: string | undefined;

  constructor(
    private readonly opener: StoreOpener,
    private readonly ownership: OwnershipStore,
    private readonly fullPolicies: FullPolicies,
    private readonly redisSafety: RedisSafety,
    private readonly database: Database,
    private readonly broadcast: Broadcast,
    private readonly http: HttpAdapterHost,
    private readonly logger: Logger,
    catalog: PolicyCatalog,
    redis: SharedRedis,
    identity: Identity,
    jobs: Jobs,
    private readonly lifecycle: Lifecycle,
    registry: Registry,
  ) {
    super();
    this.allowances = new Allowances(broadcast, catalog, identity, jobs, redis, registry);
    this.kind = redis.client ? 'redis' : 'memory';
    this.holder = redis.client ? REDIS_HOLDER : identity.replicaId;
    jobs.every('wall-clock', CLAIM_INTERVAL_MS, () => this.clock.followWallClock());
    if (!database.embedded) jobs.every('ledger-claim', CLAIM_INTERVAL_MS, () => this.claim());
    catalog.subscribe((change) => this.formerLimits.note(change));
    jobs.every('former-limits', CLAIM_INTERVAL_MS, () => this.formerLimits.forgetOld());
    lifecycle.onShutdown('flush', () => this.handOver());

    const registers = [registry];
    this.asks = new Counter({
      name: 'spillway_ledger_asks_total',
      help: 'Asks that instances sent to the ledger through this replica.',
      registers,
    });
    const gauge = (name: string, help: string, read: () => number): void => {
      const metric: Gauge = new Gauge({ name, help, registers, collect: () => metric.set(read()) });
    };
    gauge(
      'spillway_ledger_up',
      'Whether this replica can grant tokens and store that it did.',
      () => Number(this.problem === undefined),
    );
    const { budget } = opener;
    gauge('spillway_ledger_bytes', 'What entries take, in memory or in Redis.', () => budget.total);
    gauge(
      'spillway_ledger_budget_bytes',
      'What they may take. One policy gets half at most.',
      budget.limit,
    );
    if (redis.client) return;
    gauge('spillway_ledger_keys', 'Keys whose buckets are not full, or are out on lease.', () =>
      this.store?.fast instanceof MemoryLedger ? this.store.fast.size : 0,
    );
  }

  onApplicationBootstrap(): Promise<void> {
    return this.claim();
  }

  get problem(): string | undefined {
    if (!this.store) return this.whyClosed;
    return performance.now() < this.grantsUntilMs ? this.store.problem : UNRENEWED;
  }

  get warnings(): string[] {
    return [...this.redisSafety.warnings, ...this.fullPolicies.warnings];
  }

  /** Undefined while this server stands by. */
  get openStore(): LedgerStores | undefined {
    return this.store;
  }

  requireStore(): LedgerStores {
    if (!this.store) throw new Problem(503, this.whyClosed, { headers: { 'retry-after': '1' } });
    return this.store;
  }

  answer(holder: string, batch: AskBatch): Answer[] | Promise<Answer[]> {
    this.asks.inc(batch.asks.length);
    return this.mayGrant ? this.store!.answer(holder, batch) : batch.asks.map(() => FAILED);
  }

  private get whyClosed(): string {
    return this.lifecycle.stopping ? STOPPING : STANDBY;
  }

  private get mayGrant(): boolean {
    return this.store !== undefined && performance.now() < this.grantsUntilMs;
  }

  private async claim(): Promise<void> {
    const startMs = performance.now();
    if (this.store && startMs - this.claimedAtMs < RENEWAL_MS) return;
    const isSole = this.database.embedded !== undefined;
    const claim = { holder: this.holder, place: this.place(), isSole };
    const { term, wasSettled = false } = (await this.ownership.claim(claim)) ?? {};
    if (this.store && term !== this.term) await this.giveUp();
    if (term === undefined) {
      if (!this.saidStandby) this.logger.warn(STANDBY);
      this.saidStandby = true;
      return;
    }
    const opened = this.store ? undefined : (this.store = await this.open(term));
    if (this.saidStandby) this.logger.info('This server has taken the ledger over');
    this.saidStandby = false;
    this.term = term;
    this.claimedAtMs = startMs;
    // Redis keeps replicas apart by itself, so they go on while the database is away.
    const isTimeless = isSole || this.kind === 'redis';
    this.grantsUntilMs = isTimeless ? Infinity : startMs + CLAIM_LIFETIME_MS - CLAIM_MARGIN_MS;
    if (!opened) return;
    const isInOffice = (): boolean => this.mayGrant;
    await this.allowances.open({ clock: this.clock, stores: opened, isInOffice, wasSettled });
  }

  private open(term: number): Promise<LedgerStores> {
    const { clock, formerLimits } = this;
    const announce: Announce = ({ recalls, updates }) => {
      if (recalls.length > 0) this.broadcast.publish(RECALLS, recalls);
      if (updates.length > 0) this.allowances.note(updates);
    };
    const covers = (policy: string): boolean => this.allowances.covers(policy);
    return this.opener.open({ allowances: { covers, formerLimits }, announce, clock, term });
  }

  private async giveUp(): Promise<void> {
    const { store } = this;
    this.store = undefined;
    this.allowances.close();
    this.emit('standby');
    await store?.close({ save: false });
  }

  private async handOver(): Promise<void> {
    const { store } = this;
    this.store = undefined;
    this.allowances.close();
    await store?.close({ save: true });
    // If the database is away, the claim runs out by itself.
    if (!store || this.kind === 'redis') return;
    await this.ownership.release(this.holder, this.allowances.isSettled).catch(() => {});
  }

  /** Two live servers cannot listen on one port of one machine. */
  private place(): string | undefined {
    const address = (this.http.httpAdapter.getHttpServer() as Server).address();
    if (!address) return undefined;
    return (this.listeningPlace ??= hash(
      'sha256',
      JSON.stringify([hostname(), networkInterfaces(), address]),
    ));
  }
}
