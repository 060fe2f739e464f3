import type { CellVisitor } from './cell';
import { unpack, type Packed } from './format';
import { sectionsOf } from './journal';
import type { BlockSpan } from './layout';
import { entriesOf } from './pages';

/** A page, or with `step` 0 a row of the journal. */
export type PageOrJournalRow = BlockSpan & Packed & { policy: string };

/** Packed rows as they were read. They may hold more policies, keys and seconds than are wanted. */
export interface PackedUsage {
  rows: PageOrJournalRow[];
  fromSecond: number;
  toSecond: number;
}

/** Left out: all of them. */
export interface WantedNames {
  policies: Set<string> | undefined;
  keys: Set<string> | undefined;
}

export function visitPacked(
  row: PageOrJournalRow,
  { fromSecond, toSecond }: PackedUsage,
  { policies, keys }: WantedNames,
  visit: CellVisitor,
): void {
  const parts =
    row.step === 0 ? sectionsOf(unpack(row)) : [{ policy: row.policy, entries: entriesOf(row) }];
  for (const { policy, entries } of parts) {
    if (policies && !policies.has(policy)) continue;
    entries.fromSecond = fromSecond;
    entries.toSecond = toSecond;
    while (entries.next()) {
      const key = entries.key();
      if (!keys || keys.has(key)) while (entries.nextCell()) visit(entries, policy, key);
    }
  }
}
