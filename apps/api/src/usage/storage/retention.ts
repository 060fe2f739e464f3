import { Injectable } from '@nestjs/common';
import { Jobs } from '../../platform';
import { MAX_RETENTION_DAYS, UsageSettings } from '../usage-settings';
import { HistoryRowsStore } from './history-rows.store';
import { UsageJournalStore } from './journal.store';
import { BY_SECOND, DAY, firstMinuteKept, keptFrom, PACKED_STEPS } from './layout';
import { RetentionStore } from './retention.store';

const RETENTION_MS = 60_000;
const FORGET_INSTANCES_MS = 60 * 60_000;

/** Deletes usage that is past its time, and the oldest demand when that is past its disk cap. */
@Injectable()
export class Retention {
  constructor(
    private readonly store: RetentionStore,
    private readonly rows: HistoryRowsStore,
    private readonly settings: UsageSettings,
    journal: UsageJournalStore,
    jobs: Jobs,
  ) {
    jobs.everyOnOneReplica('usage-retention', RETENTION_MS, (signal) => this.enforce(signal));
    // A report that is resent after longer than usage is kept lands where nothing is kept.
    jobs.everyOnOneReplica('usage-instances', FORGET_INSTANCES_MS, () =>
      journal.forgetCursors(
        new Date(
          Date.now() - Math.min(settings.retentionDays + 2, MAX_RETENTION_DAYS) * DAY * 1000,
        ),
      ),
    );
  }

  private async enforce(signal: AbortSignal): Promise<void> {
    const firstMinuteOf = (step: number): number =>
      firstMinuteKept(step, this.settings.retentionDays);
    const withinCap = await this.store.firstMinuteWithin(this.settings.demandBytes);
    const secondsFrom = await this.store.giveUpSecondsBefore(
      Math.max(withinCap, firstMinuteOf(BY_SECOND)),
    );
    for (const step of [BY_SECOND, ...PACKED_STEPS]) {
      const before = step === BY_SECOND ? secondsFrom : firstMinuteOf(step);
      while (!signal.aborted && (await this.store.deleteSomePages(step, before)));
    }
    const historyFrom = keptFrom(this.settings.retentionDays);
    while (!signal.aborted && (await this.rows.deleteSomeBefore(historyFrom)));
  }
}
