import { choiceOf, resolveTerms, type KeyRow } from '@spillway/contracts';
import type { PolicyState } from '../../policies';

/** The limit that applies now to a key whose callers name this plan. */
export function limitNowOf(
  state: PolicyState,
  key: string,
  callerPlan: string | undefined,
): KeyRow['limit'] {
  const { override, plan, customer, source } = choiceOf(state, key, callerPlan, Date.now());
  // A row does not tell whose plan it is.
  return {
    ...resolveTerms(state.policy, override, plan, customer),
    source: source === 'customer' ? 'plan' : source,
    plan: override ? override.plan : plan,
  };
}
