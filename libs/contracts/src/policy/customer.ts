import { z } from 'zod';
import { keySchema, labelSchema } from './fields';
import type { OverrideRule } from './override';
import type { Policy } from './policy';
import { planOf } from './resolver';

/** A customer as limiters need it: no name and no note. */
export const customerRuleSchema = z.strictObject({
  /** The key that services pass. */
  id: keySchema,
  plan: labelSchema.optional(),
  /** Its monthly quotas run from this instant. */
  billingAnchor: z.iso.datetime({ offset: true }).optional(),
});
export type CustomerRule = z.output<typeof customerRuleSchema>;

export interface CustomerLookup {
  get(id: string): CustomerRule | undefined;
}

export const limitSourceSchema = z.enum(['override', 'customer', 'plan', 'policy']);
/** `customer` is the customer's plan, and `plan` the one that the caller names. */
export type LimitSource = z.output<typeof limitSourceSchema>;

/** What decides a key's limit. `resolveTerms(policy, override, plan)` gives the numbers. */
export interface LimitChoice<Rule> {
  source: LimitSource;
  override: Rule | undefined;
  /** The plan that applies unless there is an override: the customer's, or else the caller's. */
  plan: string | undefined;
  customer: CustomerRule | undefined;
}

/** The customer's plan, if this policy has one of that name. */
export function customerPlanIn(
  policy: Policy,
  customer: CustomerRule | undefined,
): string | undefined {
  return planOf(policy, customer?.plan) && customer!.plan;
}

/** The order of limits: exact override, prefix override, the customer's plan, the caller's plan, the policy. */
export function choiceOf<Rule extends OverrideRule>(
  definition: {
    policy: Policy;
    overrides: { find(key: string, epochMs: number): Rule | undefined };
    customers?: CustomerLookup | undefined;
  },
  key: string,
  callerPlan: string | undefined,
  epochMs: number,
): LimitChoice<Rule> {
  const { policy, overrides, customers } = definition;
  const override = overrides.find(key, epochMs);
  const customer = policy.perCustomer ? customers?.get(key) : undefined;
  const ownPlan = customerPlanIn(policy, customer);
  const plan = ownPlan ?? (planOf(policy, callerPlan) && callerPlan);
  const source = override ? 'override' : ownPlan ? 'customer' : plan ? 'plan' : 'policy';
  return { source, override, plan, customer };
}
