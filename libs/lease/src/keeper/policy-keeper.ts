import type { KeyBalance } from '@spillway/contracts';
import { PART_ROUNDING } from '../ledger/closure';
import type { BalanceUpdate, KeeperCommand, Unconfirmed } from '../ledger/balance-updates';
import { TUNING } from '../tuning';
import type { WorkBudget } from './budget';
import type { KeeperHost, VisitResult } from './host';
import type { NoticeBody } from './allowance-holder';
import { AllowanceShares, type AllowanceShare } from './allowance-shares';
import { WatchedKeys, balanceOf, type WatchedKey } from './watched-keys';

/**
 * withdrawn ─ an instance wants allowances ─▶ surveying ─ all low keys are known ─▶ granting
 *     ▲─────────────── a bound is passed, or the last instance is long gone ───────────┘
 */
export type KeeperState = 'withdrawn' | 'surveying' | 'granting';

/** What the keepers of all policies have in common. */
export interface KeeperServices {
  readonly host: KeeperHost;
  /** Until then a former keeper's instances may hold allowances, so none is granted or freed. */
  readonly notBeforeUs: number;
  isStopping: boolean;
  readonly watched: { keys: number };
  readonly duePushes: WorkBudget;
  readonly optionalPushes: WorkBudget;
  /** Notices are numbered across policies, so that an instance confirms them all with one number. */
  nextSeq(): number;
  wake(policy: PolicyKeeper, atUs: number): void;
}

/** By the notice that closed a key. Undefined while some member may yet confirm in time. */
type UnconfirmedBySeq = Map<number, Unconfirmed | undefined>;

const FULL: BalanceUpdate = { spent: 0, carry: 0, fullAtUs: 0, fullInUs: 0, isDue: false };

/** Keeps one policy's allowances: who holds them, and which keys they are not good for. */
export class PolicyKeeper {
  readonly shares = new AllowanceShares();
  state: KeeperState = 'withdrawn';
  /** When it next has something to do. */
  dueUs = Infinity;
  /** Some closure or cut waits for a member to confirm. */
  awaitsMembers = false;
  private readonly keys: WatchedKeys;
  private readonly unsent = new Set<WatchedKey>();
  /** Closed keys whose entries wait for a release, and those whose release left a silent member's part out. */
  private readonly closing = new Set<WatchedKey>();
  private readonly partlyReleased = new Set<WatchedKey>();
  private isOverloaded = false;
  private surveyAtUs = 0;
  private surveys = 0;
  private sweepAtUs = Infinity;
  private vacantSinceUs = Infinity;

  constructor(
    readonly name: string,
    private readonly shared: KeeperServices,
  ) {
    this.keys = new WatchedKeys(shared.watched);
  }

  /** Whether any instance may hold allowances, now or before the next survey. */
  get covers(): boolean {
    return this.state !== 'withdrawn' || this.shares.partInUse > 0;
  }

  get isIdle(): boolean {
    return this.state === 'withdrawn' && this.shares.size + this.keys.size === 0;
  }

  note(key: string, update: BalanceUpdate, nowUs: number): void {
    const { duePushes, optionalPushes } = this.shared;
    let watched = this.keys.find(key);
    const closes = (update.isDue && update.closure && !watched?.closed) === true;
    const isNew = closes || watched?.update.fullAtUs !== update.fullAtUs;
    if (!watched && !this.isWorthWatching(update)) return;

    let isPushed = isNew && this.state === 'granting';
    if (isPushed && !(watched && this.unsent.has(watched))) {
      isPushed = (update.isDue ? duePushes : optionalPushes).take(this.shares.size, nowUs);
      if (!isPushed && update.isDue) this.withdraw(true, nowUs);
      if (!isPushed && !watched && !closes) return;
    }
    watched ??= this.keys.add(key, update, nowUs);
    this.hear(watched, update, nowUs);
    if (isPushed) this.push(watched, nowUs + TUNING.pushUs);
    if (this.state !== 'withdrawn' && this.keys.fullness > 1) this.withdraw(true, nowUs);
  }

  withdraw(isOverloaded: boolean, nowUs: number): void {
    this.state = 'withdrawn';
    this.isOverloaded = isOverloaded;
    this.surveyAtUs = isOverloaded ? nowUs + TUNING.withdrawalUs : nowUs;
    for (const share of this.shares.all) share.toldInSeq = Infinity;
    this.sweepSoon(nowUs);
  }

  get surveyDueUs(): number {
    const isWanted = this.state === 'withdrawn' && this.shares.size > 0 && !this.shared.isStopping;
    return isWanted ? this.surveyAtUs : Infinity;
  }

