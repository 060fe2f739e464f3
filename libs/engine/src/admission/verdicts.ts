// What a caller is told at the gate.
import { toRetryAfterMs } from '@spillway/bucket';
import type { Reason, RejectionReason } from '@spillway/contracts';
import type { Call } from './call';
import type { Claim } from './claim';
import { Decision } from './decision';

export function admission(call: Call, startsAtUs: number, nowUs: number): Decision {
  const claim = claimToName(call);
  const decision = decisionOf(call, claim, 'ok', 0, nowUs);
  if (call.horizonUs === undefined) return decision;
  const startAt = Math.ceil((startsAtUs + claim.policy.clock.calendar.epochOffsetUs) / 1000);
  return Object.assign(decision, { delayMs: toRetryAfterMs(startsAtUs - nowUs), startAt });
}

export function refusal(
  call: Call,
  claim: Claim,
  reason: RejectionReason,
  retryAtUs: number,
  nowUs: number,
): Decision {
  const retryAfterMs = toRetryAfterMs(Math.max(1, retryAtUs - nowUs));
  const decision = decisionOf(call, claim, reason, retryAfterMs, nowUs);
  if (call.horizonUs === undefined) return decision;
  return Object.assign(decision, { delayMs: null, startAt: null });
}

/** The limit that was asked, or of several, the enforced one with the fewest tokens left. */
function claimToName({ bill, enforced }: Call): Claim {
  if (bill.charges.length === 1 || enforced.length === 0) return bill.claims[0]!;
  return enforced.reduce((least, claim) => (claim.remaining < least.remaining ? claim : least));
}

function decisionOf(
  call: Call,
  { policy, key, terms, spent, carry }: Claim,
  reason: Reason,
  retryAfterMs: number | null,
  nowUs: number,
): Decision {
  const decision = new Decision(reason, policy, terms, key, spent, carry, retryAfterMs, call.bill);
  decision.waitedMs = call.waitedMs(nowUs);
  return decision;
}
