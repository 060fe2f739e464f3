import { visitAll, type Sql } from '../../platform';
import { getOrAdd } from '../maps';
import type { HistoryRow, RowId } from './history-row';
import type { HistoryRowsStore } from './history-rows.store';
import * as t from './tally';

/** Collects what is to be added to rows of the history table, and which rows are to go. */
export class RowChanges {
  private readonly additions = new Map<string, HistoryRow>();
  private readonly removed: RowId[] = [];

  constructor(private readonly store: HistoryRowsStore) {}

  get rows(): Iterable<HistoryRow> {
    return this.additions.values();
  }

  add(id: RowId, label: string, tally: t.Tally): void {
    const newRow = (): HistoryRow => ({ ...id, label, tally: t.newNotedTally() });
    addTo(getOrAdd(this.additions, nameOf(id), newRow), label, tally);
  }

  /** Puts a stored row's calls under another key, or back under its own after an edit. */
  move(row: HistoryRow, key: string): void {
    this.removed.push(row);
    this.add({ ...row, key }, row.label, row.tally);
  }

  /** Reads what is stored, and returns the write that adds to it. */
  async prepare(): Promise<(sql: Sql) => Promise<void>> {
    const removed = new Set(this.removed.map(nameOf));
    const rows = [...this.additions.values()];
    const kept = rows.filter((row) => !removed.has(nameOf(row)));
    await visitAll(await this.store.read(kept), ([at, { label, tally }]) =>
      addTo(kept[at]!, label, tally),
    );
    return async (sql) => {
      await this.store.delete(sql, this.removed);
      await this.store.write(sql, rows);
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
