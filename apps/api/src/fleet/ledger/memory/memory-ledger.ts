import { sameLimit } from '@spillway/bucket';
import type { Answer, Ask, AskBatch } from '@spillway/contracts';
import { isCopyable, type BalanceUpdate } from '@spillway/lease';
import { setTimeout as sleep } from 'node:timers/promises';
import { batchesOf, nextSlice, sliceIsOver, visitAll, type Logger } from '../../../platform';
import { AlikeAsks } from '../alike-asks';
import { FAILED, newPass, type EntryUpdater, type LedgerPass } from '../entry-updater';
import { WIDE_SHARE, type ByteBudget } from '../byte-budget';
import type { LedgerClock } from '../clock';
import type { FullPolicies } from '../full-policies';
import type {
  EntryChange,
  ChangedKeys,
  FastStore,
  EntryReader,
  Announce,
  EntryVisitor,
} from '../ledger-store';
import {
  NO_STAMP,
  needlessAtUs,
  overwrite,
  supersedes,
  toJson,
  type KeyedEntry,
  type StampedEntry,
} from '../stamped-entry';
import { EntryTable, ResidentEntry } from './entry-table';
import { Journal } from './journal';
import { decodeLine, type JournalItem } from './journal-line';
import type { LedgerJournalStore } from './journal.store';
import { SWEEP_INTERVAL_MS, SweepWheel } from './sweep-wheel';

/** While leases are out, nobody can say when an entry will be full. */
const LEASED_REVIEW_US = 2e6;
/** Most new keys are full again by then, and are looked at just once. */
const FIRST_REVIEW_US = 1e6;
const SAVE_PATIENCE_MS = 10_000;
const UNSTORED = 'The ledger cannot be stored, so a crash would forget what rates have spent';

export interface MemoryLedgerParts {
  readonly updater: EntryUpdater;
  readonly budget: ByteBudget;
  readonly clock: LedgerClock;
  readonly fullPolicies: FullPolicies;
  readonly journalStore: LedgerJournalStore;
  readonly logger: Logger;
  readonly announce: Announce;
  /** This server's term as the ledger's owner. */
  readonly term: number;
}

/** What a new key's ask gave, for the keys whose asks are alike. */
interface FirstResult {
  readonly resident: ResidentEntry;
  readonly answer: Answer;
  readonly update: BalanceUpdate | undefined;
}

/** The ledger of a single server: the keys that are not full, with a journal in the database. */
export class MemoryLedger implements FastStore {
  readonly updater: EntryUpdater;
  private readonly table: EntryTable;
  private readonly wheel: SweepWheel<ResidentEntry>;
  private readonly log = { lastId: 0, rows: 0 };
  private readonly journal: Journal;
  private timer: NodeJS.Timeout | undefined;
  private isSweeping = false;

  constructor(private readonly parts: MemoryLedgerParts) {
    const { journalStore, term, clock, logger } = parts;
    this.updater = parts.updater;
    this.table = new EntryTable(parts.budget);
    this.wheel = new SweepWheel(clock.nowUs());
    this.journal = new Journal(journalStore, term, this.table, clock, logger, this.log);
  }

  /** Reads the journal, and starts to keep it. */
  async open(): Promise<void> {
    const { journalStore, logger } = this.parts;
    const overfull = new Set<string>();
    for await (const { id, lines } of journalStore.segments()) {
      this.log.lastId = id;
      for (const line of lines) {
        await visitAll(decodeLine(line), (item) => this.restore(item) || overfull.add(item.policy));
      }
    }
    await visitAll(this.table.values(), (resident) => this.wheel.add(resident, 0));
    for (const policy of overfull) {
      logger.warn(
        { policy },
        'The journal has more keys than fit. The rest start full, but for quotas',
      );
    }
    this.timer = setInterval(() => this.keepHouse(), SWEEP_INTERVAL_MS);
  }

  get size(): number {
    return this.table.size;
  }

  get problem(): string | undefined {
    return this.journal.isStalled ? UNSTORED : undefined;
  }

  nowUs(): number {
    return this.parts.clock.nowUs();
  }

