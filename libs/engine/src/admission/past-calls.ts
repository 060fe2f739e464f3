// Calls that have been let through already, and are charged afterwards whatever their buckets hold.
import type { PolicySet } from '../policies/policy-set';
import { billOf, type Bill } from './bill';
import type { Claim } from './claim';
import { countAdmission, countSettled, countShadow } from './counting';
import type { LimitRequest } from './request';

/** The bill of an admitted call that has cost nothing so far. Its keys are given as they are stored. */
export function billOfPastCall(
  requests: readonly LimitRequest[],
  policies: PolicySet,
  nowUs: number,
): Bill {
  const free = requests.map((each) => ({ ...each, options: { ...each.options, cost: 0 } }));
  const bill = billOf(free, { storedKeys: true }, policies);
  for (const claim of bill.claims) {
    claim.look(nowUs);
    if (claim.mode !== 'off') claim.markCharged();
  }
  return bill;
}

/** What each bucket is owed if each request of the bill costs `tokens` more, or less if negative. */
export function amountsOwed(
  { charges }: Bill,
  tokens: readonly number[],
  nowUs: number,
): [Claim, number][] {
  return charges.flatMap(({ claims }, at) =>
    claims.flatMap((claim): [Claim, number][] =>
      claim.owes(tokens[at]!, nowUs) ? [[claim, tokens[at]!]] : [],
    ),
  );
}

/** Counts `calls` admissions of a past call's bill, whose requests cost `tokens` over all of them. */
export function countOutageAdmissions(
  bill: Bill,
  calls: number,
  tokens: readonly number[],
  nowUs: number,
): void {
  bill.charges.forEach(({ claims }, at) => {
    const each = calls > 0 ? Math.max(0, Math.floor(tokens[at]! / calls)) : 0;
    const rest = tokens[at]! - each * calls;
    for (const claim of claims) {
      claim.cost += each;
      claim.inOutage = true;
      if (rest !== 0) countSettled(claim, rest, nowUs);
    }
  });
  const shadows = bill.claims.filter(({ mode }) => mode === 'shadow');
  for (let call = 0; call < calls; call++) {
    countAdmission(bill, 'normal', 0, nowUs);
    for (const claim of shadows) countShadow(bill, claim, 'ok', nowUs);
  }
}
