import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from '../../../platform';
import type { LedgerClock } from '../clock';
import { needlessAtUs } from '../stamped-entry';
import type { EntryTable, ResidentEntry } from './entry-table';
import { encodeLine } from './journal-line';
import type { JournalExtent } from './journal-reader';
import type { LedgerJournalStore, Segment } from './journal.store';

/** Of heap, as the budget counts it. A line takes a millisecond or two to encode. */
const BYTES_PER_LINE = 400_000;
const LINES_PER_SEGMENT = 20;
/** An entry lingers for a second once full. One that goes this soon is full before any restart is over. */
const SHORT_LIVED_US = 2e6;
const STALLED_AFTER_MS = 2000;
const RETRY_MS = 250;
const MIN_ROWS_TO_COMPACT = 20_000;

type Waiter = (stored: boolean) => void;

/** Rewrites every live entry that the journal has, after which the segments before `fromId` say nothing new. */
interface Compaction {
  readonly fromId: number;
  readonly residents: Iterator<ResidentEntry>;
  readonly waiters: Waiter[];
}

/**
 * Stores the entries of a memory ledger by appending those that changed, many to a row. A row for
 * each key could not keep up with a flood of new keys.
 */
export class Journal {
  private touched: ResidentEntry[] = [];
  private readonly unsaved = new Set<ResidentEntry>();
  private compaction: Compaction | undefined;
  private nextCompaction: Waiter[] = [];
  private writer: Promise<void> | undefined;
  private writingSinceMs: number | undefined;
  private isFailing = false;
  private isAbandoned = false;
  private extent: JournalExtent = { lastId: 0, rows: 0 };

  constructor(
    private readonly store: LedgerJournalStore,
    private readonly term: number,
    private readonly table: EntryTable,
    private readonly clock: LedgerClock,
    private readonly logger: Logger,
  ) {}

  get isStalled(): boolean {
    const { writingSinceMs = Infinity } = this;
    return this.isFailing || performance.now() - writingSinceMs > STALLED_AFTER_MS;
  }

  continueFrom(extent: JournalExtent): void {
    this.extent = extent;
  }

  touch(resident: ResidentEntry): void {
    if (resident.isTouched) return;
    resident.isTouched = true;
    this.touched.push(resident);
  }

  forgotten(resident: ResidentEntry): void {
    if (!resident.isJournaled) this.unsaved.delete(resident);
  }

  /** Begins to store what has changed. */
  flush(): void {
    const soonUs = this.clock.nowUs() + SHORT_LIVED_US;
    for (const resident of this.touched) {
      resident.isTouched = false;
      if (resident.isJournaled || (!resident.isForgotten && needlessAtUs(resident) > soonUs)) {
        this.unsaved.add(resident);
      }
    }
    this.touched = [];
    const isWasteful = this.extent.rows > 2 * this.table.size + MIN_ROWS_TO_COMPACT;
    if (isWasteful && !this.compaction) void this.compact();
    this.write();
  }

  /** Resolves once no earlier state of any entry is left in the database. False if the ledger was given up first. */
  compact(): Promise<boolean> {
    if (this.isAbandoned) return Promise.resolve(false);
    const stored = new Promise<boolean>((resolve) => this.nextCompaction.push(resolve));
    this.write();
    return stored;
  }

  /** Stores everything, the short-lived too: a standby may take over within the second. */
  async drain(): Promise<void> {
    this.flush();
    for (const resident of this.table.values()) {
      if (!resident.isJournaled) this.unsaved.add(resident);
    }
    this.write();
    await this.writer;
  }

  abandon(): void {
    this.isAbandoned = true;
  }

  private get hasWork(): boolean {
    return this.nextCompaction.length + this.unsaved.size > 0 || this.compaction !== undefined;
  }

  private write(): void {
    if (this.hasWork) this.writer ??= this.writeAll();
  }

  private async writeAll(): Promise<void> {
    await setImmediate();
    while (this.hasWork) {
      if (!this.compaction && this.nextCompaction.length > 0) {
        const waiters = this.nextCompaction.splice(0);
        this.compaction = { fromId: this.extent.lastId + 1, residents: this.journaled(), waiters };
        this.extent.rows = 0;
      }
      await this.writeSegment();
    }
    this.writer = undefined;
  }

  /** The others have left nothing to replace, and are stored when they change, if they last. */
  private *journaled(): Generator<ResidentEntry> {
    for (const resident of this.table.values()) if (resident.isJournaled) yield resident;
  }

  private async writeSegment(): Promise<void> {
    const { compaction, unsaved } = this;
    const lines: string[] = [];
    let isRewritten = false;
    do {
      // Fresh spending goes first, but a compaction gets a line of each segment, so that it ends.
      const rewrites = compaction && (lines.length === 0 || unsaved.size === 0);
      const { residents, isLast } = takeLine(rewrites ? compaction.residents : unsaved.values());
      if (rewrites && isLast) isRewritten = true;
      if (residents.length > 0) lines.push(this.encode(residents));
      if (isLast) break;
      await setImmediate();
    } while (lines.length < LINES_PER_SEGMENT);

    if (lines.length > 0) {
      const segment: Segment = { id: ++this.extent.lastId, lines };
      await this.retryUntilStored(() => this.store.append(this.term, segment));
    }
    if (!compaction || !isRewritten) return;
    await this.retryUntilStored(() => this.store.deleteBefore(this.term, compaction.fromId));
    this.compaction = undefined;
    for (const waiter of compaction.waiters) waiter(!this.isAbandoned);
  }

  private encode(residents: ResidentEntry[]): string {
    const latest = residents.flatMap((resident) => {
      this.unsaved.delete(resident);
      const { policy, key, isForgotten, sharedBy } = resident;
      if (!isForgotten) return resident;
      // A forgotten key may be back with a new entry, which the old one's last word must not undo.
      return sharedBy ? [] : (this.table.find(policy, key) ?? resident);
    });
    for (const resident of latest) {
      resident.isJournaled = true;
      this.extent.rows += resident.sharers || 1;
    }
    return encodeLine(latest, this.table);
  }

  private async retryUntilStored(statement: () => Promise<void>): Promise<void> {
    this.writingSinceMs = performance.now();
    while (!this.isAbandoned) {
      try {
        await statement();
        if (this.isFailing) this.logger.info('The ledger is being stored again');
        this.isFailing = false;
        break;
      } catch (err) {
        if (!this.isFailing) this.logger.warn({ err }, 'Cannot store the ledger; retrying');
        this.isFailing = true;
        await sleep(RETRY_MS);
      }
    }
    this.writingSinceMs = undefined;
  }
}

/** Unlike a `for` loop that breaks, this leaves a generator open. */
function takeLine(source: Iterator<ResidentEntry>): {
  residents: ResidentEntry[];
  isLast: boolean;
} {
  const residents: ResidentEntry[] = [];
  for (let bytes = 0; bytes < BYTES_PER_LINE;) {
    const next = source.next();
    if (next.done) return { residents, isLast: true };
    residents.push(next.value);
    bytes += next.value.bytes;
  }
  return { residents, isLast: false };
}
