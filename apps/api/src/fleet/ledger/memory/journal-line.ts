import type { Limit } from '@spillway/bucket';
import { copyNewEntry, type LedgerEntry } from '@spillway/lease';
import { NO_STAMP, type StampedEntry } from '../stamped-entry';
import type { EntryTable, ResidentEntry } from './entry-table';

export interface JournalItem {
  readonly policy: string;
  readonly key: string;
  /** Undefined for a key that was forgotten. */
  readonly stamped: StampedEntry | undefined;
}

type Row = [
  policy: string,
  /** Several, if they share their entry. */
  keys: string | string[],
  entry?: Omit<LedgerEntry, 'limit'> & { limit: number },
  untilUs?: number | null,
  ofQuota?: Pick<StampedEntry, 'formerQuotas' | 'committedAtUs'>,
];

/** Most entries share a few limits, so a line lists those once. */
interface Line {
  limits: Limit[];
  rows: Row[];
}

export function encodeLine(residents: ResidentEntry[], table: EntryTable): string {
  const limits = new Map<Limit, number>();
  const rows = residents.map((resident): Row => {
    const { policy, entry, untilUs, formerQuotas, committedAtUs } = resident;
    const key = resident.sharedBy ? table.keysOf(resident) : resident.key;
    if (resident.isForgotten) return [policy, key];
    if (!limits.has(entry.limit)) limits.set(entry.limit, limits.size);
    const stored = { ...entry, limit: limits.get(entry.limit)! };
    if (!untilUs && !formerQuotas && !committedAtUs) return [policy, key, stored];
    return [policy, key, stored, untilUs, { formerQuotas, committedAtUs }];
  });
  return JSON.stringify({ limits: [...limits.keys()], rows } satisfies Line);
}

export function decodeLine(text: string): JournalItem[] {
  const { limits, rows } = JSON.parse(text) as Line;
  return rows.flatMap(([policy, keys, stored, untilUs, ofQuota]) =>
    (typeof keys === 'string' ? [keys] : keys).map((key) => ({
      policy,
      key,
      stamped: stored && {
        entry: copyNewEntry({ ...stored, limit: limits[stored.limit]! }),
        stamp: NO_STAMP,
        untilUs: untilUs ?? undefined,
        ...ofQuota,
      },
    })),
  );
}
