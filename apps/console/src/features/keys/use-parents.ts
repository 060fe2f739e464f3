import type { Balance, KeyPause, Policy, PolicyView } from '@spillway/contracts';
import { useQuery } from '@tanstack/react-query';
import { api } from '../../data/api';
import { policyPath } from '../../data/routes';
import type { BucketState } from './next-call';

async function readParents(
  link: Policy['parent'],
  named: Map<string, string> | undefined,
  signal: AbortSignal,
): Promise<BucketState[]> {
  if (!link) return [];
  const ofKey = { params: { key: named?.get(link.policy) ?? link.key }, signal };
  const [policy, balance, { until }] = await Promise.all([
    api.get<PolicyView>(policyPath(link.policy), { signal }),
    api.get<Balance>(policyPath(link.policy, '/balance'), ofKey),
    api.get<KeyPause>(policyPath(link.policy, '/keys/pause'), ofKey),
  ]);
  return [
    { policy, balance, pausedUntil: until },
    ...(await readParents(policy.parent, named, signal)),
  ];
}

/**
 * The state of each parent's bucket, nearest first, or undefined until that is known. `named` has,
 * by policy, the keys that callers are known to name in place of the usual ones.
 */
export function useParents(
  policy: Policy | undefined,
  named?: Map<string, string>,
): BucketState[] | undefined {
  const link = policy?.parent;
  const { data } = useQuery({
    queryKey: ['parents', link, [...(named ?? [])]],
    queryFn: ({ signal }) => readParents(link, named, signal),
    enabled: link !== undefined,
    meta: { topics: ['usage', 'policies'], everyMs: 2000 },
  });
  return policy && !link ? [] : data;
}
