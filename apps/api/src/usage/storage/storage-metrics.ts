import { Injectable } from '@nestjs/common';
import { Gauge, Registry } from 'prom-client';
import { Jobs } from '../../platform';
import { firstOpenMinute } from './archiver';
import { UsageJournalStore } from './journal.store';
import { RetentionStore } from './retention.store';

const REFRESH_MS = 15_000;

/** Figures of the shared database, so every replica shows the same. */
@Injectable()
export class StorageMetrics {
  constructor(
    journal: UsageJournalStore,
    retention: RetentionStore,
    jobs: Jobs,
    registry: Registry,
  ) {
    const registers = [registry];
    const disk = new Gauge({
      name: 'spillway_usage_disk_bytes',
      help: 'Disk that stored usage takes: all of it, second-by-second demand, history and statements.',
      labelNames: ['part'],
      registers,
      // A scrape must not wait for the database, least of all when that is what is wrong.
      collect: () => void refresh.runNow(),
    });
    const bytes = new Gauge({
      name: 'spillway_usage_journal_bytes',
      help: 'Stored usage that waits for the rollup.',
      registers,
    });
    const age = new Gauge({
      name: 'spillway_usage_journal_age_seconds',
      help: 'How long the oldest of that usage has waited.',
      registers,
    });
    const unarchived = new Gauge({
      name: 'spillway_usage_unarchived_pages',
      help: 'Packed pages of past hours that wait to be moved into the history table.',
      registers,
    });
    const refresh = jobs.every('usage-metrics', REFRESH_MS, async () => {
      const backlog = await journal.backlog();
      unarchived.set(await retention.pagesToArchive(firstOpenMinute()));
      bytes.set(backlog.bytes);
      age.set(backlog.ageSeconds);
      for (const [part, size] of Object.entries(await retention.diskBytes()))
        disk.set({ part }, size);
    });
  }
}
