import { Injectable } from '@nestjs/common';
import { visitAll, type Sql } from '../../platform';
import { PolicyCatalog } from '../../policies';
import { getOrAdd } from '../maps';
import { pauseCoverage } from '../statements/coverage.store';
import { statedOf, StatementEntries, unstatedOf } from '../statements/statement-entries';
import { appendStatements } from '../statements/statement-journal.store';
import { History } from './history';
import type { HistoryRow, RowId } from './history-row';
import { HistoryRowsStore } from './history-rows.store';
import { toJournalRows } from './journal.store';
import { HOUR, KEYS } from './layout';
import { PagesStore, type StoredPage } from './pages.store';
import { Rollup } from './rollup';
import * as t from './tally';

/** A change of so many rows holds the embedded database for some tens of milliseconds. */
export const ROWS_PER_CHANGE = 450;

/** What is to be added to rows of the history table, and what is to go. */
export class RowChanges {
  readonly additions = new Map<string, HistoryRow>();
  readonly removedRows = new Map<string, RowId>();
  /** Those whose usage is among the additions. */
  readonly removedPages: StoredPage[] = [];
  /** What is left of one whose usage is there only in part. */
  shortenedPage: StoredPage | undefined;

  add(id: RowId, label: string, tally: t.Tally): void {
    const newRow = (): HistoryRow => ({ ...id, label, tally: t.newNotedTally() });
    addTo(getOrAdd(this.additions, nameOf(id), newRow), label, tally);
  }

  /** Puts a stored row's calls under another key, or back under its own after an edit. */
  move(row: HistoryRow, key: string): void {
    this.removedRows.set(nameOf(row), row);
    this.add({ ...row, key }, row.label, row.tally);
  }
}

/** The one writer of the history table. */
@Injectable()
export class HistoryWriter {
  constructor(
    private readonly rows: HistoryRowsStore,
    private readonly pages: PagesStore,
    private readonly history: History,
    private readonly rollup: Rollup,
    private readonly catalog: PolicyCatalog,
  ) {}

  /** `describe` runs again if another writer came between its reads and the write. */
  change(describe: (changes: RowChanges) => unknown): Promise<void> {
    return this.rollup.rewriting(async ({ version }) => {
      const changes = new RowChanges();
      await describe(changes);
      const { additions, removedRows, removedPages, shortenedPage } = changes;
      if (additions.size + removedPages.length === 0) return;
      const rows = [...additions.values()];
      const kept = rows.filter((row) => !removedRows.has(nameOf(row)));
      await visitAll(await this.rows.read(kept), ([at, { label, tally }]) =>
        addTo(kept[at]!, label, tally),
      );
      const writeStatements = await this.state(rows);
      const write = async (sql: Sql): Promise<void> => {
        await this.pages.delete(sql, removedPages);
        if (shortenedPage) await this.pages.replaceData(sql, [shortenedPage]);
        await this.rows.delete(sql, [...removedRows.values()]);
        await this.rows.write(sql, rows);
        await writeStatements(sql);
      };
      await this.history.writing(() => this.pages.commit(version, write));
    });
  }

  /** A key's hour is in the statements wholly or not at all, so one that is there in part is completed. */
  private async state(rows: HistoryRow[]): Promise<(sql: Sql) => Promise<void>> {
    const entries = new StatementEntries();
    const unstatedSince = new Map<string, number>();
    await visitAll(rows, ({ sheet, step, start, policy, key, tally }) => {
      if (sheet !== KEYS || step !== HOUR || !unstatedOf(tally)) return;
      const isStated = Object.values(statedOf(tally)).some(Boolean);
      if (isStated || this.catalog.state.get(policy)?.policy.perCustomer)
        entries.state(policy, start, key, tally);
      else unstatedSince.set(policy, Math.min(start, unstatedSince.get(policy) ?? start));
    });
    const stated = await toJournalRows(entries.sections());
    return async (sql) => {
      await appendStatements(sql, stated);
      await pauseCoverage(sql, unstatedSince);
    };
  }
}

function nameOf({ sheet, step, start, policy, key }: RowId): string {
  return `${sheet} ${step} ${start} ${policy} ${key}`;
}

/** The latest label is kept. */
function addTo(row: HistoryRow, label: string, tally: t.Tally): void {
  if (tally[t.LAST_SEEN]! > row.tally[t.LAST_SEEN]!) row.label = label;
  t.addTally(row.tally, tally);
}