  /** Returns the function that ends this survey. */
  beginSurvey(): (isComplete: boolean, nowUs: number) => void {
    const survey = ++this.surveys;
    this.state = 'surveying';
    return (isComplete, nowUs) => {
      if (survey !== this.surveys || this.state !== 'surveying') return;
      this.state = isComplete ? 'granting' : 'withdrawn';
      this.isOverloaded = false;
      this.surveyAtUs = nowUs + TUNING.renewalUs;
      this.shared.wake(this, nowUs);
    };
  }

  sweepSoon(atUs: number): void {
    this.sweepAtUs = Math.min(this.sweepAtUs, atUs);
    this.shared.wake(this, atUs);
  }

  /** A member that was overdue has confirmed something. */
  finishReleases(nowUs: number): void {
    for (const watched of this.partlyReleased) this.closing.add(watched);
    this.shared.wake(this, nowUs);
  }

  step(nowUs: number): void {
    const { notBeforeUs } = this.shared;
    this.watchVacancy(nowUs);
    this.shared.wake(this, this.surveyDueUs);
    if (nowUs < notBeforeUs) return this.shared.wake(this, notBeforeUs);

    const isCutting = this.shares.rebalance(this.state === 'granting');
    this.notify(nowUs);
    const parts: UnconfirmedBySeq = new Map();
    for (const watched of [...this.closing]) this.release(watched, parts, nowUs);
    if (nowUs >= this.sweepAtUs) this.sweep(parts, nowUs);
    else this.shared.wake(this, this.sweepAtUs);
    this.awaitsMembers = isCutting || this.closing.size > 0;
  }

  private isWorthWatching(update: BalanceUpdate): boolean {
    if (this.state === 'withdrawn') return (update.closure?.part ?? 0) > 0;
    return update.isDue || (update.spent > 0 && this.keys.fullness < TUNING.optionalTablePart);
  }

  private hear(watched: WatchedKey, update: BalanceUpdate, nowUs: number): void {
    watched.update = update;
    watched.heardAtUs = nowUs;
    if (update.closure && !watched.closed) {
      watched.closed = { atUs: nowUs, seq: Infinity };
      this.push(watched, nowUs);
    }
    if (update.closure?.isAwaited && !this.closing.has(watched)) {
      this.closing.add(watched);
      this.shared.wake(this, nowUs);
    }
    this.sweepSoon(nowUs + TUNING.keeperSweepUs);
  }

  private push(watched: WatchedKey, atUs: number): void {
    this.unsent.add(watched);
    this.shared.wake(this, atUs);
  }

  /** A job that ends and starts again should not cost a survey each time. */
  private watchVacancy(nowUs: number): void {
    const isVacant = this.shares.size === 0 && this.state !== 'withdrawn';
    this.vacantSinceUs = isVacant ? Math.min(this.vacantSinceUs, nowUs) : Infinity;
    const endsUs = this.vacantSinceUs + TUNING.withdrawalUs;
    if (nowUs >= endsUs) this.withdraw(false, nowUs);
    else this.shared.wake(this, endsUs);
  }

  /** Sends each member what it has not heard, in one notice. */
  private notify(nowUs: number): void {
    const seq = this.shared.nextSeq();
    let closes = false;
    for (const { closed } of this.unsent) {
      if (closed?.seq !== Infinity) continue;
      closed.seq = seq;
      closes = true;
    }
    const balances = Array.from(this.unsent, (watched) => balanceOf(watched, nowUs));
    this.unsent.clear();

    let table: KeyBalance[] | undefined;
    let tableKeys = 0;
    for (const share of this.shares.all) {
      if (share.divisor > 0 && !share.hasTable) {
        if (tableKeys >= TUNING.tableKeysPerPush) {
          this.shared.wake(this, nowUs + TUNING.pushUs);
          continue;
        }
        table ??= Array.from(this.keys.all, (watched) => balanceOf(watched, nowUs));
        tableKeys += table.length;
        this.tell(share, seq, { balances: table, whole: true });
      } else if (share.toldInSeq === Infinity) {
        const overloaded = this.isOverloaded;
        this.tell(share, seq, share.divisor > 0 ? { balances } : { whole: true, overloaded });
      } else if (share.divisor > 0 && balances.length > 0) {
        share.member.notify(seq, { policy: this.name, balances, urgent: closes });
      }
    }
  }

  private tell(share: AllowanceShare, seq: number, body: NoticeBody): void {
    share.toldInSeq = seq;
    share.hasTable = share.divisor > 0;
    if (share.hasTable) share.heldSinceSeq = Math.min(share.heldSinceSeq, seq);
    share.member.notify(seq, { policy: this.name, divisor: share.divisor, urgent: true, ...body });
  }

