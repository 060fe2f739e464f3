import { durationMs } from '../duration';
import type { OverrideRule } from './override';
import type { PartialLimit, Policy } from './policy';

/** What `compileLimit` of the bucket library takes. */
export interface ResolvedTerms {
  readonly capacity: number;
  readonly refill: number;
  readonly perMs: number;
  readonly resets: Policy['resets'];
  /** Each is set only where it moves a reset. */
  readonly timeZone?: string | undefined;
  readonly billingAnchor?: string | undefined;
}

/** A plan of the policy. A name that it does not have, such as "constructor", is no plan. */
export function planOf(policy: Policy, name: string | undefined): PartialLimit | undefined {
  return name !== undefined && Object.hasOwn(policy.plans, name) ? policy.plans[name] : undefined;
}

/** The fields by which a key's limit differs from its policy's. */
export function ownLimit(
  policy: Policy,
  override?: OverrideRule,
  callerPlan?: string,
): PartialLimit | undefined {
  return override ? (planOf(policy, override.plan) ?? override) : planOf(policy, callerPlan);
}

/** The limit of a key: its override's (from `OverrideIndex.find`), else the caller's plan's, else the policy's. */
export function resolveTerms(
  policy: Policy,
  override?: OverrideRule,
  callerPlan?: string,
  customer?: { billingAnchor?: string | undefined },
): ResolvedTerms {
  const own = ownLimit(policy, override, callerPlan);
  return {
    capacity: own?.capacity ?? policy.capacity,
    refill: own?.refill ?? policy.refill ?? 0,
    perMs: durationMs(own?.per ?? policy.per),
    resets: policy.resets,
    timeZone: policy.resets && policy.timeZone,
    billingAnchor: policy.resets === 'month' ? customer?.billingAnchor : undefined,
  };
}
