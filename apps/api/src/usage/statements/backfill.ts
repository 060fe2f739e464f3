import { Injectable } from '@nestjs/common';
import { batchesOf, Jobs, nextSlice, sliceIsOver } from '../../platform';
import { PolicyCatalog } from '../../policies';
import { UsageIntake } from '../intake/usage-intake';
import { ByteWriter } from '../storage/bytes';
import { writeEntry } from '../storage/entries';
import { pack } from '../storage/format';
import { HistoryRowsStore } from '../storage/history-rows.store';
import { HistoryWriter, ROWS_PER_CHANGE } from '../storage/history-writer';
import { toJournalRows } from '../storage/journal.store';
import { HOUR, keptFrom, KEYS, MINUTE, nowSecond, type BlockSpan } from '../storage/layout';
import { entriesOf } from '../storage/pages';
import { PagesStore, type StoredPage } from '../storage/pages.store';
import { Rollup } from '../storage/rollup';
import { clearTally, newNotedTally, newTally } from '../storage/tally';
import { UsageSettings } from '../usage-settings';
import { CoverageStore, type Coverage } from './coverage.store';
import { StatementEntries } from './statement-entries';
import { appendStatements } from './statement-journal.store';

const CHECK_MS = 10_000;

/** Gives a policy that has become per-customer the statements of its past, as far as usage is kept. */
@Injectable()
export class Backfill {
  private readonly running = new Map<string, Promise<void>>();

  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly coverage: CoverageStore,
    private readonly intake: UsageIntake,
    private readonly rollup: Rollup,
    private readonly pages: PagesStore,
    private readonly rows: HistoryRowsStore,
    private readonly writer: HistoryWriter,
    private readonly settings: UsageSettings,
    jobs: Jobs,
  ) {
    jobs.everyOnOneReplica('statement-backfill', CHECK_MS, (signal) =>
      this.catchUp(undefined, signal),
    );
  }

  /** Of these policies, or of all. Returns what each one's statements then cover. */
  async catchUp(only?: string[], signal?: AbortSignal): Promise<Map<string, Coverage>> {
    const covered = await this.coverage.all();
    const state = await this.catalog.fresh();
    const stopped = [...covered].filter(
      ([name, { pausedAt }]) => pausedAt === null && state.get(name)?.policy.perCustomer === false,
    );
    await this.coverage.pause(
      stopped.map(([name]) => name),
      nowSecond(),
    );
    for (const { policy } of state.perCustomer()) {
      const { name } = policy;
      if (covered.get(name)?.pausedAt === null || (only && !only.includes(name))) continue;
      if (!this.running.has(name)) {
        const filling = this.fill(name, covered.get(name), signal);
        this.running.set(
          name,
          filling.finally(() => this.running.delete(name)),
        );
      }
      await this.running.get(name);
    }
    return this.coverage.all();
  }

  /** Pages come before rows, since the archiver may meanwhile move an hour from the first to the second. */
  private async fill(
    policy: string,
    before: Coverage | undefined,
    signal?: AbortSignal,
  ): Promise<void> {
    const historyFrom = keptFrom(this.settings.retentionDays);
    await this.intake.flush();
    await this.rollup.drain();
    for (const hour of await this.pages.spansOf(KEYS, HOUR)) {
      signal?.throwIfAborted();
      await this.statePages(policy, hour);
    }
    const nothing = newTally();
    for (const block of await this.rows.blocksOf(KEYS, policy, 'hours = 1')) {
      for (const ids of batchesOf(
        await this.rows.idsIn(block, 'NOT in_statement'),
        ROWS_PER_CHANGE,
      )) {
        signal?.throwIfAborted();
        // A row is stated whenever it is written.
        await this.writer.change((changes) => ids.forEach((id) => changes.add(id, '', nothing)));
      }
    }
    const hasGap = before
      ? before.pausedAt! < historyFrom
      : await this.coverage.reachesBefore(policy, historyFrom);
    await this.coverage.resume(policy, hasGap ? historyFrom : (before?.from ?? null));
  }

  private statePages(policy: string, hour: BlockSpan): Promise<void> {
    return this.rollup.rewriting(async ({ version }) => {
      const entries = new StatementEntries();
      const changed: StoredPage[] = [];
      const tally = newNotedTally();
      for (const page of await this.pages.pages({ sheet: KEYS, policies: [policy] }, [hour])) {
        const out = new ByteWriter();
        let hasChanged = false;
        for (const entry = entriesOf(page); entry.next() && entry.nextCell();) {
          entry.addTo(clearTally(tally));
          if (entries.state(policy, hour.minute * MINUTE, entry.key(), tally)) hasChanged = true;
          writeEntry(out, entry.key(), entry.label(), tally);
        }
        if (hasChanged) changed.push({ ...page, ...pack(out.view()) });
        if (sliceIsOver()) await nextSlice();
      }
      if (changed.length === 0) return;
      const stated = await toJournalRows(entries.sections());
      await this.pages.commit(version, async (sql) => {
        await this.pages.replaceData(sql, changed);
        await appendStatements(sql, stated);
      });
    });
  }
}
