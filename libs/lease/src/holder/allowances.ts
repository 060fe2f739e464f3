import { settle } from '@spillway/bucket';
import { ALLOWANCE_PARTS, type AskReason, type KeyBalance } from '@spillway/contracts';
import { KeyMap } from '../key-map';
import { isQuota } from '../quota';
import { TUNING } from '../tuning';
import { adoptPushed, type PushedBalance } from './cached-balance';
import type { KeyState } from './key-state';

interface WatchedBalance extends PushedBalance {
  readonly isClosed: boolean;
  readonly forgetAtUs: number;
}

/** The right to use allowances, which one instance has for all its policies or for none. */
export interface AllowanceRight {
  readonly untilUs: number;
}

/** One instance's allowances on the keys of one policy. */
export class HeldAllowances {
  /** An allowance is one part in this many of a key's capacity. */
  parts = Infinity;
  isOverloaded = false;
  /** The keys whose `unacknowledgedDraws` are above 0. */
  readonly unacknowledged = new Set<KeyState>();
  /** The keeper's table: keys that must not be taken to be full. */
  private watched = new KeyMap<WatchedBalance>();

  constructor(private readonly right: AllowanceRight) {}

  get watchedKeys(): number {
    return this.watched.size;
  }

  covers(state: KeyState, cost: number, nowUs: number): boolean {
    const { limit, drawn } = state;
    return (
      (drawn + cost) * this.parts <= limit.capacity &&
      !state.isClosed &&
      nowUs < this.right.untilUs &&
      !isQuota(limit) &&
      // The ledger closes a key at half, and may not know yet: after a late charge, or a lower limit.
      2 * settle(state.known, 0, limit, nowUs) <= limit.capacity &&
      (state.unacknowledgedDraws > 0 || this.unacknowledged.size < TUNING.maxUnacknowledgedKeys)
    );
  }

  draw(state: KeyState, cost: number): void {
    if (state.unacknowledgedDraws === 0 && cost > 0) this.unacknowledged.add(state);
    state.drawn += cost;
    state.unacknowledgedDraws += cost;
    state.unreportedDraws += cost;
  }

  /** The ledger has acknowledged `tokens`. Unless it has closed the key, the allowance is whole again. */
  acknowledged(state: KeyState, tokens: number, isRenewed: boolean): void {
    state.unacknowledgedDraws -= tokens;
    if (isRenewed) state.drawn = state.unacknowledgedDraws;
    if (tokens > 0 && state.unacknowledgedDraws === 0) this.unacknowledged.delete(state);
  }

  /** Whether the ledger keeps back too little for what this key has spent, once the keeper is told so. */
  isOverdrawn(state: KeyState): boolean {
    if (state.unacknowledgedDraws === 0) return false;
    return state.isClosed || state.unacknowledgedDraws * this.parts > state.limit.capacity;
  }

  whyNot(state: KeyState, nowUs: number): AskReason {
    const { limit, policy } = state;
    const parts = this.parts < Infinity ? this.parts : ALLOWANCE_PARTS * policy.fleetSize.told;
    if (isQuota(limit)) return 'quota';
    if (limit.capacity < parts) return 'smallLimit';
    if (this.isOverloaded || this.unacknowledged.size >= TUNING.maxUnacknowledgedKeys)
      return 'overload';
    if (this.parts === Infinity || nowUs >= this.right.untilUs) return 'noAllowance';
    return state.isClosed || 2 * state.remaining(nowUs) < limit.capacity ? 'nearLimit' : 'burst';
  }

  /** Gives a new record what the keeper has said of its key. */
  inform(state: KeyState, nowUs: number): void {
    const watched = this.watched.size > 0 ? this.watched.get(state.key) : undefined;
    if (!watched) return;
    state.isClosed = watched.isClosed;
    adoptPushed(state, watched, nowUs);
  }

  /** `sentAtUs` is the earliest that the notice can have left, so the copy errs high. */
  hear(balance: KeyBalance, state: KeyState | undefined, sentAtUs: number, nowUs: number): void {
    const { key, spent, carry, closed: isClosed = false } = balance;
    const atUs = Math.floor(sentAtUs - balance.agoUs);
    const watched = { spent, carry, atUs, isClosed, forgetAtUs: nowUs + balance.forUs };
    this.watched.set(key, watched);
    if (!state) return;
    if (state.isClosed && !isClosed) state.drawn = state.unacknowledgedDraws;
    state.isClosed = isClosed;
    adoptPushed(state, watched, nowUs);
  }

  forgetTable(find: (key: string) => KeyState | undefined): void {
    for (const [key, { isClosed }] of this.watched.entries()) {
      const state = isClosed && find(key);
      if (state) state.isClosed = false;
    }
    this.watched = new KeyMap();
  }

  /** Looks at up to `most` balances, in turn, and forgets those that are full again. */
  sweep(most: number, nowUs: number): void {
    for (let left = Math.min(most, this.watched.size); left > 0; left--) {
      const [key, { isClosed, forgetAtUs }] = this.watched.next();
      if (!isClosed && nowUs >= forgetAtUs) this.watched.delete(key);
    }
  }
}
