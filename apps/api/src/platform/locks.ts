import { Injectable } from '@nestjs/common';
import { Database } from './database/database';
import { Identity } from './identity';

/**
 * Named locks that expire, on the database's clock. They are rows and not advisory locks, because
 * a session's lock does not survive PgBouncer's transaction mode and a frozen holder never frees it.
 */
@Injectable()
export class Locks {
  constructor(
    private readonly database: Database,
    private readonly identity: Identity,
  ) {}

  /** Takes or renews the lock. Count `lifetimeMs` from before the call. */
  async claim(name: string, lifetimeMs: number): Promise<boolean> {
    const claimed = await this.database.query(
      `INSERT INTO locks (name, holder, expires_at)
       VALUES ($1, $2, clock_timestamp() + $3 * interval '1 millisecond')
       ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, expires_at = excluded.expires_at
       WHERE locks.holder = excluded.holder OR locks.expires_at < clock_timestamp()
       RETURNING name`,
      [name, this.identity.replicaId, lifetimeMs],
    );
    return claimed.length > 0;
  }

  async release(name: string): Promise<void> {
    await this.database.query('DELETE FROM locks WHERE name = $1 AND holder = $2', [
      name,
      this.identity.replicaId,
    ]);
  }
}
