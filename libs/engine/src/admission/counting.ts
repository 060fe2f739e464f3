// What a call adds to usage. A call counts under each of its limits; so that overall totals can
// count it once, what a later limit counts again is also counted as a repeat.
import {
  ASK_REASONS,
  DELAYED,
  SHADOWED,
  WAIT_BOUNDS_MS,
  histogramOf,
  type AskReason,
  type PolicyCounts,
  type Priority,
  type Reason,
  type UsageCounts,
} from '@spillway/contracts';
import { longestOf, type WaitCause } from '../scheduling/wait-causes';
import type { Bill } from './bill';
import type { Claim } from './claim';
import type { Obstacle } from './obstacle';

/** Limits in shadow mode count theirs when they know more. */
export function countAdmission(
  bill: Bill,
  priority: Priority,
  waitedMs: number,
  nowUs: number,
): void {
  let isWaitCounted = false;
  if (bill.claims.some(hasQueued)) blameWait(bill, nowUs);
  for (const claim of bill.claims) {
    if (claim.mode === 'shadow') continue;
    const cause = claim.waitedFor;
    if (cause) {
      const wait = { waited: 1, waits: histogramOf(WAIT_BOUNDS_MS, waitedMs), waitedMs };
      const counts = cause === 'tokens' ? wait : { ...wait, ...notForTokens(DELAYED, cause) };
      countDelay(claim, counts, isWaitCounted, bill.claims[0]!, nowUs);
      claim.policy.meter.countForPolicy({ byPriority: { [priority]: wait } }, nowUs);
      isWaitCounted = true;
    }
    countAdmitted(claim, nowUs);
  }
}

/** Counts one claim of an admitted call, once it is known what enforcing its limit would have done. A wait is `exhausted`. */
export function countShadow(bill: Bill, claim: Claim, wouldGet: Reason, nowUs: number): void {
  if (wouldGet !== 'ok') {
    const isRepeat = bill.claims.some((other) => other.wasShadowRejected);
    const isForTokens = !['concurrency', 'paused', 'outage'].includes(wouldGet);
    const counts = { shadowRejected: 1, ...(!isForTokens && notForTokens(SHADOWED, wouldGet)) };
    countDelay(claim, counts, isRepeat, bill.claims[0]!, nowUs);
    claim.wasShadowRejected = true;
  }
  // Its caller never waited, for tokens or for the ledger, even if this count did.
  claim.waitedFor = undefined;
  claim.askedBecause = undefined;
  countAdmitted(claim, nowUs);
}

/**
 * Only the limit that refused counts a rejection. Those that the caller named, and the parents on
 * the way from there to it, count the call as rejected elsewhere.
 */
export function countRefusal(bill: Bill, obstacle: Obstacle, nowUs: number): void {
  const { claim: refuser } = obstacle;
  const reason = obstacle.refusal!;
  const { policy, key, terms, cost, remaining } = refuser;
  policy.meter.reject(key, terms, reason, cost, remaining, nowUs);
  if (reason === 'deadline' || reason === 'queue-full') {
    const cause = waitCauseOf(obstacle, nowUs);
    if (cause !== 'tokens') policy.meter.delay(key, terms, notForTokens(reason, cause), nowUs);
  }
  refuser.inOutage = reason === 'outage';
  countWhereDecided(refuser, nowUs);
  if (bill.claims.length === 1) return;

  const others = new Set<Claim>();
  for (const { claims } of bill.charges) {
    const at = claims.indexOf(refuser);
    for (const claim of claims.slice(0, at < 0 ? 1 : at)) others.add(claim);
  }
  const by = { policy: policy.name, key, reason };
  for (const other of others) {
    const { meter } = other.policy;
    meter.rejectElsewhere(other.key, other.terms, by, other.cost, other.remaining, nowUs);
  }
}

export function countSettled(claim: Claim, settledTokens: number, nowUs: number): void {
  const { policy, key, terms, repeats } = claim;
  policy.meter.settle(key, terms, settledTokens, nowUs);
  if (repeats) policy.meter.repeat(repeats, { settledTokens }, nowUs);
}

/** Takes an admission out of usage, and says whether it could: its second may have been reported. */
export function retractAdmission(claim: Claim): boolean {
  // A wait or a shadow rejection is counted too, and cannot stand without its call.
  if (claim.waitedFor || claim.wasShadowRejected || !claim.isCharged) return false;
  return claim.policy.meter.retract(claim.key, claim.cost, claim.repeats);
}

function hasQueued({ place, pastWaits }: Claim): boolean {
  return place !== undefined || pastWaits.length > 0;
}

/** A wait in queues counts under the one limit that held the call up for longest. */
function blameWait({ claims }: Bill, nowUs: number): void {
  // Calls ahead may have waited for a limit that this one does not have.
  const waits = claims.filter(hasQueued).flatMap((queued) =>
    queued.waits(nowUs).map((wait) => {
      const isOwn = queued.policy.name === wait.policy;
      const other = isOwn ? undefined : claims.find(({ policy }) => policy.name === wait.policy);
      return { ...wait, claim: other ?? queued };
    }),
  );
  const { claim, cause } = longestOf(waits)!;
  claim.waitedFor = cause;
}

/** Behind other calls there is always a shortage of tokens, whatever those calls wait for. */
function waitCauseOf({ claim, cause }: Obstacle, nowUs: number): WaitCause {
  if (claim.place) return longestOf(claim.waits(nowUs))!.cause;
  return (cause === 'tokens' && claim.queue?.causes.current.cause) || cause;
}

function notForTokens(outcome: string, because: string): UsageCounts {
  return { notForTokens: { [`${outcome} ${because}`]: 1 } };
}

function countAdmitted(claim: Claim, nowUs: number): void {
  const { policy, key, terms, cost, remaining, repeats } = claim;
  policy.meter.admit(key, terms, cost, remaining, repeats, nowUs);
  countWhereDecided(claim, nowUs);
}

function countDelay(
  { policy, key, terms }: Claim,
  counts: UsageCounts,
  isRepeat: boolean,
  first: Claim,
  nowUs: number,
): void {
  policy.meter.delay(key, terms, counts, nowUs);
  if (isRepeat) policy.meter.repeat(first.policy.name, counts, nowUs);
}

const ASKED = Object.fromEntries(
  ASK_REASONS.map((reason) => [reason, { remoteDecisions: 1, askReasons: { [reason]: 1 } }]),
) as Record<AskReason, PolicyCounts>;

function countWhereDecided(claim: Claim, nowUs: number): void {
  const { policy, askedBecause, inOutage } = claim;
  // In shadow mode no caller waits for the ticket.
  const ticket = claim.mode === 'enforce' ? claim.ticket : undefined;
  const reason = ticket && !ticket.inOutage ? 'slot' : askedBecause;
  if (reason) policy.meter.countForPolicy(ASKED[reason], nowUs);
  if (inOutage || ticket?.inOutage) policy.meter.countForPolicy({ outageDecisions: 1 }, nowUs);
}
