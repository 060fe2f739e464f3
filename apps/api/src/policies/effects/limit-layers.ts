import {
  customerPlanIn,
  ownLimit,
  planOf,
  resolveTerms,
  UNTIL_LIFTED,
  type CustomerRule,
  type EffectiveLimit,
  type LimitEffect,
  type LimitPhase,
  type Override,
  type Policy,
} from '@spillway/contracts';
import { storedKeyOf, type PolicyState } from '../catalog/catalog-state';
import type { StoredOverride } from '../catalog/stored-override';

/** The keys whose limit is in question. */
export interface Subject extends Pick<LimitEffect, 'subject' | 'name'> {
  /** The plan that a key's callers name. */
  callerPlan?: string;
}

/** One of the limits that could apply to a key. */
export interface Layer extends Pick<LimitPhase, 'source' | 'plan' | 'limit'> {
  override?: StoredOverride;
}

export function subjectOf({ key, match }: Pick<Override, 'key' | 'match'>): Subject {
  return { subject: match === 'exact' ? 'key' : 'prefix', name: key };
}

export function limitOf(
  policy: Policy,
  override?: Override,
  plan?: string,
  customer?: CustomerRule,
): EffectiveLimit {
  const { perMs, ...terms } = resolveTerms(policy, override, plan, customer);
  return { ...terms, per: ownLimit(policy, override, plan)?.per ?? policy.per };
}

/** The layer in force, and then each one beneath it, down to the policy's own limit. */
export function limitLayersOf(state: PolicyState, asked: Subject, epochMs: number): Layer[] {
  const { policy } = state;
  const customer = asked.subject === 'key' ? state.customers?.get(asked.name) : undefined;
  const limitUnder = (override?: Override, plan?: string): EffectiveLimit =>
    limitOf(policy, override, plan, customer);
  const layers = overridesOf(state, asked, epochMs).map((override): Layer => ({
    source: 'override',
    override,
    plan: override.plan ?? null,
    limit: limitUnder(override),
  }));
  const ownPlan = customerPlanIn(policy, customer);
  if (ownPlan)
    layers.push({ source: 'customer', plan: ownPlan, limit: limitUnder(undefined, ownPlan) });
  const plan = asked.subject === 'plan' ? asked.name : asked.callerPlan;
  if (planOf(policy, plan))
    layers.push({ source: 'plan', plan: plan!, limit: limitUnder(undefined, plan) });
  layers.push({ source: 'policy', plan: null, limit: limitUnder() });
  return layers;
}

function overridesOf(
  { policy, overrides }: PolicyState,
  { subject, name }: Subject,
  epochMs: number,
): StoredOverride[] {
  if (subject === 'key') return overrides.matching(storedKeyOf(policy, name), epochMs);
  if (subject !== 'prefix') return [];
  return overrides.matching(name, epochMs).filter(({ match }) => match === 'prefix');
}

/** Without those beneath a permanent layer, which no end of a temporary one uncovers. */
export function reachable(layers: Layer[]): Layer[] {
  return layers.slice(0, layers.findIndex(({ override }) => !override?.expiresAt) + 1);
}

/** The layers in the order in which they will be in force. One that ends while covered never is. */
export function phasesOf(layers: Layer[]): LimitPhase[] {
  const phases: LimitPhase[] = [];
  let coveredUntil = '';
  for (const { override, source, plan, limit } of reachable(layers)) {
    const until = override?.expiresAt ?? null;
    if (until !== null && until <= coveredUntil) continue;
    const prefix = override?.match === 'prefix' ? override.key : null;
    phases.push({ limit, source, plan, prefix, until });
    // It may be lifted at any time.
    if (until !== null && until !== UNTIL_LIFTED) coveredUntil = until;
  }
  return phases;
}
