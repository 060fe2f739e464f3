import { expect, test } from 'vitest';
import { summariseChanges } from './diff';

test.each([
  [{ capacity: 40, refill: 20 }, { refill: 20, capacity: 0 }, 'capacity 40 → 0'],
  [{ note: null }, { note: undefined }, ''],
  [{ plans: { a: { refill: 1 }, b: {} } }, { plans: { b: {}, a: { refill: 1 } } }, ''],
  [
    { plans: { pro: { capacity: 1 } } },
    { plans: { pro: { capacity: 2 } } },
    'capacity of plan pro 1 → 2',
  ],
  [{ plans: {} }, { plans: { constructor: {} } }, 'plan constructor {}'],
  [null, { capacity: 1, plans: {} }, 'capacity 1'],
  [{ resets: 'day' }, {}, 'refills day → not set'],
  [{}, { a: 1, b: 2, c: 3, d: 4, e: 5 }, 'a 1, b 2, c 3, 2 more'],
])('%j to %j reads "%s"', (before, after, expected) => {
  expect(summariseChanges(before, after)).toBe(expected);
});
