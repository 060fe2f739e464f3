import { toRetryAfterMs } from '@spillway/bucket';
import type { Reason } from '@spillway/contracts';
import type { Clock, Timers } from '../host';
import { Call, doNothing } from './call';
import type { Claim } from './claim';
import { countAdmission, countRefusal, countShadow } from './counting';
import type { Decision } from './decision';
import {
  findImpossible,
  findLapsedQuota,
  judge,
  longestWait,
  retryAtUs,
  survey,
} from './obstacles';
import type { Obstacle } from './obstacle';
import { isRemote, reserveRemotely, takeRemotely, type ClaimResult } from './remote-claims';
import { lacksTickets, requestAhead, requestTickets } from './remote-slots';
import { Scheduler } from './scheduler';
import { admission, refusal } from './verdicts';

/**
 * Decides every call that the fast path leaves. Each attempt ends in one of four ways: the call is
 * admitted, is refused, waits in a queue, or asks the server for slots or tokens. The last two lead to another attempt.
 */
export class Gate {
  private readonly scheduler: Scheduler;
  private isClosed = false;

  constructor(
    private readonly clock: Clock,
    timers: Timers,
  ) {
    this.scheduler = new Scheduler(clock, timers, (call) => this.attempt(call, clock.nowUs()));
  }

  /** Returns the decision if it can be made at once. */
  start(call: Call, nowUs: number): Decision | undefined {
    this.scheduler.serveOverdue(call, nowUs);
    this.scheduler.run(() => this.attempt(call, nowUs));
    return call.decision;
  }

  cancel(call: Call): void {
    this.scheduler.run(() => this.end(call, undefined, this.clock.nowUs()));
  }

  /** Refuses the calls that wait, and from now on those that would. */
  close(): void {
    this.isClosed = true;
    const nowUs = this.clock.nowUs();
    this.scheduler.run(() => {
      for (const [call, obstacle] of this.scheduler.waiting) this.meet(call, obstacle, nowUs);
    });
  }

  private attempt(call: Call, nowUs: number): void {
    if (call.bill.claims.some(({ isKeyOutdated }) => isKeyOutdated)) this.rekey(call, nowUs);
    for (const claim of call.bill.claims) claim.refresh();
    const claims = call.enforced;
    const { obstacle, mustAsk, startsAtUs } = survey(call, claims, nowUs);
    if (obstacle) this.meet(call, obstacle, nowUs);
    else if (lacksTickets(call, claims)) this.askForSlots(call, claims, !mustAsk, nowUs);
    else if (!mustAsk) this.admit(call, claims, startsAtUs, nowUs);
    else if (call.isAwaited) this.askForTokens(call, claims, nowUs);
    else for (const claim of claims) claim.look(nowUs).prefetch?.(claim.cost, nowUs);
  }

  /** Leaving wakes the next in the queue, so all of them move over in their order. */
  private rekey(call: Call, nowUs: number): void {
    this.scheduler.remove(call, nowUs);
    for (const claim of call.bill.claims) {
      claim.dropTicket();
      claim.followSecrecy();
    }
  }

  private meet(call: Call, obstacle: Obstacle, nowUs: number): void {
    if (obstacle.refusal) this.refuse(call, obstacle, nowUs);
    else if (this.isClosed) this.refuse(call, { ...obstacle, refusal: 'deadline' }, nowUs);
    else if (call.isAwaited) this.wait(call, obstacle, nowUs);
  }

  private wait(call: Call, obstacle: Obstacle, nowUs: number): void {
    const { claim } = obstacle;
    const isForSlot = obstacle.cause === 'concurrency';
    // A slot held through a wait would be lost to calls that could use it.
    for (const each of call.bill.claims) {
      if (each !== claim || (!isForSlot && each.ticket?.state !== 'waiting')) each.dropTicket();
    }
    const { queue, place, policy } = claim;
    const isFull = !place && queue && queue.length >= policy.current.maxQueue;
    const shed = isFull ? queue.placeToShed(call) : undefined;
    this.scheduler.enqueue(call, obstacle, nowUs);
    if (isForSlot) requestAhead(claim, nowUs);
    if (!shed) return;
    const other = shed.waiter as Call;
    const waitsFor = this.scheduler.waiting.get(other)!;
    const theirs = other.bill.claims.find((each) => each.place === shed)!;
    this.refuse(other, { ...waitsFor, claim: theirs, refusal: 'queue-full' }, nowUs);
  }

  private askForSlots(
    call: Call,
    claims: readonly Claim[],
    hasTokens: boolean,
    nowUs: number,
  ): void {
    if (!call.isAwaited) return;
    call.state = 'asking-for-slots';
    const changed = (): void => {
      if (call.state === 'asking-for-slots') call.state = 'open';
      this.scheduler.wake(call);
    };
    requestTickets(call, claims, changed, nowUs);
    if (hasTokens) for (const claim of claims) if (claim.place) requestAhead(claim, nowUs);
  }

  private askForTokens(call: Call, claims: readonly Claim[], nowUs: number): void {
    const remote = claims.filter(isRemote);
    const local = claims.filter((claim) => !isRemote(claim));
    const done = (answer: ClaimResult): void =>
      this.scheduler.run(() => this.answered(call, remote, local, answer));
    call.state = 'asking-for-tokens';
    if (call.horizonUs === undefined) takeRemotely(call, remote, local, done, nowUs);
    else reserveRemotely(call.horizonUs, remote, done, nowUs);
  }

