import { forgettableAtUs, type LedgerEntry } from '@spillway/lease';
import type { CatalogLimits } from './key-limits';
import type { FormerQuota } from './quotas/former-quotas';

/** A key's entry as a store keeps it, with what its limit was resolved from. Plain JSON. */
export interface StampedEntry {
  entry: LedgerEntry;
  stamp: CatalogLimits['stamp'];
  /** When its limit ends by itself, in epoch µs. */
  untilUs: number | undefined;
  formerQuotas?: FormerQuota[] | undefined;
  /** When it was last written to the database as a quota. */
  committedAtUs?: number | undefined;
}

/** `entry` is undefined while the ledger does not know the key. */
export type MaybeEntry = Partial<StampedEntry>;

export interface KeyedEntry {
  readonly policy: string;
  readonly key: string;
  readonly stamped: StampedEntry;
}

/** For an entry whose limit must be resolved again. */
export const NO_STAMP: StampedEntry['stamp'] = { version: -1, atMs: 0 };

export function present(maybe: MaybeEntry): StampedEntry | undefined {
  return maybe.entry && (maybe as StampedEntry);
}

/** Gives `target` the state of `source`, and none of the fields that a store has added to it. */
export function overwrite(target: MaybeEntry, source: StampedEntry): void {
  target.entry = source.entry;
  target.stamp = source.stamp;
  target.untilUs = source.untilUs;
  target.formerQuotas = source.formerQuotas;
  target.committedAtUs = source.committedAtUs;
}

/** The same text for the same state, whichever store it came from. '' for none. */
export function toJson({ entry, stamp, untilUs, formerQuotas, committedAtUs }: MaybeEntry): string {
  return entry ? JSON.stringify({ entry, stamp, untilUs, formerQuotas, committedAtUs }) : '';
}

/** From then on, if left alone, it says nothing that a new one would not. */
export function needlessAtUs({ entry, formerQuotas }: StampedEntry): number {
  const atUs = forgettableAtUs(entry);
  if (!formerQuotas) return atUs;
  const { epochOffsetUs } = entry.limit.calendar;
  return Math.max(atUs, ...formerQuotas.map(({ endsAtUs }) => endsAtUs - epochOffsetUs));
}

/** Whether a copy that was decided elsewhere takes the place of the one in a fast store. */
export function supersedes(offered: StampedEntry, kept: StampedEntry): boolean {
  return (offered.committedAtUs ?? 0) > (kept.committedAtUs ?? 0);
}
