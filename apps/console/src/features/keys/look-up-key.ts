import type { KeyLookup, Usage } from '@spillway/contracts';
import { useQuery, type UseQueryResult } from '@tanstack/react-query';
import { api } from '../../data/api';
import { policyPath } from '../../data/routes';

export interface KeyRef {
  policy: string;
  keyName: string;
}

export interface KeyLimits extends KeyLookup {
  /** The plan that the key's callers last named. */
  callerPlan: string | undefined;
  /** By policy: the key that most often rejected its calls. Callers may name their own parent keys. */
  refusingKeys: Map<string, string>;
}

/** A key's limit can depend on a plan that only its callers name, and so only its usage tells. */
export async function lookUpKey(
  { policy, keyName: key }: KeyRef,
  signal: AbortSignal,
): Promise<KeyLimits> {
  const lookUp = (plan?: string): Promise<KeyLookup> =>
    api.post(policyPath(policy, '/keys/lookup'), { body: { key, plan }, signal });
  const [withoutPlan, { plan, causes }] = await Promise.all([
    lookUp(),
    api.get<Usage>(policyPath(policy, '/usage'), {
      params: { key, window: '30d', points: 1 },
      signal,
    }),
  ]);
  const refusingKeys = new Map<string, string>();
  for (const { refusedBy } of causes.toReversed()) {
    if (refusedBy?.key !== undefined) refusingKeys.set(refusedBy.policy, refusedBy.key);
  }
  return {
    ...(plan === undefined ? withoutPlan : await lookUp(plan)),
    callerPlan: plan,
    refusingKeys,
  };
}

export function useKeyLimits(target: KeyRef): UseQueryResult<KeyLimits> {
  return useQuery({
    queryKey: ['limit of', target.policy, target.keyName],
    queryFn: ({ signal }) => lookUpKey(target, signal),
    // Its callers may start to name another plan.
    meta: { topics: ['policies', 'usage'], everyMs: 15_000 },
  });
}