  private answered(call: Call, remote: Claim[], local: Claim[], answer: ClaimResult): void {
    const nowUs = this.clock.nowUs();
    if (call.state === 'over') {
      for (const claim of remote) claim.giveBack(nowUs);
      return;
    }
    call.state = 'open';
    const isPaused = call.enforced.some(({ policy, key }) => policy.pausedUntilUs(key) > nowUs);
    if (isPaused && !call.shadowOf) {
      for (const claim of remote) claim.giveBack(nowUs);
      return this.attempt(call, nowUs);
    }
    if (answer.kind === 'withdrawn') return this.attempt(call, nowUs);
    if (answer.kind === 'short') {
      if (answer.turns) answer.of.queue?.adopt(answer.turns);
      const obstacle = findImpossible(answer.of) ?? judge(call, answer.of, answer);
      this.meet(call, longestWait(call, obstacle, nowUs), nowUs);
      // This call has taken the instance's one place in the fleet's line, which is the first call's.
      const { queue, place } = answer.of;
      if (place && queue!.first !== place) queue!.wake();
      return;
    }
    if (call.horizonUs === undefined) return this.admit(call, local, nowUs, nowUs);

    const rest = survey(call, local, nowUs);
    const startsAtUs = Math.max(rest.startsAtUs, answer.startsAtUs);
    const obstacle = rest.obstacle ?? findLapsedQuota([...remote, ...local], startsAtUs);
    if (obstacle) {
      for (const claim of remote) claim.giveBack(nowUs);
      return this.refuse(call, obstacle, nowUs);
    }
    for (const claim of remote) claim.waitedFor = answer.startsAtUs > nowUs ? 'tokens' : undefined;
    this.admit(call, local, startsAtUs, nowUs);
  }

  private admit(call: Call, unspent: readonly Claim[], startsAtUs: number, nowUs: number): void {
    const isReservation = call.horizonUs !== undefined;
    for (const claim of unspent) {
      claim.spend(nowUs);
      if (isReservation && claim.waitedFor && claim.queue) claim.queue.reserved += claim.cost;
    }
    if (call.shadowOf) return this.endShadow(call, startsAtUs > nowUs ? 'exhausted' : 'ok', nowUs);
    for (const claim of call.bill.claims) {
      if (claim.mode !== 'enforce') claim.look(nowUs);
      const wouldPass = claim.mode !== 'shadow' || this.evaluateShadow(call, claim, nowUs);
      if (isReservation || !wouldPass) continue;
      if (claim.policy.waits) claim.trafficClass = { priority: call.priority, tenant: call.tenant };
      claim.queue?.noteServed(call, claim.cost);
      // A slot that another process may release cannot be counted in this one.
      if (call.holdMs === undefined) claim.takeSlot(call.priority, nowUs);
    }
    const waitedMs = call.waitedMs(nowUs) + toRetryAfterMs(startsAtUs - nowUs)!;
    countAdmission(call.bill, call.priority, waitedMs, nowUs);
    this.end(call, admission(call, startsAtUs, nowUs), nowUs);
  }

  /**
   * Plays out a claim in shadow mode as a call of its own, in which a wait is a reservation. False
   * if that is refused at once.
   */
  private evaluateShadow(real: Call, claim: Claim, nowUs: number): boolean {
    const { waits, maxWaitUs } = claim.policy;
    const horizonUs = real.horizonUs ?? (waits ? Math.min(maxWaitUs, real.maxWaitUs) : 0);
    const bill = { charges: [], claims: [claim] };
    const call = new Call(real.order, nowUs, bill, true, { horizonUs, holdMs: real.holdMs });
    call.takesSlots = real.takesSlots;
    call.shadowOf = real.bill;
    // Until the ledger says otherwise.
    claim.markCharged();
    claim.onShadowEnd = doNothing;
    this.attempt(call, nowUs);
    return claim.isCharged;
  }

  private endShadow(call: Call, wouldGet: Reason, nowUs: number): void {
    call.state = 'over';
    const claim = call.bill.claims[0]!;
    countShadow(call.shadowOf!, claim, wouldGet, nowUs);
    const { onShadowEnd } = claim;
    claim.onShadowEnd = undefined;
    onShadowEnd?.(nowUs);
  }

  private refuse(call: Call, obstacle: Obstacle, nowUs: number): void {
    const { claim } = obstacle;
    const reason = obstacle.refusal!;
    for (const each of call.bill.claims) each.look(nowUs);
    if (reason === 'exhausted' && !claim.askedBecause) {
      claim.look(nowUs).noteRefusal?.(claim.cost, nowUs);
    }
    if (call.shadowOf) {
      claim.markUncharged();
      claim.releaseSlot();
      return this.endShadow(call, reason, nowUs);
    }
    const decision = refusal(call, claim, reason, retryAtUs(call, obstacle, nowUs), nowUs);
    countRefusal(call.bill, obstacle, nowUs);
    this.end(call, decision, nowUs);
  }

  private end(call: Call, decision: Decision | undefined, nowUs: number): void {
    call.state = 'over';
    call.decision = decision;
    if (!decision?.allowed) for (const claim of call.bill.claims) claim.dropTicket();
    this.scheduler.remove(call, nowUs);
    if (decision) call.deliver?.(decision);
  }
}
