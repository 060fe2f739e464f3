import { planOf, resolveTerms, type KeyRow } from '@spillway/contracts';
import type { PolicyState } from '../../policies';

/** The limit that applies now to a key whose callers name this plan. */
export function limitNowOf(
  { policy, overrides }: PolicyState,
  key: string,
  plan: string | undefined,
): KeyRow['limit'] {
  const override = overrides.find(key, Date.now());
  const source = override ? 'override' : planOf(policy, plan) ? 'plan' : 'policy';
  return { ...resolveTerms(policy, override, plan), source };
}