  answer(holder: string, { seq, asks }: AskBatch): Answer[] {
    const { updater } = this;
    const { budget, fullPolicies } = this.parts;
    const pass = this.newPass();
    const alike = AlikeAsks.among(asks);
    const results = alike && new Map<Ask, FirstResult>();
    const answers = asks.map((ask) => {
      const limits = updater.limits.ofPolicy(ask.policy);
      if (!limits) return FAILED;
      const { name } = limits.state.policy;
      const { key } = ask;
      let resident = this.findOwn(name, key);
      let example: Ask | undefined;
      if (resident) {
        // A key that comes twice may be changing what others were to share.
        if (resident.entry.bornUs === pass.nowUs) results?.clear();
      } else {
        if (!budget.admits(limits, key)) return fullPolicies.refuse(name, 'SPILLWAY_LEDGER_MB');
        example = alike && updater.exampleFor(ask, limits, alike, pass.nowUs);
        const result = example && results!.get(example);
        if (result) return this.share(result, key, pass);
        resident = this.add(name, key, pass);
      }
      const updatesBefore = pass.updates.length;
      const answer = updater.answer(resident, limits, ask, holder, seq, pass);
      this.changed(resident);
      if (example && isCopyable(resident.entry)) {
        let update = pass.updates[updatesBefore]?.update;
        if (update && !alike!.isWorthRepeating(update)) update = undefined;
        results!.set(example, { resident, answer, update });
      }
      return answer;
    });
    this.parts.announce(pass);
    return answers;
  }

  async read<Result>(policy: string, key: string, look: EntryReader<Result>): Promise<Result> {
    const resident = this.table.find(policy, key);
    return look(resident && copyOf(resident), this.nowUs());
  }

  async update(policy: string, key: string, change: EntryChange): Promise<void> {
    const resident = this.findOwn(policy, key);
    if (!resident) return;
    const pass = this.newPass();
    change(resident, pass);
    this.changed(resident);
    this.parts.announce(pass);
  }

  async keep({ policy, key, stamped }: KeyedEntry): Promise<void> {
    const limits = this.updater.limits.ofPolicy(policy);
    let resident = this.findOwn(policy, key);
    if (!limits) return;
    if (resident ? !supersedes(stamped, resident) : !this.parts.budget.admits(limits, key)) return;
    const pass = this.newPass();
    resident ??= this.add(limits.state.policy.name, key, pass);
    // Resolving its limit again has it share the objects of other entries.
    overwrite(resident, { ...stamped, stamp: NO_STAMP });
    this.updater.review(resident, policy, key, pass);
    this.changed(resident);
    this.parts.announce(pass);
  }

  async *entries(policy: string): AsyncGenerator<KeyedEntry[]> {
    for (const batch of batchesOf(this.ownEntries(policy))) {
      yield batch.map((resident) => ({ policy, key: resident.key, stamped: copyOf(resident) }));
      await nextSlice();
    }
  }

  async *visitAll<Result>(
    policies: ReadonlySet<string>,
    visit: EntryVisitor<Result>,
  ): AsyncGenerator<Result[]> {
    for (const policy of policies) {
      for (const batch of batchesOf(this.ownEntries(policy))) {
        const pass = this.newPass();
        const results = batch.flatMap(
          (resident) => visit(resident, policy, resident.key, pass) ?? [],
        );
        this.parts.announce(pass);
        yield results;
        if (!policies.has(policy)) break;
        await nextSlice();
      }
    }
  }

  async erase(policy: string, keys: string[]): Promise<void> {
    await visitAll(keys, (key) => {
      const resident = this.findOwn(policy, key);
      if (!resident) return;
      // The compaction removes what the journal has of it, and nothing more is to be written.
      resident.isJournaled = false;
      this.forget(resident);
    });
    if (this.journal.isStalled || !(await this.journal.compact())) throw new Error(UNSTORED);
  }

  async review(changes: ChangedKeys): Promise<void> {
    const { table } = this;
    let reviewed = 0;
    for (const [policy, keys] of changes) {
      const residents = keys
        ? [...keys].flatMap((key) => this.findOwn(policy, key) ?? [])
        : this.ownEntries(policy);
      await this.inTurns(residents, (resident, pass) => {
        this.reviewEntry(resident, pass);
        if (!keys) reviewed++;
      });
    }
    // The wheel has them by when they would have been full, and would keep their memory till then.
    if (reviewed > table.size / 2) await this.sweep(this.wheel.takeAll());
  }

  async close({ save }: { save: boolean }): Promise<void> {
    clearInterval(this.timer);
    const impatience = sleep(SAVE_PATIENCE_MS, 'late', { ref: false });
    if (save && (await Promise.race([this.journal.drain(), impatience])) === 'late') {
      this.parts.logger.error('Stopping without having stored the latest spending');
    }
    this.journal.abandon();
  }

