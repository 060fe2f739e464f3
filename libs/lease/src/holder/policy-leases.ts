import { SPENT, fullAtUs, type Limit } from '@spillway/bucket';
import { leastCapacityForAllowance, type Policy } from '@spillway/contracts';
import { KeyMap } from '../key-map';
import { isQuota } from '../quota';
import { TUNING } from '../tuning';
import { HeldAllowances } from './allowances';
import { FleetSize } from './fleet-size';
import { KeyState } from './key-state';
import type { Membership } from './membership';

/** Figures for the usage report. */
export interface LeaseObserver {
  roundTrip(ms: number): void;
  recalled(): void;
  /** A key's spending was given up, to stay within a bound. */
  evicted(): void;
}

/** The keys of one policy at one instance. */
export class PolicyLeases {
  onOutage: Policy['onOutage'] = 'share';
  readonly fleetSize = new FleetSize();
  readonly allowances: HeldAllowances;
  wantsAllowances = false;
  /** Keys to look at in the next sweep. Each new key adds two, so sweeping outpaces any inflow. */
  sweepDue = 0;
  private readonly keys = new KeyMap<KeyState>();
  /** Keys that the ledger had no room for, oldest first, and until when each is left alone. */
  private readonly refused = new Map<KeyState, number>();
  private largestCapacity = 0;
  /** Keys added in this round of housekeeping, and in the last. */
  private newKeys = 0;
  private newKeysBefore = 0;

  constructor(
    readonly name: string,
    private readonly maxKeys: number,
    private readonly membership: Membership,
    readonly observer: LeaseObserver | undefined,
  ) {
    this.allowances = new HeldAllowances(membership);
  }

  get size(): number {
    return this.keys.size;
  }

  /** The holder's `tick` and `receive` drop keys, so look one up afresh for each decision. */
  find(key: string): KeyState | undefined {
    return this.keys.get(key);
  }

  /** Makes the state of a key that has none. */
  add(key: string, limit: Limit, plan: string | undefined, nowUs: number): KeyState {
    const state = new KeyState(this, key, limit, plan, nowUs);
    this.allowances.inform(state, nowUs);
    this.keys.set(key, state);
    this.sweepDue += 2;
    this.newKeys++;
    return state;
  }

  keepHouse(nowUs: number): void {
    this.sweepDue = Math.max(this.sweepDue, Math.ceil(this.size / TUNING.sweepParts));
    this.allowances.sweep(TUNING.sweepSlice, nowUs);
    this.newKeysBefore = this.newKeys;
    this.newKeys = 0;
  }

  /**
   * The ledger had no entry for this key, and has now heard all of it. Among many new keys, few
   * call again, so it is dropped: this instance then knows as much of it as any other does.
   */
  dropIfOneOfMany(state: KeyState): void {
    if (Math.max(this.newKeys, this.newKeysBefore) < TUNING.manyNewKeys) return;
    if (state.isBusy || state.adjustments || state.drawn > 0 || isQuota(state.limit)) return;
    // A key that is low is kept, so that its calls can be rejected in process.
    if (2 * state.known[SPENT]! > state.limit.capacity) return;
    this.drop(state);
    this.sweepDue = Math.max(0, this.sweepDue - 2);
  }

  /** The key's state, made if need be, under the limit that applies now. */
  stateOf(key: string, limit: Limit, plan: string | undefined, nowUs: number): KeyState {
    const state = this.find(key) ?? this.add(key, limit, plan, nowUs);
    if (state.limit !== limit || state.plan !== plan) state.follow(limit, plan, nowUs);
    return state;
  }

  /** How many instances use this policy, as the server last said. */
  setInstances(count: number, nowUs: number): void {
    this.fleetSize.tell(count, nowUs);
    this.seekAllowances(this.largestCapacity, nowUs);
  }

  /**
   * Asks for allowances on this policy, if its largest capacity is enough for any. Give 0 for a
   * quota, or where the ledger is not used.
   */
  seekAllowances(largestCapacity: number, nowUs: number): void {
    this.largestCapacity = largestCapacity;
    const wants = largestCapacity >= leastCapacityForAllowance(this.fleetSize.told);
    if (wants === this.wantsAllowances) return;
    this.wantsAllowances = wants;
    this.membership.restart(nowUs, nowUs);
  }

  /** The ledger has no room for this key. Such keys come in great numbers, so few of them are kept. */
  noteRefused(state: KeyState, nowUs: number): void {
    this.refused.delete(state);
    this.refused.set(state, nowUs + TUNING.failurePauseUs);
    if (this.refused.size <= 2 * TUNING.maxRefusedKeys) return;
    for (const oldest of [...this.refused.keys()].slice(0, -TUNING.maxRefusedKeys)) {
      this.refused.delete(oldest);
      if (!oldest.isBusy) this.drop(oldest);
    }
  }

  noteAccepted(state: KeyState): void {
    if (this.refused.size > 0) this.refused.delete(state);
  }

  isRefused(state: KeyState): boolean {
    return this.refused.size > 0 && this.refused.has(state);
  }

  wasJustRefused(state: KeyState, nowUs: number): boolean {
    return this.refused.size > 0 && nowUs < (this.refused.get(state) ?? -Infinity);
  }

  /** Looks at up to `most` keys, in turn, and drops those that have nothing left to say. */
  sweep(most: number, nowUs: number): void {
    const count = Math.min(most, this.sweepDue, this.keys.size);
    this.sweepDue = count < most ? 0 : this.sweepDue - count;
    for (let seen = 0; seen < count; seen++) {
      const [, state] = this.keys.next();
      if (state.isBusy) continue;
      if (this.isSpare(state, nowUs)) this.drop(state);
      else if (this.keys.size > this.maxKeys && this.mayEvict(state)) {
        if (state.adjustments) this.observer?.evicted();
        this.drop(state);
      }
    }
  }

  /** The last known balance is what an outage would start from, so it is kept until it is full. */
  private isSpare(state: KeyState, nowUs: number): boolean {
    const { demand, share } = state;
    const hasHistory = (demand ?? share) !== undefined && this.keys.size <= TUNING.manyKeys;
    const quietUs = nowUs - Math.max(state.lastSpendUs, demand?.lastCallUs ?? -Infinity);
    return (
      quietUs >= (hasHistory ? TUNING.rememberUs : TUNING.rememberBrieflyUs) &&
      state.phase === 'idle' &&
      (!state.adjustments || state.adjustments.isVoid(state.limit, nowUs)) &&
      fullAtUs(state.known, 0, state.limit) <= nowUs
    );
  }

  /** A key that is closed at the ledger, and not yet here, would come back with a whole allowance. */
  private mayEvict(state: KeyState): boolean {
    return state.drawn === 0 || state.isClosed || this.allowances.parts === Infinity;
  }

  private drop(state: KeyState): void {
    state.phase = 'dropped';
    this.keys.delete(state.key);
    this.noteAccepted(state);
  }
}
