import { policyFieldsSchema } from '@spillway/contracts';
import { expect, it } from 'vitest';
import { plansBySize } from './plan-order';

const orderOf = (...policies: object[]) =>
  plansBySize(policies.map((fields) => ({ name: 'any', ...policyFieldsSchema.parse(fields) })));

function quota(capacity: number, sizes: Record<string, number>) {
  const plans = Object.entries(sizes).map(([plan, size]) => [plan, { capacity: size }]);
  return { capacity, resets: 'month', plans: Object.fromEntries(plans) };
}

it('compares two plans in the policies that have both', () => {
  const api = quota(2, { enterprise: 100, pro: 20 });
  const [monthly, org] = [quota(300, { pro: 5000 }), quota(5, { pro: 50 })];
  expect(orderOf(api, monthly, org)).toEqual([null, 'pro', 'enterprise']);
});

it('lets the other policies decide if those are level, or there are none', () => {
  const extra = quota(5, { b: 50 });
  expect(orderOf(quota(2, { a: 20, b: 20 }), quota(5, { a: 50 }))).toEqual([null, 'b', 'a']);
  expect(orderOf(quota(2, { a: 2000, trial: 1 }), extra)).toEqual(['trial', null, 'b', 'a']);
});

it('puts a plan that never refills below one that does', () => {
  const plans = { trial: { capacity: 100, refill: 0 }, pro: { capacity: 100, refill: 50 } };
  expect(orderOf({ capacity: 10, refill: 5, plans })).toEqual(['trial', null, 'pro']);
});
