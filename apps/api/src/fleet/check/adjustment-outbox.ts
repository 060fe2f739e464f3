import { Injectable } from '@nestjs/common';
import { settle } from '@spillway/bucket';
import type { Ask } from '@spillway/contracts';
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Broadcast, Database, Jobs, type Job, type Sql } from '../../platform';
import { PolicyCatalog } from '../../policies';
import { Ledger, RECALLS } from '../ledger/ledger';
import { HostedInstances } from './hosted-instances';

const RETRY_MS = 1000;
/** Another replica's rows are left to it for this long. */
const ABANDONED_AFTER = '3 seconds';
const ROWS_PER_READ = 50;
const RECALL_PATIENCE_MS = 500;
const RECALL_LOOK_MS = 2;

interface Row {
  holder: string;
  seq: number;
  asks: string;
}

/**
 * Charges and refunds on their way to the ledger. Each batch is stored with its cause, and deleted
 * once the ledger has it. The ledger counts a holder's numbered batch once, so after a crash any
 * replica may send it again, provided that each holder's go in order.
 */
@Injectable()
export class AdjustmentOutbox {
  private readonly holder = randomUUID();
  private seq = 0;
  /** Sent, and not yet deleted. The ledger forgets a batch's number after some minutes. */
  private readonly sent = new Map<string, number>();
  private readonly delivery: Job;

  constructor(
    private readonly database: Database,
    private readonly ledger: Ledger,
    private readonly catalog: PolicyCatalog,
    private readonly instances: HostedInstances,
    private readonly broadcast: Broadcast,
    jobs: Jobs,
  ) {
    this.delivery = jobs.every('check-adjustments', RETRY_MS, (signal) => this.sendAll(signal));
  }

  /** One ask for each key at most. The transactions that call this must not overlap. */
  async add(transaction: Sql, asks: Ask[]): Promise<void> {
    if (asks.length === 0) return;
    await transaction.query(
      'INSERT INTO check_adjustments (holder, seq, asks) VALUES ($1, $2, $3)',
      [this.holder, ++this.seq, JSON.stringify(asks)],
    );
  }

  /** Resolves once the ledger has what was added, or has failed to take it in time. It is then sent again. */
  async deliver(): Promise<void> {
    const patience = new AbortController();
    const late = sleep(RETRY_MS, undefined, { signal: patience.signal }).catch(() => {});
    await Promise.race([this.delivery.runNow(), late]);
    patience.abort();
  }

  private async sendAll(stopping: AbortSignal): Promise<void> {
    while (this.ledger.openStore && !stopping.aborted) {
      const rows = await this.database.query<Row>(
        `SELECT holder, seq::float8, asks FROM check_adjustments
         WHERE holder = $1 OR stored_at < now() - $2::interval
         ORDER BY holder, seq LIMIT ${ROWS_PER_READ}`,
        [this.holder, ABANDONED_AFTER],
      );
      for (const row of rows) {
        if (row.seq > (this.sent.get(row.holder) ?? 0) && !(await this.send(row))) return;
        this.sent.set(row.holder, row.seq);
        await this.database.query('DELETE FROM check_adjustments WHERE holder = $1 AND seq = $2', [
          row.holder,
          row.seq,
        ]);
        this.sent.delete(row.holder);
      }
      if (rows.length < ROWS_PER_READ) return;
    }
  }

  /** Says whether the ledger took it. */
  private async send({ holder, seq, asks: stored }: Row): Promise<boolean> {
    const all = JSON.parse(stored) as Ask[];
    const areKnown = all.every(({ policy }) => this.catalog.state.get(policy));
    const state = areKnown ? this.catalog.state : await this.catalog.fresh();
    // A policy may have been deleted since, or its keys made secret.
    const asks = all
      .filter(({ policy }) => state.get(policy))
      .map((ask) => ({ ...ask, key: state.storedKey(ask.policy, ask.key) }));
    await Promise.all(asks.map((ask) => this.awaitSpending(ask)));
    const answers = await this.ledger.answer(holder, { type: 'ask', seq, asks });
    for (const instance of this.instances.all()) {
      for (const { policy, key } of asks) instance.refreshKey(policy, key);
    }
    return answers.every(({ failed, full }) => !failed || full);
  }

  /** A refund stops at a full bucket, so one for tokens spent from a lease must not overtake their report. */
  private async awaitSpending({ policy, key, refund }: Ask): Promise<void> {
    if (!refund) return;
    const leases = (): Promise<{ holder: string; seq: number }[]> =>
      this.ledger.requireStore().read(policy, key, (stamped, nowUs) => {
        const { bucket, limit, holds = [] } = stamped?.entry ?? {};
        const fits = !bucket || settle(bucket, 0, limit!, nowUs) >= refund;
        return fits ? [] : holds.filter(({ tokens }) => tokens > 0);
      });
    let silent = await leases();
    if (silent.length === 0) return;
    this.broadcast.publish(
      RECALLS,
      silent.map(({ holder }) => [holder, policy, key]),
    );
    const deadlineMs = performance.now() + RECALL_PATIENCE_MS;
    while (silent.length > 0 && performance.now() < deadlineMs) {
      await sleep(RECALL_LOOK_MS);
      silent = (await leases()).filter((lease) =>
        silent.some(({ holder, seq }) => holder === lease.holder && seq === lease.seq),
      );
    }
  }
}
