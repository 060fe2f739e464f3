import { atLeast, isSameLimit, perMsOf, type ResolvedTerms } from '@spillway/contracts';
import { limitLayersOf, type PolicyState } from '../../policies';

/** A larger limit that a key would have without its own override. */
export interface HiddenLimit {
  terms: ResolvedTerms;
  /** "plan pro". */
  source: string;
  /** Of the override that hides it. */
  isTemporary: boolean;
}

/**
 * A raise can outlive an upgrade, and then holds the key below what it pays for. A permanent override
 * is meant to differ from the policy, so it counts only against a customer's plan.
 */
export function hiddenLimitOf(
  state: PolicyState,
  key: string,
  callerPlan: string | undefined,
  nowMs: number,
): HiddenLimit | undefined {
  const [inForce, beneath] = limitLayersOf(state, { subject: 'key', name: key, callerPlan }, nowMs);
  const { override, limit } = inForce!;
  if (!beneath || override?.match !== 'exact' || limit.capacity === 0) return undefined;
  const isTemporary = override.expiresAt !== undefined;
  if (!isTemporary && beneath.source !== 'customer') return undefined;
  if (isSameLimit(atLeast(limit, beneath.limit), limit)) return undefined;
  const { capacity, refill, resets, timeZone, billingAnchor } = beneath.limit;
  const unnamed = beneath.override ? 'another override' : 'the policy';
  return {
    terms: { capacity, refill, perMs: perMsOf(beneath.limit), resets, timeZone, billingAnchor },
    source: beneath.plan === null ? unnamed : `plan ${beneath.plan}`,
    isTemporary,
  };
}
