import { choiceOf, limitInWords, resolveTerms } from '@spillway/contracts';
import type { PolicyCatalog } from '../policies';
import type { TrackedAlert } from './tracked-alert';

/** The limit that applies to an open alert's key or policy now, in words. */
export function limitInForce(catalog: PolicyCatalog, alert: TrackedAlert): string | null {
  const state = alert.policy === null ? undefined : catalog.state.get(alert.policy);
  if (!state || alert.instance || alert.absence || alert.resolution) return null;
  const { override, plan } =
    alert.key === null
      ? { override: undefined, plan: alert.plan }
      : choiceOf(state, alert.key, alert.plan, Date.now());
  return limitInWords(resolveTerms(state.policy, override, plan), catalog.unitOf(state.policy));
}
