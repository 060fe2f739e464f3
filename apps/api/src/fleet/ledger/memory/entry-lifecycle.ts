import { sameLimit } from '@spillway/bucket';
import { nextSlice, sliceIsOver, visitAll } from '../../../platform';
import type { LedgerClock } from '../clock';
import { newPass, type EntryUpdater, type LedgerPass } from '../entry-updater';
import type { Announce, ChangedKeys } from '../ledger-store';
import { needlessAtUs } from '../stamped-entry';
import { ResidentEntry, type EntryTable } from './entry-table';
import type { Journal } from './journal';
import { SweepWheel } from './sweep-wheel';

/** While leases are out, nobody can say when an entry will be full. */
const LEASED_REVIEW_US = 2e6;
/** Most new keys are full again by then, and are looked at just once. */
const FIRST_REVIEW_US = 1e6;

export interface EntryLifecycleParts {
  readonly updater: EntryUpdater;
  readonly clock: LedgerClock;
  readonly announce: Announce;
}

/** Gives keys their entries, keeps those under the limit in force, and forgets them once they are full. */
export class EntryLifecycle {
  private readonly wheel: SweepWheel<ResidentEntry>;
  private isSweeping = false;

  constructor(
    private readonly table: EntryTable,
    private readonly journal: Journal,
    private readonly parts: EntryLifecycleParts,
  ) {
    this.wheel = new SweepWheel(parts.clock.nowUs());
  }

  /** For a table that was filled from the journal. */
  reviewAllSoon(): Promise<void> {
    return visitAll(this.table.values(), (resident) => this.wheel.add(resident, 0));
  }

  add(policy: string, key: string, { nowUs }: LedgerPass): ResidentEntry {
    const resident = new ResidentEntry(policy, key);
    this.table.add(resident);
    this.wheel.add(resident, nowUs + FIRST_REVIEW_US);
    return resident;
  }

  /** The key's entry, which it shares with no other from now on. */
  findOwn(policy: string, key: string): ResidentEntry | undefined {
    const resident = this.table.find(policy, key);
    if (!resident?.sharedBy) return resident;
    const own = this.table.separate(resident, key);
    this.wheel.add(own, this.parts.clock.nowUs() + FIRST_REVIEW_US);
    if (!own.isJournaled) this.journal.touch(own);
    return own;
  }

  *ownEntries(policy: string): Generator<ResidentEntry> {
    for (const key of this.table.keys(policy)) yield this.findOwn(policy, key)!;
  }

  changed(resident: ResidentEntry): void {
    this.table.weigh(resident);
    this.journal.touch(resident);
  }

  forget(resident: ResidentEntry): void {
    this.table.remove(resident);
    this.journal.forgotten(resident);
  }

  async review(changes: ChangedKeys): Promise<void> {
    let reviewed = 0;
    for (const [policy, keys] of changes) {
      const residents = keys
        ? [...keys].flatMap((key) => this.findOwn(policy, key) ?? [])
        : this.ownEntries(policy);
      await this.inSlices(residents, (resident, pass) => {
        this.reviewEntry(resident, pass);
        if (!keys) reviewed++;
      });
    }
    // The wheel has them by when they would have been full, and would keep their memory till then.
    if (reviewed > this.table.size / 2) await this.sweep(this.wheel.takeAll());
  }

  async sweepDue(): Promise<void> {
    if (this.isSweeping) return;
    this.isSweeping = true;
    await this.sweep(this.wheel.takeDue(this.parts.clock.nowUs())).finally(
      () => (this.isSweeping = false),
    );
  }

  private sweep(residents: Iterable<ResidentEntry>): Promise<void> {
    return this.inSlices(residents, (resident, pass) => {
      if (resident.sharedBy) this.reviewShared(resident, pass);
      else this.reviewEntry(resident, pass);
      if (resident.isForgotten) return;
      const dueUs = resident.entry.holds ? pass.nowUs + LEASED_REVIEW_US : needlessAtUs(resident);
      this.wheel.add(resident, dueUs);
    });
  }

  private async inSlices(
    residents: Iterable<ResidentEntry>,
    visit: (resident: ResidentEntry, pass: LedgerPass) => void,
  ): Promise<void> {
    const { clock, announce } = this.parts;
    let pass = newPass(clock.nowUs());
    for (const resident of residents) {
      if (!resident.isForgotten) visit(resident, pass);
      if (!sliceIsOver()) continue;
      announce(pass);
      await nextSlice();
      pass = newPass(clock.nowUs());
    }
    announce(pass);
  }

  /** Puts an entry under the limit in force, and forgets it if it is full. */
  private reviewEntry(resident: ResidentEntry, pass: LedgerPass): void {
    const { limit } = resident.entry;
    const hasPolicy = this.parts.updater.review(resident, resident.policy, resident.key, pass);
    if (!hasPolicy || !sameLimit(limit, resident.entry.limit)) this.journal.touch(resident);
    if (!hasPolicy || needlessAtUs(resident) <= pass.nowUs) this.forget(resident);
    else this.table.weigh(resident);
  }

  /** Its keys go together, unless their limits may have changed. */
  private reviewShared(shared: ResidentEntry, pass: LedgerPass): void {
    const { policy, stamp, untilUs } = shared;
    if (untilUs !== undefined || stamp !== this.parts.updater.limits.ofPolicy(policy)?.stamp) {
      for (const key of this.table.keysOf(shared))
        this.reviewEntry(this.findOwn(policy, key)!, pass);
    } else if (needlessAtUs(shared) <= pass.nowUs) this.forget(shared);
  }
}
