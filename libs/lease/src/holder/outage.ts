// Calls that must be decided while the ledger is out of reach.
import { balance, charge, readyAtUs, settle } from '@spillway/bucket';
import { isQuota } from '../quota';
import { TUNING } from '../tuning';
import type { KeyState } from './key-state';
import { LocalResult } from './outcome';

/** What `onOutage` says of a call. Nothing is charged. */
export function peekInOutage(state: KeyState, cost: number, nowUs: number): LocalResult {
  const { policy, known, limit } = state;
  if (policy.onOutage === 'allow') return LocalResult.admittedInOutage;
  if (isSpentQuota(state, cost, nowUs)) return LocalResult.empty;
  if (policy.onOutage === 'deny') state.retryAtUs = nowUs + TUNING.outageRetryUs;
  else {
    // A share too small for one call admits one from a full bucket, and then pays it off.
    const needed = Math.min(shareCost(state, cost, nowUs), limit.capacity);
    if (settle(known, 0, limit, nowUs) + needed <= limit.capacity)
      return LocalResult.admittedInOutage;
    const shareReadyUs = readyAtUs(known, 0, limit, needed);
    state.retryAtUs = Math.min(shareReadyUs, nowUs + TUNING.longestOutageRetryUs);
  }
  return LocalResult.refusedInOutage;
}

/** The ledger would refuse it too. A copy that is in doubt may hold a share's spending, at a share's price. */
function isSpentQuota({ known, limit, heardAtUs }: KeyState, cost: number, nowUs: number): boolean {
  return isQuota(limit) && heardAtUs > -Infinity && balance(known, 0, limit, nowUs) < cost;
}

export function spendInOutage(state: KeyState, cost: number, nowUs: number): void {
  if (state.policy.onOutage === 'share') {
    charge(state.known, 0, state.limit, shareCost(state, cost, nowUs), nowUs);
  }
  const adjustments = state.adjustmentsAt(nowUs);
  adjustments.outageSpent += cost;
  adjustments.outageSinceUs = Math.min(adjustments.outageSinceUs, nowUs);
  state.doubtBalance();
}

/** A tenth of the limit is the whole limit at ten times the price. Rounding is on the running total. */
function shareCost(state: KeyState, cost: number, nowUs: number): number {
  const adjustments = state.adjustmentsAt(nowUs);
  const part = (adjustments.outagePart ??= Math.max(
    1 / state.policy.fleetSize.at(nowUs),
    state.share?.part(nowUs) ?? 0,
  ));
  const spent = adjustments.outageSpent;
  return Math.round((spent + cost) / part) - Math.round(spent / part);
}
