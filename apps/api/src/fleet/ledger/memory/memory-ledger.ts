import type { Answer, Ask, AskBatch } from '@spillway/contracts';
import { isCopyable, type BalanceUpdate } from '@spillway/lease';
import { setTimeout as sleep } from 'node:timers/promises';
import { batchesOf, nextSlice, visitAll } from '../../../platform';
import { AlikeAsks } from '../alike-asks';
import { FAILED, newPass, type EntryUpdater, type LedgerPass } from '../entry-updater';
import type { FullPolicies } from '../full-policies';
import type {
  EntryChange,
  ChangedKeys,
  FastStore,
  EntryReader,
  EntryVisitor,
} from '../ledger-store';
import {
  NO_STAMP,
  overwrite,
  supersedes,
  toJson,
  type KeyedEntry,
  type StampedEntry,
} from '../stamped-entry';
import { EntryLifecycle, type EntryLifecycleParts } from './entry-lifecycle';
import { EntryTable, type ResidentEntry } from './entry-table';
import { Journal } from './journal';
import { readJournal, type JournalReaderParts } from './journal-reader';
import { SWEEP_INTERVAL_MS } from './sweep-wheel';

const SAVE_PATIENCE_MS = 10_000;
const UNSTORED = 'The ledger cannot be stored, so a crash would forget what rates have spent';

export interface MemoryLedgerParts extends EntryLifecycleParts, JournalReaderParts {
  readonly fullPolicies: FullPolicies;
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
  private readonly lifecycle: EntryLifecycle;
  private readonly journal: Journal;
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly parts: MemoryLedgerParts) {
    const { journalStore, term, clock, logger } = parts;
    this.updater = parts.updater;
    this.table = new EntryTable(parts.budget);
    this.journal = new Journal(journalStore, term, this.table, clock, logger);
    this.lifecycle = new EntryLifecycle(this.table, this.journal, parts);
  }

  /** Reads the journal, and starts to keep it. */
  async open(): Promise<void> {
    this.journal.continueFrom(await readJournal(this.table, this.parts));
    await this.lifecycle.reviewAllSoon();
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
      let resident = this.lifecycle.findOwn(name, key);
      let example: Ask | undefined;
      if (resident) {
        // A key that comes twice may be changing what others were to share.
        if (resident.entry.bornUs === pass.nowUs) results?.clear();
      } else {
        if (!budget.admits(limits, key)) return fullPolicies.refuse(name, 'SPILLWAY_LEDGER_MB');
        example = alike && updater.exampleFor(ask, limits, alike, pass.nowUs);
        const result = example && results!.get(example);
        if (result) return this.share(result, key, pass);
        resident = this.lifecycle.add(name, key, pass);
      }
      const updatesBefore = pass.updates.length;
      const answer = updater.answer(resident, limits, ask, holder, seq, pass);
      this.lifecycle.changed(resident);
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
    const resident = this.lifecycle.findOwn(policy, key);
    if (!resident) return;
    const pass = this.newPass();
    change(resident, pass);
    this.lifecycle.changed(resident);
    this.parts.announce(pass);
  }

  async keep({ policy, key, stamped }: KeyedEntry): Promise<void> {
    const limits = this.updater.limits.ofPolicy(policy);
    let resident = this.lifecycle.findOwn(policy, key);
    if (!limits) return;
    if (resident ? !supersedes(stamped, resident) : !this.parts.budget.admits(limits, key)) return;
    const pass = this.newPass();
    resident ??= this.lifecycle.add(limits.state.policy.name, key, pass);
    // Resolving its limit again has it share the objects of other entries.
    overwrite(resident, { ...stamped, stamp: NO_STAMP });
    this.updater.review(resident, policy, key, pass);
    this.lifecycle.changed(resident);
    this.parts.announce(pass);
  }

  async *entries(policy: string): AsyncGenerator<KeyedEntry[]> {
    for (const batch of batchesOf(this.lifecycle.ownEntries(policy))) {
      yield batch.map((resident) => ({ policy, key: resident.key, stamped: copyOf(resident) }));
      await nextSlice();
    }
  }

  async *visitAll<Result>(
    policies: ReadonlySet<string>,
    visit: EntryVisitor<Result>,
  ): AsyncGenerator<Result[]> {
    for (const policy of policies) {
      for (const batch of batchesOf(this.lifecycle.ownEntries(policy))) {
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
      const resident = this.lifecycle.findOwn(policy, key);
      if (!resident) return;
      // The compaction removes what the journal has of it, and nothing more is to be written.
      resident.isJournaled = false;
      this.lifecycle.forget(resident);
    });
    if (this.journal.isStalled || !(await this.journal.compact())) throw new Error(UNSTORED);
  }

  review(changes: ChangedKeys): Promise<void> {
    return this.lifecycle.review(changes);
  }

  async close({ save }: { save: boolean }): Promise<void> {
    clearInterval(this.timer);
    const impatience = sleep(SAVE_PATIENCE_MS, 'late', { ref: false });
    if (save && (await Promise.race([this.journal.drain(), impatience])) === 'late') {
      this.parts.logger.error('Stopping without having stored the latest spending');
    }
    this.journal.abandon();
  }

  private share({ resident, answer, update }: FirstResult, key: string, pass: LedgerPass): Answer {
    this.table.share(resident, key);
    if (update) pass.updates.push({ policy: resident.policy, key, update });
    return answer;
  }

  private keepHouse(): void {
    this.journal.flush();
    this.lifecycle
      .sweepDue()
      .catch((err: unknown) => this.parts.logger.error({ err }, 'Sweeping the ledger failed'));
  }

  private newPass(): LedgerPass {
    return newPass(this.nowUs());
  }
}

function copyOf(resident: ResidentEntry): StampedEntry {
  return JSON.parse(toJson(resident)) as StampedEntry;
}
