import { Injectable } from '@nestjs/common';
import { Database, Jobs, type Sql } from '../../platform';
import { Ledger } from '../ledger/ledger';
import { AdjustmentOutbox } from './adjustment-outbox';
import { Adjustments } from './adjustments';

const SWEEP_MS = 60_000;
const MAX_PER_COMMIT = 250;

/** What each request of a call now costs, or that the call was cancelled. Null while it is as admitted. */
export type Settlement = number[] | 'cancelled' | null;

/** Returns the new settlement, and adds what that changes in the ledger. It must not throw. */
type Change = (before: Settlement, adjustments: Adjustments) => Settlement;

interface Swap {
  readonly id: string;
  readonly expiresAt: Date;
  readonly change: Change;
  resolve(before: Promise<Settlement>): void;
  reject(error: unknown): void;
}

/**
 * What has been done with each receipt, so that on any replica a repeat changes nothing. A settlement
 * and its charges are committed together, so a crash loses neither without the other.
 */
@Injectable()
export class Settlements {
  private readonly waiting: Swap[] = [];
  private isCommitting = false;

  constructor(
    private readonly database: Database,
    private readonly outbox: AdjustmentOutbox,
    private readonly ledger: Ledger,
    jobs: Jobs,
  ) {
    // Later than the receipt ends, since replicas' clocks differ.
    jobs.everyOnOneReplica('old-settlements', SWEEP_MS, () =>
      database.query(`DELETE FROM check_settlements WHERE expires_at < now() - interval '1 hour'`),
    );
  }

  /** Stores and applies the change, and returns the settlement that it replaced. Changes keep their order. */
  swap({ id, expiresAt }: Pick<Swap, 'id' | 'expiresAt'>, change: Change): Promise<Settlement> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ id, expiresAt, change, resolve, reject });
      if (!this.isCommitting) queueMicrotask(() => void this.commitAll());
      this.isCommitting = true;
    });
  }

  private async commitAll(): Promise<void> {
    while (this.waiting.length > 0) {
      const swaps = this.waiting.splice(0, MAX_PER_COMMIT);
      try {
        const replaced = await this.database.sqlTransaction((sql) => this.write(sql, swaps));
        const delivered = this.outbox.deliver();
        swaps.forEach((swap, at) => swap.resolve(delivered.then(() => replaced[at]!)));
      } catch (error) {
        for (const swap of swaps) swap.reject(error);
      }
    }
    this.isCommitting = false;
  }

  private async write(sql: Sql, swaps: Swap[]): Promise<Settlement[]> {
    const expiries = new Map(swaps.map(({ id, expiresAt }) => [id, expiresAt.toISOString()]));
    // This locks each row, in one order on every replica.
    const rows = await sql.query<{ id: string; settlement: string }>(
      `INSERT INTO check_settlements AS old (id, settlement, expires_at)
       SELECT id, 'null', expires_at FROM unnest($1::text[], $2::timestamptz[]) AS given (id, expires_at)
       ORDER BY id
       ON CONFLICT (id) DO UPDATE SET settlement = old.settlement RETURNING id, settlement`,
      [[...expiries.keys()], [...expiries.values()]],
    );
    const stored = new Map(rows.map(({ id, settlement }) => [id, settlement]));
    const adjustments = new Adjustments(this.ledger.clock.nowUs());
    const replaced = swaps.map(({ id, change }) => {
      const before = JSON.parse(stored.get(id)!) as Settlement;
      stored.set(id, JSON.stringify(change(before, adjustments)));
      return before;
    });
    await sql.query(
      `UPDATE check_settlements AS old SET settlement = given.settlement
       FROM unnest($1::text[], $2::text[]) AS given (id, settlement) WHERE old.id = given.id`,
      [[...stored.keys()], [...stored.values()]],
    );
    await this.outbox.add(sql, adjustments.toAsks());
    return replaced;
  }
}
