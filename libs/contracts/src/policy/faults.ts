import type { FieldError } from '../http/problem';
import type { OverrideRule } from './override';
import { MAX_PARENT_DEPTH, type Policy } from './policy';
import { planOf } from './resolver';

/** Named costs that a bucket could never pay. Capacity 0 is a block, which is meant to pay none. */
function costsAbove(policy: Policy, capacity: number | undefined): [string, number][] {
  return capacity ? Object.entries(policy.costs).filter(([, cost]) => cost > capacity) : [];
}

/** What cannot work in a policy that its schema accepts. Saving refuses these. */
export function policyFaults(policy: Policy): FieldError[] {
  return costsAbove(policy, policy.capacity).map(([name, cost]) => ({
    field: `costs.${name}`,
    message: `is ${cost}, above the capacity of ${policy.capacity}, so such a call could never pass`,
  }));
}

/** What works, but is probably not meant. */
export function policyWarnings(policy: Policy): FieldError[] {
  return Object.entries(policy.plans).flatMap(([name, plan]) =>
    capacityWarnings(policy, plan.capacity, `plans.${name}.capacity`),
  );
}

export function capacityWarnings(
  policy: Policy,
  capacity: number | undefined,
  field: string,
): FieldError[] {
  return costsAbove(policy, capacity).map(([name, cost]) => ({
    field,
    message: `is below the cost "${name}" (${cost}), so those calls will be rejected as too costly`,
  }));
}

/** What is wrong with a policy's chain of parents, if anything. */
export function parentFault(
  policy: Policy,
  policyNamed: (name: string) => Policy | undefined,
): FieldError | undefined {
  const fault = (message: string): FieldError => ({ field: 'parent.policy', message });
  const chain = [policy.name];
  for (let next = policy.parent; next;) {
    const isCycle = chain.includes(next.policy);
    chain.push(next.policy);
    if (isCycle) return fault(`makes a cycle: ${chain.join(' → ')}`);
    if (chain.length > MAX_PARENT_DEPTH) {
      return fault(`makes a chain of more than ${MAX_PARENT_DEPTH} policies: ${chain.join(' → ')}`);
    }
    const parent = policyNamed(next.policy);
    if (!parent) return fault(`there is no policy "${next.policy}"`);
    next = parent.parent;
  }
  return undefined;
}

/** What keeps an override from working under this policy, if anything. */
export function overrideFault(policy: Policy, rule: OverrideRule): FieldError | undefined {
  if (rule.plan !== undefined) {
    if (!planOf(policy, rule.plan)) {
      const plans = Object.keys(policy.plans).join(', ') || 'none';
      return {
        field: 'plan',
        message: `"${rule.plan}" is not a plan of "${policy.name}" (it has: ${plans})`,
      };
    }
    if ((rule.capacity ?? rule.refill ?? rule.per) !== undefined) {
      return { field: 'plan', message: 'cannot be set together with capacity, refill or per' };
    }
  }
  if (policy.resets && (rule.refill ?? rule.per) !== undefined) {
    const field = rule.refill === undefined ? 'per' : 'refill';
    return { field, message: 'cannot be set in a policy that "resets"' };
  }
  if (policy.secretKeys && rule.match === 'prefix') {
    return {
      field: 'match',
      message: 'cannot be "prefix" in a policy with secretKeys, whose keys are hashed',
    };
  }
  return undefined;
}
