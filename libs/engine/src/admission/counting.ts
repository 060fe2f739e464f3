// What a call adds to usage. A call counts under each of its limits; so that overall totals can
// count it once, what a later limit counts again is also counted as a repeat.
import {
  ASK_REASONS,
  WAIT_BOUNDS_MS,
  histogramOf,
  type AskReason,
  type PolicyCounts,
  type Priority,
  type RejectionReason,
  type UsageCounts,
} from '@spillway/contracts';
import type { Bill } from './bill';
import type { Claim } from './claim';

/** Limits in shadow mode count theirs when they know more. */
export function countAdmission(
  bill: Bill,
  priority: Priority,
  waitedMs: number,
  nowUs: number,
): void {
  let isWaitCounted = false;
  for (const claim of bill.claims) {
    if (claim.mode === 'shadow') continue;
    if (claim.waited) {
      const wait = { waited: 1, waits: histogramOf(WAIT_BOUNDS_MS, waitedMs), waitedMs };
      countDelay(claim, wait, isWaitCounted, bill.claims[0]!, nowUs);
      claim.policy.meter.countForPolicy({ byPriority: { [priority]: wait } }, nowUs);
      isWaitCounted = true;
    }
    countAdmitted(claim, nowUs);
  }
}

/** Counts one claim of an admitted call, once it is known what enforcing its limit would have done. */
export function countShadow(
  bill: Bill,
  claim: Claim,
  wouldPassAtOnce: boolean,
  nowUs: number,
): void {
  if (!wouldPassAtOnce) {
    const isRepeat = bill.claims.some((other) => other.wasShadowRejected);
    countDelay(claim, { shadowRejected: 1 }, isRepeat, bill.claims[0]!, nowUs);
    claim.wasShadowRejected = true;
  }
  // Its caller never waited, for tokens or for the ledger, even if this count did.
  claim.waited = false;
  claim.askedBecause = undefined;
  countAdmitted(claim, nowUs);
}

/**
 * Only the limit that refused counts a rejection. Those that the caller named, and the parents on
 * the way from there to it, count the call as rejected elsewhere.
 */
export function countRefusal(
  bill: Bill,
  refuser: Claim,
  reason: RejectionReason,
  nowUs: number,
): void {
  const { policy, key, terms, cost, remaining } = refuser;
  policy.meter.reject(key, terms, reason, cost, remaining, nowUs);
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
  if (claim.waited || claim.wasShadowRejected || !claim.isCharged) return false;
  return claim.policy.meter.retract(claim.key, claim.cost, claim.repeats);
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

function countWhereDecided({ policy, askedBecause, inOutage }: Claim, nowUs: number): void {
  if (askedBecause) policy.meter.countForPolicy(ASKED[askedBecause], nowUs);
  if (inOutage) policy.meter.countForPolicy({ outageDecisions: 1 }, nowUs);
}
