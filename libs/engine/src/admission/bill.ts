import { MAX_PARENT_DEPTH } from '@spillway/contracts';
import type { LivePolicy } from '../policies/live-policy';
import type { PolicySet } from '../policies/policy-set';
import { Claim } from './claim';
import type { CallOptions, LimitRequest } from './request';

/** One request of a call, with the claims that it makes: its own first, then its parents'. */
export interface Charge {
  cost: number;
  readonly claims: readonly Claim[];
}

/** Everything that a call would be charged. */
export interface Bill {
  readonly charges: readonly Charge[];
  /** Each bucket once, however many requests lead to it. */
  readonly claims: readonly Claim[];
}

/** Checks a call's requests, and follows each up through its parents. It touches no bucket. */
export function billOf(
  requests: readonly LimitRequest[],
  { storedKeys }: CallOptions,
  policies: PolicySet,
): Bill {
  const charges: Charge[] = [];
  const claims: Claim[] = [];
  for (const { policy, key, options } of requests) {
    const cost = policy.costOf(options?.cost);
    const chain = [addClaim(claims, policy, keyOf(policy, key, storedKeys), options?.plan, cost)];
    const parentKeys = options?.parentKeys;
    for (let { parent } = policy.current; parent && chain.length < MAX_PARENT_DEPTH;) {
      const above = policies.find(parent.policy);
      if (!above) break;
      const parentKey =
        parentKeys && Object.hasOwn(parentKeys, above.name)
          ? keyOf(above, parentKeys[above.name]!, storedKeys)
          : above.keys.fromOperator(parent.key);
      // Children on different plans share a parent's bucket, so their plan cannot be its plan.
      chain.push(addClaim(claims, above, parentKey, undefined, cost));
      parent = above.current.parent;
    }
    charges.push({ cost, claims: chain });
  }
  return { charges, claims };
}

function keyOf({ keys }: LivePolicy, key: string, isStored: boolean | undefined): string {
  return isStored ? keys.fromOperator(key) : keys.fromCaller(key);
}

function addClaim(
  claims: Claim[],
  policy: LivePolicy,
  key: string,
  plan: string | undefined,
  cost: number,
): Claim {
  for (const claim of claims) {
    if (claim.policy !== policy || claim.key !== key) continue;
    claim.cost += cost;
    claim.plan ??= plan;
    return claim;
  }
  const claim = new Claim(policy, key, plan, cost, claims[0]?.policy.name);
  claims.push(claim);
  return claim;
}
