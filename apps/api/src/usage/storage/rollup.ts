import { Injectable } from '@nestjs/common';
import { inWorker, Jobs } from '../../platform';
import { KeptKeys } from '../intake/kept-keys';
import { UsageSettings } from '../usage-settings';
import { MAX_BATCH_BYTES } from './journal-minute';
import { UsageJournalStore, Overtaken, type JournalBacklog } from './journal.store';
import { BY_SECOND, firstMinuteKept, minuteOf, nowSecond, PACKED_STEPS } from './layout';
import type { PageBatch } from './page-batches';
import { PagesStore, type UsageState } from './pages.store';
import type { rollUp, RollupHost } from './rollup.task';

const CHECK_MS = 1000;
/** Every query reads the journal, and every rollup rewrites whole blocks: these balance the two. */
const DUE_BYTES = 4 * 2 ** 20;
const DUE_SECONDS = 30;
const LATE_MINUTES = 2;
const BATCH_BYTES = MAX_BATCH_BYTES / 2;

function isDue({ bytes, ageSeconds, firstMinute }: JournalBacklog): boolean {
  const late = firstMinute < minuteOf(nowSecond()) - LATE_MINUTES;
  return bytes > 0 && (late || bytes >= DUE_BYTES || ageSeconds >= DUE_SECONDS);
}

/** Moves usage from the journal into blocks. Any replica may: a rewrite that lost a race is refused. */
@Injectable()
export class Rollup {
  private lastRewrite: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly journal: UsageJournalStore,
    private readonly store: PagesStore,
    private readonly keptKeys: KeptKeys,
    private readonly settings: UsageSettings,
    jobs: Jobs,
  ) {
    jobs.everyOnOneReplica('usage-rollup', CHECK_MS, async (signal) => {
      while (!signal.aborted && isDue(await journal.backlog())) await this.rollBatch();
    });
  }

  /** Resolves when all that is in the journal now has left it. */
  async drain(): Promise<void> {
    let backlog = await this.journal.backlog();
    for (const { newestId } = backlog; backlog.bytes > 0 && backlog.oldestId <= newestId;) {
      await this.rollBatch();
      backlog = await this.journal.backlog();
    }
  }

  /** Runs a read, work and write of pages after this replica's others, and again if another's came between. */
  rewriting(work: (state: UsageState) => Promise<void>): Promise<void> {
    const attempt = async (): Promise<void> => {
      try {
        await work(await this.store.state());
      } catch (error) {
        if (!(error instanceof Overtaken)) throw error;
        return attempt();
      }
    };
    const done = this.lastRewrite.then(attempt);
    this.lastRewrite = done.catch(() => {});
    return done;
  }

  private rollBatch(): Promise<void> {
    return this.rewriting(async ({ version }) => {
      const rows = await this.journal.oldest(BATCH_BYTES);
      if (rows.length === 0) return;
      const firstMinutesKept = new Map(
        [BY_SECOND, ...PACKED_STEPS].map((step) => [
          step,
          firstMinuteKept(step, this.settings.retentionDays),
        ]),
      );
      const batches: PageBatch[] = [];
      await inWorker<typeof rollUp>('rollUp', { rows, firstMinutesKept }, this.hostFor(batches));
      const journalIds = rows.map(({ id }) => id);
      await this.store.rewrite(version, batches, journalIds);
    });
  }

  private hostFor(batches: PageBatch[]): RollupHost {
    return {
      read: async (blocks) => ({
        pages: await this.store.pagesToRollInto(blocks),
        caps: blocks.map((block) => this.keptKeys.limitOf(block).cap),
      }),
      favouredAmong: async (block, keys) => {
        const { isOverridden, isAlwaysKept } = this.keptKeys.limitOf(block);
        return { overridden: keys.filter(isOverridden), alwaysKept: keys.filter(isAlwaysKept) };
      },
      write: async (batch) => batches.push(batch),
    };
  }
}
