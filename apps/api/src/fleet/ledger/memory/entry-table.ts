import { KeyMap, copyNewEntry, type LedgerEntry } from '@spillway/lease';
import type { ByteBudget } from '../byte-budget';
import { NO_STAMP, overwrite, type StampedEntry } from '../stamped-entry';

// Heap that was measured with V8's 64-bit pointers, and rounded up.
const BYTES_PER_ENTRY = 550;
const BYTES_PER_HOLD = 200;
const BYTES_PER_RECEIPT = 150;
const BYTES_PER_CHARACTER = 2;

/**
 * An entry in this process's memory. New keys whose first asks were alike share one, which never
 * changes: a key is given a copy of its own first.
 */
export class ResidentEntry implements StampedEntry {
  entry!: LedgerEntry;
  stamp = NO_STAMP;
  untilUs: number | undefined = undefined;
  formerQuotas: StampedEntry['formerQuotas'] = undefined;
  committedAtUs: number | undefined = undefined;
  /** As the budget counts it. */
  bytes = 0;
  /** Changed since the journal last looked. */
  isTouched = false;
  /** The journal holds some state of it, which each later one must replace. */
  isJournaled = false;
  isForgotten = false;
  /** If it is shared: the keys that were given it, and how many of them still have it. */
  sharedBy: string[] | undefined = undefined;
  sharers = 0;

  constructor(
    readonly policy: string,
    readonly key: string,
  ) {}
}

export class EntryTable {
  size = 0;
  private readonly byPolicy = new Map<string, KeyMap<ResidentEntry>>();

  constructor(private readonly budget: ByteBudget) {}

  find(policy: string, key: string): ResidentEntry | undefined {
    return this.byPolicy.get(policy)?.get(key);
  }

  add(resident: ResidentEntry): void {
    const { policy, key } = resident;
    let entries = this.byPolicy.get(policy);
    if (!entries) this.byPolicy.set(policy, (entries = new KeyMap()));
    entries.set(key, resident);
    this.size++;
  }

  /** Gives a key that has no entry this one too. It counts in full, since it may need a copy. */
  share(resident: ResidentEntry, key: string): void {
    (resident.sharedBy ??= [resident.key]).push(key);
    resident.sharers = resident.sharedBy.length;
    this.byPolicy.get(resident.policy)!.set(key, resident);
    this.size++;
    this.addBytes(resident, bytesOf(resident.entry, key));
  }

  /** Gives one key of a shared entry a copy of its own. */
  separate(shared: ResidentEntry, key: string): ResidentEntry {
    const own = new ResidentEntry(shared.policy, key);
    overwrite(own, { ...shared, entry: copyNewEntry(shared.entry) });
    own.isJournaled = shared.isJournaled;
    own.bytes = bytesOf(own.entry, key);
    shared.bytes -= own.bytes;
    shared.isForgotten = --shared.sharers === 0;
    this.byPolicy.get(shared.policy)!.set(key, own);
    return own;
  }

  keysOf(resident: ResidentEntry): string[] {
    const { policy, sharedBy } = resident;
    if (!sharedBy) return [resident.key];
    if (resident.sharers === sharedBy.length) return sharedBy;
    return sharedBy.filter((key) => this.find(policy, key) === resident);
  }

  /** Call it after each change. */
  weigh(resident: ResidentEntry): void {
    this.addBytes(resident, bytesOf(resident.entry, resident.key) - resident.bytes);
  }

  remove(resident: ResidentEntry): void {
    const { policy } = resident;
    const entries = this.byPolicy.get(policy)!;
    const keys = this.keysOf(resident);
    for (const key of keys) entries.delete(key);
    if (entries.size === 0) this.byPolicy.delete(policy);
    resident.isForgotten = true;
    this.budget.add(policy, -resident.bytes);
    this.size -= keys.length;
  }

  /** Of one policy or of all, a shared one once. The table may change meanwhile. */
  *values(policy?: string): Generator<ResidentEntry> {
    const maps = policy === undefined ? this.byPolicy.values() : [this.byPolicy.get(policy)];
    const seen = new Set<ResidentEntry>();
    for (const entries of maps) {
      for (const [, resident] of entries?.entries() ?? []) {
        if (resident.sharedBy && seen.has(resident)) continue;
        if (resident.sharedBy) seen.add(resident);
        yield resident;
      }
    }
  }

  /** The table may change meanwhile. */
  *keys(policy: string): Generator<string> {
    for (const [key] of this.byPolicy.get(policy)?.entries() ?? []) yield key;
  }

  private addBytes(resident: ResidentEntry, bytes: number): void {
    if (bytes !== 0) this.budget.add(resident.policy, bytes);
    resident.bytes += bytes;
  }
}

function bytesOf({ plan, holds, drawReceipts }: LedgerEntry, key: string): number {
  return (
    BYTES_PER_ENTRY +
    BYTES_PER_CHARACTER * (key.length + (plan?.length ?? 0)) +
    BYTES_PER_HOLD * (holds?.length ?? 0) +
    BYTES_PER_RECEIPT * (drawReceipts?.length ?? 0)
  );
}
