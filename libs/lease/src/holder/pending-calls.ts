import { readyAtUs } from '@spillway/bucket';
import type { Answer } from '@spillway/contracts';
import { isQuota } from '../quota';
import { TUNING } from '../tuning';
import type { AskQueue } from './ask-queue';
import { reject, setRetry } from './cached-balance';
import type { AskInFlight } from './ask-in-flight';
import type { KeyState } from './key-state';
import { hasInHand, noteCall, type LocalDecisions } from './local-decisions';
import { peekInOutage } from './outage';
import { LocalResult } from './outcome';
import {
  Callers,
  isSameTrafficClass,
  type TokenRequest,
  type OnTakeResult,
  type PendingCall,
  type PendingRequest,
  type LeaseTakeOptions,
  type TakeResult,
} from './pending-call';

/** Calls that wait for the ledger, each all or nothing over its keys. */
export class PendingCalls {
  count = 0;
  /** Oldest first, which is also the order of their deadlines. Decided ones leave in `expire`. */
  private calls: PendingCall[] = [];

  constructor(
    private readonly local: LocalDecisions,
    private readonly queue: AskQueue,
  ) {}

  get nextDeadlineUs(): number {
    return this.calls[0]?.deadlineUs ?? Infinity;
  }

  start(
    requests: readonly TokenRequest[],
    options: LeaseTakeOptions,
    done: OnTakeResult,
    deadlineUs: number,
    nowUs: number,
  ): void {
    const { willWait = false, trafficClass, horizonUs, confirm } = options;
    const needsEscrow = horizonUs === undefined && (requests.length > 1 || confirm !== undefined);
    const call: PendingCall = {
      requests: [],
      willWait,
      trafficClass,
      horizonUs,
      confirm,
      needsEscrow,
      deadlineUs,
      done,
      askedBecause: undefined,
      askedAbout: undefined,
      wasAnswered: false,
      isDecided: false,
    };
    for (const { state, cost } of requests) {
      const outcome = LocalResult.unknown;
      call.requests.push({
        state,
        cost,
        call,
        isAsking: false,
        wasShort: false,
        isWaived: false,
        outcome,
      });
      if (!state.policy.allowances.covers(state, cost, nowUs)) noteCall(state, cost, nowUs);
      const callers = (state.callers ??= new Callers());
      callers.count++;
      if (isPlain(call)) callers.tokens += cost;
    }
    this.count++;
    this.attempt(call, this.count > TUNING.maxPendingCalls, nowUs);
    if (!call.isDecided) this.calls.push(call);
  }

  /** Decides the calls whose deadline has come, and says whether there were any. */
  expire(runningUs: number, nowUs: number, isAnswering?: (state: KeyState) => boolean): boolean {
    const firstLive = this.calls.findIndex(
      (call) => !call.isDecided && call.deadlineUs > runningUs,
    );
    const over = this.calls.splice(0, firstLive < 0 ? this.calls.length : firstLive);
    const expired = over.filter((call) => !call.isDecided);
    for (const call of expired) {
      // Tokens for one key can be recalled or spent while another's are fetched, again and again.
      if (call.wasAnswered && isAnswering) {
        for (const request of call.requests) request.wasShort ||= isAnswering(request.state);
      }
      this.attempt(call, true, nowUs);
    }
    return expired.length > 0;
  }

  answered({ state, ask, requests }: AskInFlight, answer: Answer, nowUs: number): void {
    const { callers } = state;
    if (!callers) return;
    const served = answer.served ?? 0;
    const obtainable =
      state.limit.capacity - (answer.spent ?? 0) - (answer.withheld ?? 0) - (answer.held ?? 0);
    callers.polls = answer.recalling ? callers.polls + 1 : 0;
    if (ask.calls) callers.turns = answer.turns;
    if (served === requests.length && served > 0) callers.isInLine = false;
    // A reservation starts once the bucket has paid for it and all before it.
    let chargedLater = ask.horizonUs
      ? requests.slice(0, served).reduce((sum, { cost }) => sum + cost, 0)
      : 0;
    const again: PendingRequest[] = [];

    requests.forEach((request, index) => {
      const { call, cost } = request;
      const isCharged = index < served && !ask.escrow;
      chargedLater -= cost;
      request.isAsking = false;
      request.wasShort = index >= served && !answer.failed;
      request.isWaived = index < served && cost === 0;
      call.wasAnswered ||= !answer.failed;
      if (call.isDecided) return isCharged && takeBack(request, answer, nowUs);
      if (isCharged) {
        const result = ask.horizonUs
          ? reservation(state, chargedLater, nowUs)
          : { outcome: LocalResult.admitted };
        return this.finish(call, result, nowUs);
      }
      if (index < served || answer.failed || hasInHand(state, cost, nowUs)) {
        return this.attempt(call, false, nowUs);
      }
      const isRefused =
        !answer.recalling && (index === served || (cost > obtainable && !ask.horizonUs));
      if (isRefused) return this.refuse(request, LocalResult.empty, nowUs);
      request.isAsking = true;
      again.push(request);
    });
    if (again.length > 0) callers.waiting = again.concat(callers.waiting ?? []);
  }

