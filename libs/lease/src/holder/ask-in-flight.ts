import { readyAtUs, type Limit } from '@spillway/bucket';
import type { Answer, Ask } from '@spillway/contracts';
import { SAFETY, atShortest } from '../safety';
import { TUNING } from '../tuning';
import { adoptAnswered, noteShort } from './cached-balance';
import type { KeyState } from './key-state';
import { Lease } from './lease';
import { isSameTrafficClass, type PendingRequest } from './pending-call';
import { TrafficShare } from './traffic-share';

/** One ask, and what is needed to make sense of its answer. */
export interface AskInFlight {
  readonly state: KeyState;
  readonly limit: Limit;
  ask: Ask;
  requests: readonly PendingRequest[];
}

const NO_REQUESTS: readonly PendingRequest[] = [];

/** Turns all that the key has to say into an ask. Unless it `mayLease`, it gives its lease back. */
export function composeAsk(
  state: KeyState,
  maxCalls: number,
  mayLease: boolean,
  nowUs: number,
): AskInFlight {
  const { lease, limit } = state;
  const ask: Ask = { policy: state.policy.name, key: state.key };
  if (state.plan !== undefined) ask.plan = state.plan;
  addReport(ask, state, nowUs);
  const requests = addCalls(ask, state, maxCalls);

  const isRecalled = lease?.isRecalled ?? false;
  if (lease) {
    const hasEnded = isRecalled || !mayLease || nowUs >= lease.usableUntilUs;
    if (requests.length > 0 || hasEnded) lease.tokens = 0;
    lease.isRecalled = false;
  }
  addLeaseTerms(ask, state, mayLease && (!isRecalled || requests.length > 0), nowUs);

  state.phase = 'asking';
  state.askAgain = false;
  return (state.exchange = { state, limit, ask, requests });
}

function addReport(ask: Ask, state: KeyState, nowUs: number): void {
  if (state.lease?.unreported) state.lease.enterWindow(state, nowUs);
  state.lease?.report(ask);
  if (state.unreportedDraws > 0) ask.drawn = state.unreportedDraws;
  if (ask.spent || ask.drawn) ask.spentAgoUs = Math.max(0, atShortest(nowUs - state.lastSpendUs));
  state.adjustments?.report(ask, state.limit, nowUs);
  state.unreportedDraws = 0;
  state.adjustments = undefined;
}

/** One ask has one horizon and one traffic class, so it takes the oldest calls for as long as they agree on those. */
function addCalls(ask: Ask, { callers }: KeyState, maxCalls: number): readonly PendingRequest[] {
  if (!callers) return NO_REQUESTS;
  const waiting = callers.waiting?.filter(({ call }) => !call.isDecided) ?? [];
  const { horizonUs, trafficClass } = waiting[0]?.call ?? {};
  const calls: number[] = [];
  for (const { call, cost } of waiting) {
    if (call.horizonUs !== horizonUs || calls.length === maxCalls) break;
    if (!isSameTrafficClass(call.trafficClass, trafficClass)) break;
    calls.push(cost);
    if (call.needsEscrow) ask.escrow = true;
    if (call.willWait) callers.isInLine = true;
  }
  callers.waiting = calls.length < waiting.length ? waiting.splice(calls.length) : undefined;
  if (callers.isInLine) ask.inLine = true;
  if (calls.length === 0) return NO_REQUESTS;
  ask.calls = calls;
  callers.trafficClass = trafficClass;
  if (trafficClass) Object.assign(ask, trafficClass);
  if (horizonUs !== undefined) ask.horizonUs = horizonUs;
  return waiting;
}

function addLeaseTerms(ask: Ask, state: KeyState, mayLease: boolean, nowUs: number): void {
  const { lease, demand } = state;
  const want = wantedLease(ask, state, nowUs);
  if (want > 0 && mayLease) {
    ask.want = want;
    if (lease) lease.tokens = Math.min(lease.tokens, 2 * want);
  }
  if (lease?.tokens) ask.keep = lease.tokens;
  if (ask.want || ask.escrow) ask.lifetimeUs = demand?.leaseLifetimeUs ?? TUNING.shortestLeaseUs;
}

function wantedLease(ask: Ask, state: KeyState, nowUs: number): number {
  const { demand, limit } = state;
  const isPrefetching = demand?.isPrefetching;
  const estimate = demand?.estimate(limit, state.policy.fleetSize.at(nowUs), nowUs);
  if (!estimate || ask.horizonUs !== undefined) return 0;
  const { tokens, usualCost } = estimate;
  if (usualCost > 1) ask.unit = usualCost;
  if (state.shortage?.isOver(nowUs)) state.shortage = undefined;
  if (!state.shortage) return tokens;
  // A lease for a key that was just refused would take the last tokens from other instances.
  if (!state.shortage.isFlood(nowUs)) return isPrefetching ? Math.min(tokens, usualCost) : 0;
  ask.flooded = true;
  const floodTokens = Math.ceil(tokens / 2);
  return ask.calls ? floodTokens : Math.max(floodTokens, usualCost);
}

