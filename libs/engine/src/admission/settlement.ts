// What can be done to a call after its admission.
import { InvalidCall, quoted } from '../rules/invalid-call';
import type { Bill, Charge } from './bill';
import type { Claim } from './claim';
import { countSettled, retractAdmission } from './counting';

export function release({ claims }: Bill): void {
  for (const claim of claims) claim.releaseSlot();
}

/** States the real cost of the call, or of its requests to one policy. */
export function settle(bill: Bill, cost: number, policy: string | undefined, nowUs: number): void {
  for (const charge of chargesMeant(bill, policy)) {
    for (const claim of charge.claims) settleClaim(claim, cost - charge.cost, nowUs);
    charge.cost = cost;
  }
}

/** Refunds the call. If its second has been reported, it stays a call that cost nothing. */
export function cancel(bill: Bill, nowUs: number): void {
  release(bill);
  for (const claim of bill.claims) {
    settleClaim(claim, -claim.settled, nowUs);
    if (retractAdmission(claim)) claim.adjust(-claim.cost, nowUs);
    else settleClaim(claim, -claim.cost, nowUs);
  }
}

function settleClaim(claim: Claim, tokens: number, nowUs: number): void {
  if (tokens === 0) return;
  claim.settled += tokens;
  claim.adjust(tokens, nowUs);
  countSettled(claim, tokens, nowUs);
}

/** Requests that cost differently count different things, so one figure cannot settle them all. */
function chargesMeant({ charges }: Bill, policy: string | undefined): readonly Charge[] {
  if (policy === undefined) {
    if (charges.every(({ cost }) => cost === charges[0]!.cost)) return charges;
    throw new InvalidCall('policy', 'this call had several costs; name one: settle(cost, policy)');
  }
  const named = charges.filter(({ claims }) => claims[0]!.policy.name === policy);
  if (named.length > 0) return named;
  throw new InvalidCall('policy', `this call made no request of the policy ${quoted(policy)}`);
}
