import { Injectable } from '@nestjs/common';
import { Jobs } from '../../platform';
import { KeptKeys } from '../intake/kept-keys';
import { getOrAdd } from '../maps';
import { UsageSettings } from '../usage-settings';
import { ByteWriter } from './bytes';
import { FreshMinute, MAX_BATCH_BYTES, nameOf } from './fresh-minute';
import { JournalStore, Overtaken, type Backlog } from './journal.store';
import {
  firstMinuteKept,
  MINUTE,
  minuteOf,
  nowSecond,
  roundDown,
  PACKED_STEPS,
  type BlockId,
  type Span,
} from './layout';
import type { Page } from './pages';
import { PagesStore, type Rewrite, type UsageState } from './pages.store';
import { rewriteSums } from './summed-block';

const CHECK_MS = 1000;
/** Every query reads the journal, and every rollup rewrites whole blocks: these balance the two. */
const DUE_BYTES = 4 * 2 ** 20;
const DUE_SECONDS = 30;
const LATE_MINUTES = 2;
const BATCH_BYTES = MAX_BATCH_BYTES / 2;

function isDue({ bytes, ageSeconds, firstMinute }: Backlog): boolean {
  const late = firstMinute < minuteOf(nowSecond()) - LATE_MINUTES;
  return bytes > 0 && (late || bytes >= DUE_BYTES || ageSeconds >= DUE_SECONDS);
}

/** Moves usage from the journal into blocks. Any replica may: a rewrite that lost a race is refused. */
@Injectable()
export class Rollup {
  private lastRewrite: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly journal: JournalStore,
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
      const rewrite = await this.rewriteFor(await FreshMinute.allIn(rows));
      await this.store.rewrite(version, { ...rewrite, journalIds: rows.map(({ id }) => id) });
    });
  }

  private async rewriteFor(minutes: FreshMinute[]): Promise<Omit<Rewrite, 'journalIds'>> {
    const pages: Page[] = [];
    const replaced: BlockId[] = [];
    const storedSeconds = await this.storedPages(minutes.map(({ block }) => block));
    const isKept = ({ step, minute }: Span): boolean =>
      minute >= firstMinuteKept(step, this.settings.retentionDays);
    const sums = new ByteWriter();
    for (const minute of minutes) {
      const bySecond = await minute.secondPages(storedSeconds(minute.block), sums);
      if (isKept(minute.block)) pages.push(...bySecond);
    }

    for (const step of PACKED_STEPS) {
      const targets = new Map<string, { id: BlockId; minutes: FreshMinute[] }>();
      for (const minute of minutes) {
        const id = { ...minute.block, step, minute: roundDown(minute.block.minute, step / MINUTE) };
        if (isKept(id))
          getOrAdd(targets, nameOf(id), () => ({ id, minutes: [] as FreshMinute[] })).minutes.push(
            minute,
          );
      }
      const stored = await this.storedPages([...targets.values()].map(({ id }) => id));
      for (const { id, minutes: within } of targets.values()) {
        const fresh = { byKey: await FreshMinute.sumsOf(within), bytes: sums.view() };
        pages.push(...(await rewriteSums(id, stored(id), fresh, this.keptKeys.limitOf(id))));
        replaced.push(id);
      }
    }
    return { pages, replaced };
  }

  private async storedPages(blocks: BlockId[]): Promise<(block: BlockId) => Page[]> {
    const byBlock = new Map<string, Page[]>();
    for (const page of await this.store.pagesToRollInto(blocks)) {
      getOrAdd(byBlock, nameOf(page), (): Page[] => []).push(page);
    }
    return (block) => byBlock.get(nameOf(block)) ?? [];
  }
}
