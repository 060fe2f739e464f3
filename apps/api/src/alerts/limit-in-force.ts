import {
  choiceOf,
  limitInWords,
  resolveTerms,
  type Policy,
  type ResolvedTerms,
  type Unit,
} from '@spillway/contracts';
import type { PolicyCatalog, PolicyState } from '../policies';
import type { AlertTarget, TrackedAlert } from './tracked-alert';

/** Of a key whose callers name this plan, or with no key, of the policy itself. */
export function termsInForce(
  state: PolicyState,
  key: string | null,
  callerPlan: string | undefined,
): ResolvedTerms {
  if (key === null) return resolveTerms(state.policy, undefined, callerPlan);
  const { override, plan, customer } = choiceOf(state, key, callerPlan, Date.now());
  return resolveTerms(state.policy, override, plan, customer);
}

function limitInModeInWords(terms: ResolvedTerms, mode: Policy['mode'], unit: Unit): string {
  if (mode === 'enforce') return limitInWords(terms, unit);
  const limit = terms.capacity === 0 ? 'Every call would be blocked' : limitInWords(terms, unit);
  return `${limit} (not enforced: the policy is ${mode === 'off' ? 'off' : 'in shadow mode'})`;
}

/** The limit that applies to an open alert's key or policy now, in words. */
export function limitInForce(catalog: PolicyCatalog, alert: TrackedAlert): string | null {
  const state = alert.policy === null ? undefined : catalog.state.get(alert.policy);
  if (!state || alert.instance || alert.absence || alert.resolution) return null;
  const terms = termsInForce(state, alert.key, alert.plan);
  return limitInModeInWords(terms, state.policy.mode, catalog.unitOf(state.policy));
}

/** Looked up each time, so that no alert stores a name that is later changed or erased. */
export function customerNameOf(
  catalog: PolicyCatalog,
  { policy, key }: AlertTarget,
): string | null {
  if (policy === null || key === null) return null;
  return catalog.state.get(policy)?.customers?.get(key)?.name ?? null;
}