  private add(policy: string, key: string, { nowUs }: LedgerPass): ResidentEntry {
    const resident = new ResidentEntry(policy, key);
    this.table.add(resident);
    this.wheel.add(resident, nowUs + FIRST_REVIEW_US);
    return resident;
  }

  private share({ resident, answer, update }: FirstResult, key: string, pass: LedgerPass): Answer {
    this.table.share(resident, key);
    if (update) pass.updates.push({ policy: resident.policy, key, update });
    return answer;
  }

  /** The key's entry, which it shares with no other from now on. */
  private findOwn(policy: string, key: string): ResidentEntry | undefined {
    const resident = this.table.find(policy, key);
    if (!resident?.sharedBy) return resident;
    const own = this.table.separate(resident, key);
    this.wheel.add(own, this.nowUs() + FIRST_REVIEW_US);
    if (!own.isJournaled) this.journal.touch(own);
    return own;
  }

  private *ownEntries(policy: string): Generator<ResidentEntry> {
    for (const key of this.table.keys(policy)) yield this.findOwn(policy, key)!;
  }

  private changed(resident: ResidentEntry): void {
    this.table.weigh(resident);
    this.journal.touch(resident);
  }

  /** False if there is no room, as when the journal was written with a larger heap. */
  private restore({ policy, key, stamped }: JournalItem): boolean {
    const { table } = this;
    this.log.rows++;
    const known = table.find(policy, key);
    if (known) table.remove(known);
    const pass = this.newPass();
    if (!stamped || !this.updater.review(stamped, policy, key, pass)) return true;
    // A journal may hold more keys that are full by now than the heap could.
    if (needlessAtUs(stamped) <= pass.nowUs) return true;
    if (!known && !this.parts.budget.hasRoom(policy, WIDE_SHARE)) return false;
    const resident = new ResidentEntry(policy, key);
    overwrite(resident, stamped);
    resident.isJournaled = true;
    table.add(resident);
    table.weigh(resident);
    return true;
  }

  private keepHouse(): void {
    this.journal.flush();
    if (this.isSweeping) return;
    this.isSweeping = true;
    this.sweep(this.wheel.takeDue(this.nowUs()))
      .catch((err: unknown) => this.parts.logger.error({ err }, 'Sweeping the ledger failed'))
      .finally(() => (this.isSweeping = false));
  }

  private sweep(residents: Iterable<ResidentEntry>): Promise<void> {
    return this.inTurns(residents, (resident, pass) => {
      if (resident.sharedBy) this.reviewShared(resident, pass);
      else this.reviewEntry(resident, pass);
      if (resident.isForgotten) return;
      const dueUs = resident.entry.holds ? pass.nowUs + LEASED_REVIEW_US : needlessAtUs(resident);
      this.wheel.add(resident, dueUs);
    });
  }

  private async inTurns(
    residents: Iterable<ResidentEntry>,
    visit: (resident: ResidentEntry, pass: LedgerPass) => void,
  ): Promise<void> {
    let pass = this.newPass();
    for (const resident of residents) {
      if (!resident.isForgotten) visit(resident, pass);
      if (!sliceIsOver()) continue;
      this.parts.announce(pass);
      await nextSlice();
      pass = this.newPass();
    }
    this.parts.announce(pass);
  }

  /** Puts an entry under the limit in force, and forgets it if it is full. */
  private reviewEntry(resident: ResidentEntry, pass: LedgerPass): void {
    const { limit } = resident.entry;
    const hasPolicy = this.updater.review(resident, resident.policy, resident.key, pass);
    if (!hasPolicy || !sameLimit(limit, resident.entry.limit)) this.journal.touch(resident);
    if (!hasPolicy || needlessAtUs(resident) <= pass.nowUs) this.forget(resident);
    else this.table.weigh(resident);
  }

  /** Its keys go together, unless their limits may have changed. */
  private reviewShared(shared: ResidentEntry, pass: LedgerPass): void {
    const { policy, stamp, untilUs } = shared;
    if (untilUs !== undefined || stamp !== this.updater.limits.ofPolicy(policy)?.stamp) {
      for (const key of this.table.keysOf(shared))
        this.reviewEntry(this.findOwn(policy, key)!, pass);
    } else if (needlessAtUs(shared) <= pass.nowUs) this.forget(shared);
  }

  private forget(resident: ResidentEntry): void {
    this.table.remove(resident);
    this.journal.forgotten(resident);
  }

  private newPass(): LedgerPass {
    return newPass(this.nowUs());
  }
}

function copyOf(resident: ResidentEntry): StampedEntry {
  return JSON.parse(toJson(resident)) as StampedEntry;
}
