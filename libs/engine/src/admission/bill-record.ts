// An admitted call's bill as plain JSON, so that another process can settle or cancel it.
import type { Resets } from '@spillway/bucket';
import type { TrafficClass } from '@spillway/contracts';
import type { PolicySet } from '../policies/policy-set';
import { UnlimitedTokens } from '../tokens/unlimited-tokens';
import type { Bill } from './bill';
import { Claim } from './claim';

/** `charged` is null if it was not; for a quota it is the end of the window, and otherwise 0. */
type ClaimRecord = [
  policy: string,
  key: string,
  plan: string | null,
  charged: number | null,
  resets: Resets | null,
  slot: number | null,
];

export type BillRecord = [
  claims: ClaimRecord[],
  charges: [cost: number, ...claims: number[]][],
  trafficClass?: TrafficClass,
];

export function recordOf({ claims, charges }: Bill): BillRecord {
  const record: BillRecord = [
    claims.map(({ policy, key, terms, chargedUntilEpochUs: until, chargedUnder, ticket }) => [
      policy.name,
      key,
      terms.plan ?? null,
      until === Infinity ? 0 : (until ?? null),
      chargedUnder,
      ticket?.id ?? null,
    ]),
    charges.map(({ cost, claims: own }) => [cost, ...own.map((claim) => claims.indexOf(claim))]),
  ];
  const trafficClass = claims.find((claim) => claim.trafficClass)?.trafficClass;
  if (trafficClass) record[2] = trafficClass;
  return record;
}

/** The policies that the caller named, one for each request. */
export function policiesNamedIn([claims, charges]: BillRecord): string[] {
  return charges.map(([, own]) => claims[own!]![0]);
}

export function slotsIn([claims]: BillRecord): { policy: string; key: string; id: number }[] {
  return claims.flatMap(([policy, key, , , , id]) => (id === null ? [] : { policy, key, id }));
}

/**
 * `costs` are what each request was last settled at, if it was. A policy that has been deleted
 * since is left out, with the requests that named it. Settling this bill counts usage and touches no
 * bucket: the server charges the ledger itself, so that a crash cannot lose the charge.
 */
export function billFrom(
  [claimRecords, chargeRecords, trafficClass]: BillRecord,
  costs: readonly number[] | undefined,
  policies: PolicySet,
  nowUs: number,
): Bill {
  const claims = claimRecords.map(([name, key, plan, charged, resets], at) => {
    const policy = policies.find(name);
    if (!policy) return undefined;
    const claim = new Claim(
      policy,
      // Its keys may have been made secret since.
      policy.keys.fromOperator(key),
      plan ?? undefined,
      0,
      at ? claimRecords[0]![0] : undefined,
    );
    claim.source = new UnlimitedTokens(policy.rules);
    claim.chargedUntilEpochUs = charged === 0 ? Infinity : (charged ?? undefined);
    claim.chargedUnder = resets;
    if (policy.waits) claim.trafficClass = trafficClass;
    claim.look(nowUs);
    return claim;
  });
  const charges = chargeRecords.map(([firstCost, ...positions], at) => {
    const cost = costs?.[at] ?? firstCost;
    const own = positions.flatMap((position) => claims[position] ?? []);
    for (const claim of own) {
      claim.cost += firstCost;
      claim.settled += cost - firstCost;
    }
    return { cost, claims: own };
  });
  return { charges, claims: claims.flatMap((claim) => claim ?? []) };
}