  /** Frees what no instance can spend any more. */
  private release(watched: WatchedKey, parts: UnconfirmedBySeq, nowUs: number): void {
    const { closed, update } = watched;
    if (watched.isVisiting || closed?.seq === Infinity) return;
    if (!closed || !update.closure) return void this.closing.delete(watched);
    if (!parts.has(closed.seq)) parts.set(closed.seq, this.stillOut(closed, nowUs));
    const out = parts.get(closed.seq);
    if (!out) return;
    this.closing.delete(watched);
    if (out.part > 0) this.partlyReleased.add(watched);
    else this.partlyReleased.delete(watched);
    if (!update.closure.isAwaited && out.part >= update.closure.part - PART_ROUNDING) return;
    this.visit(watched, { type: 'release', closedAtUs: update.closure.atUs, ...out });
  }

  private stillOut(closed: { atUs: number; seq: number }, nowUs: number): Unconfirmed | undefined {
    const sinceUs = Math.max(closed.atUs, this.shared.notBeforeUs);
    let part = 0;
    let silentForUs = Infinity;
    let isAwaited = false;
    for (const share of this.shares.unconfirmed(closed.seq)) {
      const { member } = share;
      const overdueUs = sinceUs + member.patienceUs;
      if (nowUs >= overdueUs) member.silentSinceUs ??= sinceUs;
      part += share.part;
      if (member.silentSinceUs === undefined) {
        isAwaited = true;
        this.shared.wake(this, overdueUs);
      } else {
        member.overdueSeq = Math.max(member.overdueSeq, closed.seq);
        silentForUs = Math.min(silentForUs, nowUs - member.silentSinceUs);
      }
    }
    return isAwaited ? undefined : { part, silentForUs };
  }

  /** Finishes partial releases, opens the keys that have refilled, and forgets those that are full. */
  private sweep(parts: UnconfirmedBySeq, nowUs: number): void {
    let nextUs = Infinity;
    this.sweepAtUs = Infinity;
    for (const watched of this.keys.all) {
      const { update, closed, heardAtUs } = watched;
      if (watched.isVisiting) continue;
      const isHeld = closed !== undefined && (update.closure?.part ?? 0) > 0;
      const dueUs = heardAtUs + update.fullInUs;
      const opensUs = Math.max(dueUs, (closed?.atUs ?? 0) + TUNING.shortestClosureUs);
      if (isHeld) {
        this.release(watched, parts, nowUs);
        nextUs = nowUs;
      } else if (this.state === 'withdrawn' || (!closed && nowUs >= dueUs)) {
        if (!this.closing.has(watched)) this.forget(watched);
        else nextUs = nowUs;
      } else if (closed && nowUs >= opensUs) this.visit(watched, { type: 'open' });
      else nextUs = Math.min(nextUs, closed ? opensUs : dueUs);
    }
    this.sweepSoon(Math.max(nextUs, nowUs + TUNING.keeperSweepUs));
  }

  private forget(watched: WatchedKey): void {
    this.keys.delete(watched);
    this.partlyReleased.delete(watched);
    // Members forget an open key by themselves, but must hear that a closed one has opened.
    if (this.state === 'withdrawn') this.unsent.delete(watched);
  }

  private visit(watched: WatchedKey, command: KeeperCommand): void {
    const { host } = this.shared;
    const updateBefore = watched.update;
    watched.isVisiting = true;
    host.visit(this.name, watched.key, command, (result) => {
      watched.isVisiting = false;
      this.visited(watched, command, result, watched.update !== updateBefore, host.nowUs());
    });
  }

  private visited(
    watched: WatchedKey,
    command: KeeperCommand,
    result: VisitResult,
    hasHeardSince: boolean,
    nowUs: number,
  ): void {
    if (result === 'failed') return this.sweepSoon(nowUs + TUNING.keeperSweepUs);
    const update = result === 'absent' ? FULL : result;
    // The entry may have closed again since, and that update may have overtaken this.
    const later = hasHeardSince && watched.update.closure;
    const isOvertaken =
      later && later.atUs > (update.closure?.atUs ?? -Infinity) && later.isAwaited;
    if (command.type === 'open' && !update.closure && !isOvertaken) {
      watched.closed = undefined;
      this.push(watched, nowUs + TUNING.pushUs);
    }
    this.hear(watched, isOvertaken ? watched.update : update, nowUs);
    if (this.closing.has(watched)) this.shared.wake(this, nowUs);
  }
}
