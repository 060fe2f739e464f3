import type { AuditEntry } from '@spillway/contracts';
import { expect, test } from 'vitest';
import { keyHistoryOf } from './key-history';

const { path, keep } = keyHistoryOf({ name: 'api', perCustomer: true }, 'acme');
const ofCustomer = { subjectType: 'customer', policy: null, key: 'acme' };

test('reads the customer’s history only where keys are customers’ ids', () => {
  expect(path).toBe('/customers/acme/history');
  expect(keyHistoryOf({ name: 'api', perCustomer: false }, 'acme').path).toBeUndefined();
});

test.each([
  ['an upgrade', true, { ...ofCustomer, before: { plan: 'free' }, after: { plan: 'pro' } }],
  ['a new anchor', true, { ...ofCustomer, before: {}, after: { billingAnchor: '2030-01-01' } }],
  ['a deletion', true, { ...ofCustomer, before: { plan: 'pro' }, after: null }],
  ['an import', true, { ...ofCustomer, key: null, before: null, after: null }],
  ['a new name', false, { ...ofCustomer, before: { name: 'A' }, after: { name: 'B' } }],
  ['a refill', true, { subjectType: 'key', policy: 'api', key: 'acme' }],
  ['a refill in another policy', false, { subjectType: 'key', policy: 'other', key: 'acme' }],
])('counts %s as a change to the key: %s', (_, counts, entry) => {
  expect(keep!(entry as AuditEntry)).toBe(counts);
});
