import { accrualTimeUs, charge } from '@spillway/bucket';
import { SAFETY } from '../safety';
import { TUNING } from '../tuning';
import type { AskQueue } from './ask-queue';
import { floodStep, isKnownEmpty } from './cached-balance';
import { RecentDemand } from './demand';
import type { KeyState } from './key-state';
import type { LedgerConnection } from './connection';
import { peekInOutage, spendInOutage } from './outage';
import { LocalResult } from './outcome';

export function hasInHand(state: KeyState, cost: number, nowUs: number): boolean {
  return state.policy.allowances.covers(state, cost, nowUs) || hasOnLease(state, cost, nowUs);
}

export function hasOnLease({ lease }: KeyState, cost: number, nowUs: number): boolean {
  return lease !== undefined && lease.covers(cost, nowUs);
}

/** Counts a call that the allowance does not cover. */
export function noteCall(state: KeyState, cost: number, nowUs: number): void {
  (state.demand ??= new RecentDemand(nowUs)).noteCall(cost, nowUs);
  state.shortage?.noteCall(cost, nowUs);
}

/** Decides and spends in process, and queues the asks that keep doing so possible. */
export class LocalDecisions {
  constructor(
    private readonly queue: AskQueue,
    readonly connection: LedgerConnection,
  ) {}

  /** Charges nothing. A caller that will wait must reach the ledger once, to get a place in line. */
  peek(state: KeyState, cost: number, willWait: boolean, nowUs: number): LocalResult {
    if (hasInHand(state, cost, nowUs)) return LocalResult.admitted;
    return this.peekEmptyHanded(state, cost, willWait, nowUs);
  }

  peekEmptyHanded(state: KeyState, cost: number, willWait: boolean, nowUs: number): LocalResult {
    if (this.connection.isCutOff(state, nowUs)) return peekInOutage(state, cost, nowUs);
    if (isKnownEmpty(state, cost, nowUs)) {
      return willWait && !state.callers?.isInLine ? LocalResult.unknown : LocalResult.empty;
    }
    const step = willWait ? 'wait' : floodStep(state, cost, nowUs);
    if (step === 'wait') return LocalResult.unknown;
    if (step === 'fetch' && !state.exchange) this.queue.now(state, nowUs);
    return LocalResult.empty;
  }

  /** Carries out an admitting outcome of `peek`. */
  spend(state: KeyState, cost: number, outcome: LocalResult, nowUs: number): void {
    if (outcome === LocalResult.admittedInOutage) {
      spendInOutage(state, cost, nowUs);
      // For a key that the ledger has no room for, the report goes with its next call that asks.
      if (!state.policy.isRefused(state)) this.queue.now(state, nowUs);
    } else if (
      hasOnLease(state, cost, nowUs) &&
      !state.policy.allowances.covers(state, cost, nowUs)
    ) {
      this.spendLease(state, cost, nowUs);
    } else this.spendAllowance(state, cost, nowUs);
  }

  spendAllowance(state: KeyState, cost: number, nowUs: number): void {
    const { allowances } = state.policy;
    const isHalfSpent = 2 * (state.drawn + cost) * allowances.parts > state.limit.capacity;
    this.noteSpending(state, cost, isHalfSpent, nowUs);
    allowances.draw(state, cost);
    this.queue.draws++;
  }

  spendLease(state: KeyState, cost: number, nowUs: number): void {
    const lease = state.lease!;
    lease.enterWindow(state, nowUs);
    const isLow = (lease.tokens -= cost) <= lease.lowWater;
    if (isLow) lease.lowWater = -1;
    this.noteSpending(state, cost, isLow, nowUs);
    lease.unreported += cost;
  }

  /** Half of the error that `remaining` may have is for all instances' unreported spending. */
  private noteSpending(state: KeyState, cost: number, isLow: boolean, nowUs: number): void {
    const { limit, unreported } = state;
    const tolerated = limit.capacity / (2 * SAFETY.remainingParts * state.policy.fleetSize.told);
    if (isLow) this.queue.now(state, nowUs);
    else if (unreported + cost > tolerated) {
      if (unreported <= tolerated) this.reportPromptly(state, nowUs);
    } else if (unreported === 0) {
      const isRepeat = nowUs - state.lastSpendUs < TUNING.slowestReportUs;
      this.queue.reportSoon(state, isRepeat, nowUs);
    }
    state.lastSpendUs = nowUs;
    charge(state.known, 0, limit, cost, nowUs);
  }

  /** Unreported spending holds the refill back, which a bucket that refills in moments cannot bear. */
  private reportPromptly(state: KeyState, nowUs: number): void {
    const { limit } = state;
    const refillUs = accrualTimeUs(limit, limit.capacity);
    if (refillUs < TUNING.reportsPerRefill * TUNING.promptReportUs) this.queue.now(state, nowUs);
    else this.queue.reportSoon(state, false, nowUs);
  }
}
