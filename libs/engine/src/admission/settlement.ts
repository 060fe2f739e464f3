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
  for (const charge of chargesMeant(bill, cost, policy)) {
    for (const claim of charge.claims) settleClaim(claim, cost - charge.cost, nowUs);
    charge.cost = cost;
  }
}

/** Refunds the call. If its second has been reported, it stays a call that cost nothing. */
export function cancel(bill: Bill, nowUs: number): void {
  release(bill);
  for (const claim of bill.claims) cancelClaim(claim, nowUs);
}

function cancelClaim(claim: Claim, nowUs: number): void {
  if (claim.onShadowEnd) return claim.afterShadow((atUs) => cancelClaim(claim, atUs));
  settleClaim(claim, -claim.settled, nowUs);
  if (!retractAdmission(claim)) return settleClaim(claim, -claim.cost, nowUs);
  claim.followSecrecy();
  claim.adjust(-claim.cost, nowUs);
}

function settleClaim(claim: Claim, tokens: number, nowUs: number): void {
  if (tokens === 0) return;
  // In shadow mode the caller runs ahead of the ledger, which may yet charge the call, or not.
  if (claim.onShadowEnd) return claim.afterShadow((atUs) => settleClaim(claim, tokens, atUs));
  claim.followSecrecy();
  claim.settled += tokens;
  claim.adjust(tokens, nowUs);
  countSettled(claim, tokens, nowUs);
}

/**
 * Different policies count different things, such as requests and tokens, even where their
 * estimates were equal. So one figure settles them all only if it is 0.
 */
export function chargesMeant(
  { charges }: Bill,
  cost: number,
  policy: string | undefined,
): readonly Charge[] {
  const policies = [...new Set(charges.map(policyOf))];
  const areAlike = policies.length === 1 && charges.every((each) => each.cost === charges[0]!.cost);
  if (policy === undefined && (areAlike || cost === 0)) return charges;
  if (policy !== undefined && policies.includes(policy)) {
    return charges.filter((charge) => policyOf(charge) === policy);
  }
  const fault =
    policy === undefined
      ? 'this call had several limits; name one: settle(cost, policy)'
      : `this call made no request of the policy ${quoted(policy)}`;
  throw new InvalidCall('policy', `${fault}. It named ${policies.map(quoted).join(', ')}`);
}

function policyOf({ claims }: Charge): string | undefined {
  return claims[0]?.policy.name;
}
