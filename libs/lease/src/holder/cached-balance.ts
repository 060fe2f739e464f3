// What an instance's copy of a bucket lets it say without asking.
import { SPENT, balance, charge, readyAtUs, restore, settle } from '@spillway/bucket';
import type { Answer } from '@spillway/contracts';
import { TUNING } from '../tuning';
import { FloodDetector, floodGraceUs, floodPaceUs } from './flood';
import type { KeyState } from './key-state';

/** A bucket that the keeper pushed, on this instance's clock. */
export interface PushedBalance {
  readonly spent: number;
  readonly carry: number;
  readonly atUs: number;
}

export function adoptAnswered(
  state: KeyState,
  answer: Answer,
  sentAtUs: number,
  nowUs: number,
): void {
  const { adjustments } = state;
  state.roundTripUs = nowUs - sentAtUs;
  state.withheld = answer.recalling ? 0 : (answer.withheld ?? 0);
  // While outage spending is unacknowledged, the copy is this instance's share and knows better.
  if (adjustments?.outageSpent) return;
  restoreCopy(state, answer.spent ?? 0, answer.carry ?? 0, sentAtUs);
  state.heardAtUs = adjustments?.refund ? -Infinity : sentAtUs;
}

const PUSHED = [0, 0, 0];

export function adoptPushed(state: KeyState, pushed: PushedBalance, nowUs: number): void {
  const { limit, known } = state;
  // What was withheld may be what has now been spent, and must not count twice.
  if (limit.resets !== null || (state.withheld > 0 && nowUs < trustedUntilUs(state))) return;
  // The ledger may have had another limit for the key.
  const spent = Math.min(pushed.spent, limit.capacity);
  const carry = Math.min(pushed.carry, limit.periodUs - 1);
  if (state.exchange || state.adjustments) {
    // It may or may not count what this instance has said since, so it can only lower the copy.
    restore(PUSHED, 0, spent + state.unreported, carry, pushed.atUs);
    settle(known, 0, limit, nowUs);
    if (settle(PUSHED, 0, limit, nowUs) <= known[SPENT]!) return;
  }
  state.withheld = 0;
  restoreCopy(state, spent, carry, pushed.atUs);
}

function restoreCopy(state: KeyState, spent: number, carry: number, atUs: number): void {
  const { known, limit, unreported } = state;
  restore(known, 0, spent, carry, atUs);
  if (unreported > 0) charge(known, 0, limit, unreported, atUs);
}

/** −Infinity if the tokens are there: a callback may have settled the copy on a later clock reading than ours. */
function readyByCopyUs({ known, limit, withheld }: KeyState, cost: number): number {
  if (balance(known, 0, limit, -Infinity) >= cost + withheld) return -Infinity;
  return readyAtUs(known, 0, limit, cost + withheld);
}

function trustedUntilUs(state: KeyState): number {
  const { heardAtUs, withheld, callers } = state;
  if (withheld === 0) return heardAtUs + TUNING.emptyTrustedUs;
  if (!callers?.isInLine) return heardAtUs + TUNING.withheldTrustedUs;
  // The copy stops at the capacity, so it never shows that a line longer than that has been served.
  return Math.min(heardAtUs + TUNING.emptyTrustedUs, callers.turnAtUs);
}

/** Whether the ledger is known to have too few tokens. */
export function isKnownEmpty(state: KeyState, cost: number, nowUs: number): boolean {
  return nowUs < trustedUntilUs(state) && nowUs < readyByCopyUs(state, cost);
}

/** What a flood's call does once tokens may be due: nothing yet, fetch them for later calls, or wait for them. */
export function floodStep(state: KeyState, cost: number, nowUs: number): 'none' | 'fetch' | 'wait' {
  const { shortage, limit } = state;
  if (!shortage?.isFlood(nowUs)) return 'wait';
  const staleForUs = nowUs - trustedUntilUs(state);
  const dueForUs = nowUs - Math.max(state.heardAtUs, state.lastSpendUs, shortage.knownEmptyAtUs);
  if (staleForUs >= TUNING.floodPauseUs) return 'wait';
  if (nowUs < readyByCopyUs(state, cost)) return 'fetch';
  if (dueForUs >= floodGraceUs(limit, cost)) return 'wait';
  // A burst is over before a fetch returns, and there may be no later call to use that many tokens.
  const isBurst = shortage.burstTokens(nowUs) > Math.max(cost, TUNING.burstPart * limit.capacity);
  const muchDue = Math.ceil(TUNING.burstAsksAtPart * limit.capacity);
  if (isBurst && nowUs >= readyByCopyUs(state, muchDue)) return 'wait';
  return staleForUs >= 0 || dueForUs >= floodPaceUs(limit, cost) ? 'fetch' : 'none';
}

/** Sets when a refused call may pass. The copy is dated from its ask, so a round trip is added. */
export function setRetry(state: KeyState, cost: number, nowUs: number): void {
  let readyUs = readyByCopyUs(state, cost);
  if (readyUs === Infinity && readyAtUs(state.known, 0, state.limit, cost) < Infinity) {
    readyUs = nowUs + TUNING.emptyTrustedUs;
  }
  state.retryAtUs = Math.max(readyUs + state.roundTripUs, nowUs + 1);
}

export function noteShort(state: KeyState, nowUs: number): FloodDetector {
  state.shortage ??= new FloodDetector(state.limit, nowUs);
  state.shortage.noteShort(nowUs);
  return state.shortage;
}

/** Records the refusal of a call that will not wait. */
export function reject(state: KeyState, cost: number, nowUs: number): void {
  const shortage = noteShort(state, nowUs);
  if (nowUs < readyByCopyUs(state, cost)) shortage.knownEmptyAtUs = nowUs;
  setRetry(state, cost, nowUs);
  const pauseEndsUs = nowUs + TUNING.floodPauseUs;
  if (state.retryAtUs < pauseEndsUs && shortage.isFlood(nowUs)) {
    state.retryAtUs = Math.min(state.retryAtUs + floodGraceUs(state.limit, cost), pauseEndsUs);
  }
}
