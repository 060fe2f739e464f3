import type { Customer, Override } from '@spillway/contracts';
import { visitAll } from '../../platform';
import type { PolicyState } from '../catalog/catalog-state';
import type { CustomerTree } from '../catalog/customer-tree';

/**
 * How many customers each plan limits in one policy. A permanent override takes its customers off
 * their own plan, and may put them on another. A temporary one ends, so it moves nobody.
 */
export async function customersByPlan(
  { overrides }: PolicyState,
  customers: CustomerTree,
): Promise<Map<string, number>> {
  const counts = new Map(customers.planUse);
  const count = (plan: string | undefined, change: number): void => {
    if (plan !== undefined) counts.set(plan, (counts.get(plan) ?? 0) + change);
  };
  const moveTo = (override: Override, { id, plan }: Customer): void => {
    const lasting = overrides.matching(id, Date.now()).find(({ expiresAt }) => !expiresAt);
    if (lasting !== override) return;
    count(plan, -1);
    count(override.plan, 1);
  };

  const prefixes: Override[] = [];
  await visitAll(overrides.inOrder({ temporary: false }), (override) => {
    if (override.match === 'prefix') return void prefixes.push(override);
    const customer = customers.get(override.key);
    if (customer) moveTo(override, customer);
  });
  for (const prefix of prefixes)
    await visitAll(startingWith(prefix.key, customers), (customer) => moveTo(prefix, customer));
  return counts;
}

function* startingWith(prefix: string, customers: CustomerTree): Generator<Customer> {
  for (const customer of customers.inOrder(prefix)) {
    if (!customer.id.startsWith(prefix)) return;
    yield customer;
  }
}
