import type { PolicyDeclaration } from '@spillway/sdk';

/** The limits are low, so that a little traffic is enough to reach them. Parents come first. */
export const POLICIES = {
  api: {
    capacity: 20,
    refill: 5,
    perCustomer: true,
    keyedBy: 'customer',
    protects: 'the shop API',
    costs: { search: 2 },
    plans: { pro: { capacity: 60, refill: 15 }, enterprise: { capacity: 200, refill: 50 } },
  },
  search: {
    capacity: 5,
    refill: 20,
    per: '1m',
    mode: 'shadow',
    perCustomer: true,
    plans: { enterprise: { capacity: 50, refill: 200 } },
    keyedBy: 'customer',
    protects: 'the search index',
  },
  payments: { capacity: 40, refill: 10, keyedBy: 'provider', protects: 'the payment provider' },
  checkout: {
    capacity: 3,
    refill: 2,
    whenEmpty: 'wait',
    maxWait: '2s',
    perCustomer: true,
    plans: { pro: { capacity: 10, refill: 3 }, enterprise: { capacity: 20, refill: 5 } },
    parent: { policy: 'payments', key: 'card-gateway' },
    keyedBy: 'customer',
    protects: 'order processing',
  },
  reports: {
    capacity: 20,
    resets: 'hour',
    maxConcurrent: 2,
    perCustomer: true,
    plans: { pro: { capacity: 500 }, enterprise: { capacity: 5000 } },
    keyedBy: 'customer',
    protects: 'the reporting database',
  },
  'sign-in': { capacity: 5, refill: 5, per: '1m', keyedBy: 'address', protects: 'passwords' },
  'partner-feed': {
    capacity: 10,
    refill: 1,
    scope: 'instance',
    secretKeys: true,
    keyedBy: 'API key',
    protects: 'the stock feed',
  },
} satisfies Record<string, PolicyDeclaration>;

/** The caller's plan, for a policy that has plans. */
export const planIn = (policy: keyof typeof POLICIES, plan?: string): string | undefined =>
  'plans' in POLICIES[policy] ? plan : undefined;
