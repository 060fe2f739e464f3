import type { Customer, CustomerInput, FieldError } from '@spillway/contracts';
import { unknownPlan } from '../changes/customer-rules';

/** Each value in one spelling, so that sending the same again is no change. */
export function storedCustomer(fields: CustomerInput & { id: string }): Customer {
  const { id, name, plan, billingAnchor, note } = fields;
  return {
    id,
    name: name || undefined,
    plan: plan ?? undefined,
    billingAnchor: billingAnchor ? new Date(billingAnchor).toISOString() : undefined,
    note: note || undefined,
  };
}

export function customerFault(
  { plan, billingAnchor }: Customer,
  plans: Set<string>,
): FieldError | undefined {
  if (plan !== undefined && !plans.has(plan)) return unknownPlan(plan, plans);
  if (billingAnchor && !/^(?:19[7-9]|2\d\d)\d-/.test(billingAnchor))
    return { field: 'billingAnchor', message: 'must be in the years 1970 to 2999' };
  return undefined;
}
