import type { Answer, AskBatch } from '@spillway/contracts';
import type { Announcements, EntryUpdater, LedgerPass } from './entry-updater';
import type { KeyedEntry, StampedEntry } from './stamped-entry';

export type Announce = (announcements: Announcements) => void;

/** By policy: the keys whose limits have changed, or undefined for all of them. */
export type ChangedKeys = Map<string, Set<string> | undefined>;

export type EntryReader<Result> = (stamped: StampedEntry | undefined, nowUs: number) => Result;
export type EntryChange = (stamped: StampedEntry, pass: LedgerPass) => void;
export type EntryVisitor<Result> = (
  stamped: StampedEntry,
  policy: string,
  key: string,
  pass: LedgerPass,
) => Result | undefined;

/** Where entries live. */
export interface LedgerStore {
  /** Why some asks fail at the moment, or entries cannot be stored. */
  readonly problem: string | undefined;

  /** One answer per ask, `failed` where it cannot be decided. It never rejects. */
  answer(holder: string, batch: AskBatch): Answer[] | Promise<Answer[]>;

  /** Calls `look` with a copy of the key's entry, if it has one. */
  read<Result>(policy: string, key: string, look: EntryReader<Result>): Promise<Result>;

  /** Changes the key's entry, if it has one, and resolves once that is stored. */
  update(policy: string, key: string, change: EntryChange): Promise<void>;

  /** Leaves no trace of these keys. */
  erase(policy: string, keys: string[]): Promise<void>;

  /** With `save`, first stores whatever is only in memory. */
  close(options: { save: boolean }): Promise<void>;
}

/** This process's memory, or Redis. It decides rates, and keeps copies of quotas. */
export interface FastStore extends LedgerStore {
  readonly updater: EntryUpdater;

  /** The ledger's clock. */
  nowUs(): number;

  /** Keeps an entry that was decided elsewhere, unless it has a later one, or no room. */
  keep(item: KeyedEntry): Promise<void>;

  /** Copies of a policy's entries, a batch at a time. */
  entries(policy: string): AsyncIterable<KeyedEntry[]>;

  /** Yields what the visits return, once their changes stand. The caller may drop policies meanwhile. */
  visitAll<Result>(
    policies: ReadonlySet<string>,
    visit: EntryVisitor<Result>,
  ): AsyncIterable<Result[]>;

  /** Puts these entries under the limits now in force. */
  review(changes: ChangedKeys): Promise<void>;
}
