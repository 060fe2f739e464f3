import { Injectable } from '@nestjs/common';
import { Jobs } from '../jobs';
import { Settings } from '../settings';
import { Database } from './database';
import { unlessBackingUp } from './live-copy';

const UPKEEP_INTERVAL_MS = 60_000;
const MIN_CHANGED_ROWS = 500;

/** The embedded database has no autovacuum and no checkpointer, so this does their work. */
@Injectable()
export class EmbeddedUpkeep {
  constructor(
    private readonly database: Database,
    private readonly settings: Settings,
    jobs: Jobs,
  ) {
    if (database.embedded)
      jobs.every('database-upkeep', UPKEEP_INTERVAL_MS, (signal) => this.run(signal));
  }

  private async run(signal: AbortSignal): Promise<void> {
    await this.database.query('SELECT pg_stat_force_next_flush()');
    const tables = await this.database.query<{ name: string }>(
      `SELECT relid::regclass::text AS name FROM pg_stat_all_tables
       WHERE greatest(n_dead_tup, n_mod_since_analyze) > $1 + n_live_tup / 10`,
      [MIN_CHANGED_ROWS],
    );
    // One table a statement, so that other queries get the connection in between.
    for (const { name } of tables) {
      if (signal.aborted) return;
      await this.database.query(`VACUUM (ANALYZE) ${name}`);
    }
    await unlessBackingUp(this.settings.dataDir, () => this.database.query('CHECKPOINT'));
  }
}
