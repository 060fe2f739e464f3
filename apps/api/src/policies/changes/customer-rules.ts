import { MAX_CUSTOMERS, plural, type FieldError } from '@spillway/contracts';
import type { CatalogState } from '../catalog/catalog-state';
import type { Draft } from './draft';

/** The plans that a customer can be on. */
export function customerPlansOf(state: CatalogState): Set<string> {
  return new Set(state.perCustomer().flatMap(({ policy }) => Object.keys(policy.plans)));
}

export function unknownPlan(plan: string, plans: Set<string>): FieldError {
  const known = [...plans].sort().join(', ') || 'none';
  return {
    field: 'plan',
    message: `"${plan}" is not a plan of any perCustomer policy (they have: ${known})`,
  };
}

/** No change may leave a customer on a plan that no policy has. */
export function customerConflicts(draft: Draft, after: CatalogState): FieldError[] {
  if (!draft.customers && !draft.policies.some(({ editsPolicy }) => editsPolicy)) return [];
  const plans = customerPlansOf(after);
  const errors = [...after.customers.planUse]
    .filter(([plan]) => !plans.has(plan))
    .map(([plan, count]) => ({
      field: `plans.${plan}`,
      message: `is needed by ${plural(count, 'customer')}, and no other perCustomer policy has it`,
    }));
  if (after.customers.size > MAX_CUSTOMERS)
    errors.push({
      field: 'customers',
      message: `an installation holds at most ${plural(MAX_CUSTOMERS, 'customer')}`,
    });
  return errors;
}
