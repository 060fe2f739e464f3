import { Injectable } from '@nestjs/common';
import { Database, Jobs } from '../../platform';
import type { Receipt } from './receipt-signer';

const SWEEP_MS = 60_000;

/** What each request of a call now costs, or that the call was cancelled. Unset, it is as admitted. */
export type Settlement = number[] | 'cancelled' | undefined;

/** What has been done with each receipt, so that on any replica a repeat changes nothing. */
@Injectable()
export class SettlementsStore {
  constructor(
    private readonly database: Database,
    jobs: Jobs,
  ) {
    // Later than the receipt ends, since replicas' clocks differ.
    jobs.everyOnOneReplica('old-settlements', SWEEP_MS, () =>
      database.query(`DELETE FROM check_settlements WHERE expires_at < now() - interval '1 hour'`),
    );
  }

  /** Stores what `change` makes of the receipt's settlement, and returns the one that it replaced. */
  async swap(
    { id, expiresAt }: Receipt,
    change: (before: Settlement) => Settlement,
  ): Promise<Settlement> {
    // Most receipts are used once, so the first try does not look.
    for (let stored: string | undefined; ;) {
      const before = stored === undefined ? undefined : (JSON.parse(stored) as Settlement);
      const after = JSON.stringify(change(before));
      if (after === stored) return before;
      const written = await this.database.query(
        `INSERT INTO check_settlements AS old (id, settlement, expires_at) VALUES ($1, $2, $3)
         ON CONFLICT (id) DO UPDATE SET settlement = $2 WHERE old.settlement = $4 RETURNING id`,
        [id, after, expiresAt, stored],
      );
      if (written.length > 0) return before;
      const [row] = await this.database.query<{ settlement: string }>(
        'SELECT settlement FROM check_settlements WHERE id = $1',
        [id],
      );
      stored = row?.settlement;
    }
  }
}
