import { KeyMap, type LedgerEntry } from '@spillway/lease';
import type { ByteBudget } from '../byte-budget';
import { NO_STAMP, type StampedEntry } from '../stamped-entry';

// Heap that was measured with V8's 64-bit pointers, and rounded up.
const BYTES_PER_ENTRY = 550;
const BYTES_PER_HOLD = 200;
const BYTES_PER_RECEIPT = 100;
const BYTES_PER_CHARACTER = 2;

/** An entry in this process's memory. */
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

  /** Call it after each change. */
  weigh(resident: ResidentEntry): void {
    const { plan, holds, drawReceipts } = resident.entry;
    const bytes =
      BYTES_PER_ENTRY +
      BYTES_PER_CHARACTER * (resident.key.length + (plan?.length ?? 0)) +
      BYTES_PER_HOLD * (holds?.length ?? 0) +
      BYTES_PER_RECEIPT * (drawReceipts?.length ?? 0);
    if (bytes !== resident.bytes) this.budget.add(resident.policy, bytes - resident.bytes);
    resident.bytes = bytes;
  }

  remove(resident: ResidentEntry): void {
    const { policy, key } = resident;
    const entries = this.byPolicy.get(policy)!;
    entries.delete(key);
    if (entries.size === 0) this.byPolicy.delete(policy);
    resident.isForgotten = true;
    this.budget.add(policy, -resident.bytes);
    this.size--;
  }

  /** Of one policy or of all. The table may change meanwhile. */
  *values(policy?: string): Generator<ResidentEntry> {
    const maps = policy === undefined ? this.byPolicy.values() : [this.byPolicy.get(policy)];
    for (const entries of maps) for (const [, resident] of entries?.entries() ?? []) yield resident;
  }
}
