import type { AuditEntry } from '@spillway/contracts';
import { expect, test } from 'vitest';
import { changeInBrief } from './change-wording';

const nothing = { policy: null, key: null, before: null, after: null, overrides: null };
const apply = { action: 'policy.apply', subjectType: 'policy', after: { capacity: 12 } };
const overrides = { created: 0, updated: 1, deleted: 2 };

test.each([
  ['capacity 99 → 12', { ...apply, before: { capacity: 99 } }],
  [
    'capacity 99 → 12 · overrides: 1 changed, 2 removed',
    { ...apply, before: { capacity: 99 }, overrides },
  ],
  ['overrides: 3 added', { ...apply, overrides: { created: 3, updated: 0, deleted: 0 } }],
  ['1 changed, 2 removed', { action: 'customer.import', subjectType: 'customer', overrides }],
  ['as support', { action: 'user.join', subjectType: 'user', after: { role: 'support' } }],
])('sums up a change: %s', (words, entry) => {
  expect(changeInBrief({ ...nothing, ...entry } as AuditEntry)).toBe(words);
});
