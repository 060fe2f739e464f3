import { toRetryAfterMs } from '@spillway/bucket';
import type { Clock, Timers } from '../host';
import { Call } from './call';
import type { Claim } from './claim';
import { countAdmission, countRefusal, countShadow } from './counting';
import { Decision } from './decision';
import {
  findImpossible,
  findLapsedQuota,
  judge,
  longestWait,
  retryAtUs,
  survey,
  type Obstacle,
} from './obstacles';
import { isRemote, reserveRemotely, takeRemotely, type Answer } from './remote-claims';
import { Scheduler } from './scheduler';

/**
 * Decides every call that the fast path leaves. Each attempt ends in one of four ways: the call is
 * admitted, is refused, waits in a queue, or asks the ledger. The last two lead to another attempt.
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
    for (const claim of call.bill.claims) claim.refresh();
    const claims = call.enforced;
    const { obstacle, mustAsk, startsAtUs } = survey(call, claims, nowUs);
    if (obstacle) this.meet(call, obstacle, nowUs);
    else if (!mustAsk) this.admit(call, claims, startsAtUs, nowUs);
    else if (call.isAwaited) this.ask(call, claims, nowUs);
    else for (const claim of claims) claim.look(nowUs).prefetch?.(claim.cost, nowUs);
  }

  private meet(call: Call, obstacle: Obstacle, nowUs: number): void {
    if (obstacle.refusal) this.refuse(call, obstacle, nowUs);
    else if (this.isClosed) this.refuse(call, { ...obstacle, refusal: 'deadline' }, nowUs);
    else if (call.isAwaited) this.scheduler.enqueue(call, obstacle, nowUs);
  }

  private ask(call: Call, claims: readonly Claim[], nowUs: number): void {
    const remote = claims.filter(isRemote);
    const local = claims.filter((claim) => !isRemote(claim));
    const done = (answer: Answer): void =>
      this.scheduler.run(() => this.answered(call, remote, local, answer));
    call.state = 'asking';
    if (call.horizonUs === undefined) takeRemotely(call, remote, local, done, nowUs);
    else reserveRemotely(call.horizonUs, remote, done, nowUs);
  }

  private answered(call: Call, remote: Claim[], local: Claim[], answer: Answer): void {
    const nowUs = this.clock.nowUs();
    if (call.state === 'over') {
      for (const claim of remote) claim.giveBack(nowUs);
      return;
    }
    call.state = 'open';
    if (answer.kind === 'withdrawn') return this.attempt(call, nowUs);
    if (answer.kind === 'short') {
      const obstacle = findImpossible(answer.of) ?? judge(call, answer.of, answer);
      return this.meet(call, longestWait(call, obstacle, nowUs), nowUs);
    }
    if (call.horizonUs === undefined) return this.admit(call, local, nowUs, nowUs);

    const rest = survey(call, local, nowUs);
    const startsAtUs = Math.max(rest.startsAtUs, answer.startsAtUs);
    const obstacle = rest.obstacle ?? findLapsedQuota([...remote, ...local], startsAtUs);
    if (obstacle) {
      for (const claim of remote) claim.giveBack(nowUs);
      return this.refuse(call, obstacle, nowUs);
    }
    for (const claim of remote) claim.waited = answer.startsAtUs > nowUs;
    this.admit(call, local, startsAtUs, nowUs);
  }

  private admit(call: Call, unspent: readonly Claim[], startsAtUs: number, nowUs: number): void {
    const isReservation = call.horizonUs !== undefined;
    for (const claim of unspent) {
      claim.spend(nowUs);
      const queue = isReservation && claim.waited && claim.policy.queueOf(claim.key);
      if (queue) queue.reserved += claim.cost;
    }
    if (call.shadowOf)
      return countShadow(call.shadowOf, call.bill.claims[0]!, startsAtUs <= nowUs, nowUs);
    for (const claim of call.bill.claims) {
      if (claim.mode !== 'enforce') claim.look(nowUs);
      const wouldPass = claim.mode !== 'shadow' || this.evaluateShadow(call, claim, nowUs);
      if (wouldPass && !isReservation) claim.takeSlot();
    }
    const delayMs = toRetryAfterMs(startsAtUs - nowUs)!;
    countAdmission(call.bill, call.waitedMs(nowUs) + delayMs, nowUs);
    const decision = decisionOf(call, claimToName(call), 'ok', 0, nowUs);
    const startAt = Math.ceil((startsAtUs + this.clock.calendar.epochOffsetUs) / 1000);
    this.end(call, isReservation ? Object.assign(decision, { delayMs, startAt }) : decision, nowUs);
  }

  /**
   * Plays out a claim in shadow mode as a call of its own, in which a wait is a reservation. False
   * if that is refused at once.
   */
  private evaluateShadow(real: Call, claim: Claim, nowUs: number): boolean {
    const { waits, maxWaitUs } = claim.policy;
    const horizonUs = real.horizonUs ?? (waits ? maxWaitUs : 0);
    const call = new Call(real.order, nowUs, { charges: [], claims: [claim] }, true, horizonUs);
    call.shadowOf = real.bill;
    // The caller may settle before the ledger has answered.
    claim.markCharged();
    this.attempt(call, nowUs);
    return claim.isCharged;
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
      return countShadow(call.shadowOf, claim, false, nowUs);
    }
    const retryAfterMs = toRetryAfterMs(Math.max(1, retryAtUs(call, obstacle, nowUs) - nowUs));
    countRefusal(call.bill, claim, reason, nowUs);
    const decision = decisionOf(call, claim, reason, retryAfterMs, nowUs);
    if (call.horizonUs !== undefined) Object.assign(decision, { delayMs: null, startAt: null });
    this.end(call, decision, nowUs);
  }

  private end(call: Call, decision: Decision | undefined, nowUs: number): void {
    call.state = 'over';
    call.decision = decision;
    this.scheduler.remove(call, nowUs);
    if (decision) call.deliver?.(decision);
  }
}

/** The limit that was asked, or of several, the enforced one with the fewest tokens left. */
function claimToName({ bill, enforced }: Call): Claim {
  if (bill.charges.length === 1 || enforced.length === 0) return bill.claims[0]!;
  return enforced.reduce((least, claim) => (claim.remaining < least.remaining ? claim : least));
}

function decisionOf(
  call: Call,
  { policy, key, terms, spent, carry }: Claim,
  reason: Decision['reason'],
  retryAfterMs: number | null,
  nowUs: number,
): Decision {
  const decision = new Decision(reason, policy, terms, key, spent, carry, retryAfterMs, call.bill);
  decision.waitedMs = call.waitedMs(nowUs);
  return decision;
}
