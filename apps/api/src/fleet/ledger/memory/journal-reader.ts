import { visitAll, type Logger } from '../../../platform';
import { WIDE_SHARE, type ByteBudget } from '../byte-budget';
import type { LedgerClock } from '../clock';
import { newPass, type EntryUpdater } from '../entry-updater';
import { needlessAtUs, overwrite } from '../stamped-entry';
import { ResidentEntry, type EntryTable } from './entry-table';
import { decodeLine, type JournalItem } from './journal-line';
import type { LedgerJournalStore } from './journal.store';

export interface JournalReaderParts {
  readonly updater: EntryUpdater;
  readonly budget: ByteBudget;
  readonly clock: LedgerClock;
  readonly journalStore: LedgerJournalStore;
  readonly logger: Logger;
}

/** Where the stored journal ends, and how many rows it has. */
export interface JournalExtent {
  lastId: number;
  rows: number;
}

/** Fills an empty table with the stored entries that are not full by now. */
export async function readJournal(
  table: EntryTable,
  parts: JournalReaderParts,
): Promise<JournalExtent> {
  const extent = { lastId: 0, rows: 0 };
  const overfull = new Set<string>();
  for await (const { id, lines } of parts.journalStore.segments()) {
    extent.lastId = id;
    for (const line of lines) {
      const items = decodeLine(line);
      extent.rows += items.length;
      await visitAll(items, (item) => restore(table, item, parts) || overfull.add(item.policy));
    }
  }
  for (const policy of overfull) {
    parts.logger.warn(
      { policy },
      'The journal has more keys than fit. The rest start full, but for quotas',
    );
  }
  return extent;
}

/** False if there is no room, as when the journal was written with a larger heap. */
function restore(
  table: EntryTable,
  { policy, key, stamped }: JournalItem,
  { updater, budget, clock }: JournalReaderParts,
): boolean {
  const known = table.find(policy, key);
  if (known) table.remove(known);
  const pass = newPass(clock.nowUs());
  if (!stamped || !updater.review(stamped, policy, key, pass)) return true;
  // A journal may hold more keys that are full by now than the heap could.
  if (needlessAtUs(stamped) <= pass.nowUs) return true;
  if (!known && !budget.hasRoom(policy, WIDE_SHARE)) return false;
  const resident = new ResidentEntry(policy, key);
  overwrite(resident, stamped);
  resident.isJournaled = true;
  table.add(resident);
  table.weigh(resident);
  return true;
}