/** Takes in the lease and the balance that the answer to a key's latest ask brings. */
export function adoptAnswer(
  { state, ask, limit }: AskInFlight,
  answer: Answer,
  sentAtUs: number,
  nowUs: number,
): void {
  if (answer.held) state.lease ??= new Lease();
  const { lease } = state;
  if (lease) {
    lease.renew(ask, answer, sentAtUs);
    lease.lowWater = ask.flooded ? -1 : Math.floor(lease.tokens / 2);
  }
  // A flood's own rejections would otherwise keep it going while the bucket fills up.
  if (state.shortage && hasPlenty(limit, ask, answer)) state.shortage = undefined;
  adoptAnswered(state, answer, sentAtUs, nowUs);
  if (state.callers) {
    const cost = ask.calls?.[answer.served ?? 0];
    const isBehind = cost !== undefined && state.withheld > 0;
    state.callers.turnAtUs = isBehind
      ? readyAtUs(state.known, 0, limit, cost + state.withheld)
      : Infinity;
  }
  const isContested = answer.bornUs !== undefined && sampleShare(state, ask, answer, nowUs) > 0;
  // Otherwise an instance could go on winning the tokens of others' flood by asking, and never see it.
  if (isContested && ask.calls && !ask.inLine && isNearlyEmpty(limit, answer))
    noteShort(state, nowUs);
}

function isNearlyEmpty({ capacity }: Limit, answer: Answer): boolean {
  return (answer.spent ?? 0) > TUNING.nearlyEmptyPart * capacity;
}

function hasPlenty({ capacity }: Limit, ask: Ask, answer: Answer): boolean {
  const spare = capacity - (answer.spent ?? 0) - (answer.held ?? 0) - (answer.withheld ?? 0);
  return spare > Math.max(capacity / 3, TUNING.plentyCalls * (ask.unit ?? 1));
}

function sampleShare(state: KeyState, ask: Ask, answer: Answer, nowUs: number): number {
  let own = (ask.spent ?? 0) + (ask.drawn ?? 0) + (ask.extra ?? 0) + (ask.outageSpent ?? 0);
  if (!ask.escrow) for (const cost of ask.calls?.slice(0, answer.served ?? 0) ?? []) own += cost;
  state.share ??= new TrafficShare(ask.unit ?? 1);
  return state.share.sample(answer.bornUs!, answer.total ?? 0, own, nowUs);
}

/** Whether what happened while the ask was in flight calls for another at once. */
export function hasMoreToAsk({ state, ask }: AskInFlight, answer: Answer): boolean {
  const { lease, callers } = state;
  if (lease?.tokens === 0 && lease.unreported === 0) lease.isRecalled = false;
  if (callers?.waiting || lease?.isRecalled) return true;
  const hasLeftLine = ask.inLine === true && !callers?.isInLine && !answer.served;
  const hasMoreToSay = state.unreported > 0 || state.adjustments !== undefined || hasLeftLine;
  const isLow = lease?.unreported && lease.tokens * 2 <= (answer.held ?? 0) && !ask.flooded;
  return Boolean(isLow) || (state.askAgain && hasMoreToSay);
}

/**
 * Leaves only the report, to be sent again `sinceUs` after it was last sent. Returns the requests that
 * it no longer carries. `doubtfulForUs`: how long ago the ledger may have counted it unseen.
 */
export function prepareRetry(
  exchange: AskInFlight,
  sinceUs: number,
  doubtfulForUs: number,
): readonly PendingRequest[] {
  const { calls, escrow, horizonUs, inLine, want, flooded, lifetimeUs, ...report } = exchange.ask;
  if (report.spentAgoUs !== undefined) report.spentAgoUs += atShortest(sinceUs);
  if (report.outageUs !== undefined) report.outageUs += atShortest(sinceUs);
  // Without its receipt the ledger could count these twice, which is worse than not at all.
  if (doubtfulForUs >= SAFETY.receiptLifetimeUs * 0.9) {
    report.spent = report.extra = report.refund = report.outageSpent = 0;
  }
  const { requests } = exchange;
  exchange.ask = { ...report, resent: true };
  exchange.requests = NO_REQUESTS;
  return requests;
}