  /** Lets calls that came while an ask was in flight use what it brought. */
  retryWaiting({ callers }: KeyState, nowUs: number): void {
    if (!callers?.waiting) return;
    const { waiting } = callers;
    callers.waiting = undefined;
    this.retry(waiting, nowUs);
  }

  /** For requests that are in no ask any more. */
  retry(requests: readonly PendingRequest[], nowUs: number): void {
    for (const request of requests) {
      request.isAsking = false;
      this.attempt(request.call, false, nowUs);
    }
  }

  private attempt(call: PendingCall, isOutOfTime: boolean, nowUs: number): void {
    if (call.isDecided) return;
    let refusing: PendingRequest | undefined;
    let isUnknown = false;
    for (const request of call.requests) {
      const outcome = (request.outcome = this.peek(request, isOutOfTime, nowUs));
      if (outcome === LocalResult.unknown) isUnknown = true;
      else if (outcome === LocalResult.empty || outcome === LocalResult.refusedInOutage) {
        if (outcome === LocalResult.empty) setRetry(request.state, request.cost, nowUs);
        if (!refusing || request.state.retryAtUs > refusing.state.retryAtUs) refusing = request;
      }
    }
    if (refusing) this.refuse(refusing, refusing.outcome, nowUs);
    else if (isUnknown) this.ask(call, nowUs);
    else if (call.confirm?.() === false) this.finish(call, { outcome: 'withdrawn' }, nowUs);
    else this.admit(call, nowUs);
  }

  private peek(request: PendingRequest, isOutOfTime: boolean, nowUs: number): LocalResult {
    const { state, cost, call } = request;
    if (request.isWaived) return LocalResult.admitted;
    const outcome = this.local.peek(state, cost, call.willWait, nowUs);
    // Only the ledger can say whether an empty bucket will refill within a reservation's horizon,
    // and who is ahead of a call with another traffic class than the last.
    const changesTheAsk =
      call.horizonUs || !isSameTrafficClass(call.trafficClass, state.callers!.trafficClass);
    const asksAnyway =
      outcome === LocalResult.empty &&
      changesTheAsk &&
      !this.local.connection.isCutOff(state, nowUs);
    if (outcome !== LocalResult.unknown && !asksAnyway) return outcome;
    if (!isOutOfTime) return LocalResult.unknown;
    // On a slow connection a recall can outlast the call. That is no outage, and must create no tokens.
    return request.wasShort ? LocalResult.empty : peekInOutage(state, cost, nowUs);
  }

  private ask(call: PendingCall, nowUs: number): void {
    for (const request of call.requests) {
      if (request.outcome !== LocalResult.unknown || request.isAsking) continue;
      const { state } = request;
      call.askedBecause ??= state.policy.allowances.whyNot(state, nowUs);
      call.askedAbout ??= state;
      request.isAsking = true;
      (state.callers!.waiting ??= []).push(request);
      this.queue.now(state, nowUs);
    }
  }

  private admit(call: PendingCall, nowUs: number): void {
    let outcome: TakeResult['outcome'] = LocalResult.admitted;
    for (const request of call.requests) {
      if (!request.isWaived) this.local.spend(request.state, request.cost, request.outcome, nowUs);
      if (request.outcome === LocalResult.admittedInOutage) outcome = request.outcome;
      if (call.willWait) request.state.callers!.isInLine = false;
    }
    this.finish(call, { outcome }, nowUs);
  }

  private refuse({ state, cost, call }: PendingRequest, outcome: LocalResult, nowUs: number): void {
    // A flood on one key must not earn large leases on its parents, which others would then lack.
    for (const other of call.requests) {
      if (other.state !== state) other.state.demand?.forgetCall(other.cost);
    }
    if (outcome === LocalResult.refusedInOutage) {
      return this.finish(call, { outcome, refusedBy: state }, nowUs);
    }
    if (call.willWait) setRetry(state, cost, nowUs);
    else reject(state, cost, nowUs);
    this.finish(call, { outcome: LocalResult.empty, refusedBy: state }, nowUs);
  }

  private finish(call: PendingCall, result: TakeResult, nowUs: number): void {
    call.isDecided = true;
    this.count--;
    for (const { state, cost } of call.requests) {
      state.callers!.count--;
      if (isPlain(call)) state.callers!.tokens -= cost;
    }
    result.askedBecause = call.askedBecause;
    result.askedAbout = call.askedAbout;
    call.done(result, nowUs);
  }
}

function isPlain(call: PendingCall): boolean {
  return !call.needsEscrow && !call.willWait && call.horizonUs === undefined;
}

/** The answer came too late for the call, which was decided, and counted, in another way. */
function takeBack({ state, cost }: PendingRequest, answer: Answer, nowUs: number): void {
  if (!isQuota(state.limit)) return;
  const adjustments = state.adjustmentsAt(nowUs);
  if (adjustments.windowEndsUs !== (answer.carry ?? Infinity)) return;
  adjustments.refund += cost;
  state.askAgain = true;
}

function reservation(state: KeyState, chargedLater: number, nowUs: number): TakeResult {
  const readyUs = readyAtUs(state.known, 0, state.limit, state.withheld - chargedLater);
  return {
    outcome: LocalResult.admitted,
    startsAtUs: Math.max(nowUs, readyUs + state.roundTripUs),
  };
}
