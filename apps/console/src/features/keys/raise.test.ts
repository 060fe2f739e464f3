import type { EffectiveLimit } from '@spillway/contracts';
import { expect, test } from 'vitest';
import { mainShortageOf, raisedLimit } from './raise';

const limit = (capacity: number, refill = 0, per = '1s'): EffectiveLimit => ({
  capacity,
  refill,
  per,
});

test('a raise doubles the limit, and reaches the one beneath', () => {
  expect(raisedLimit(limit(600))).toEqual(limit(1200));
  expect(raisedLimit(limit(600), limit(300))).toEqual(limit(1200));
  expect(raisedLimit(limit(600), limit(5000))).toEqual(limit(5000));
  expect(raisedLimit(limit(50, 60, '1m'), limit(20, 10))).toEqual(limit(100, 600, '1m'));
});

test('tells what most limited calls lacked', () => {
  const slots = { reason: 'waited', because: 'concurrency', calls: 9 };
  const parent = { reason: 'exhausted', refusedBy: { policy: 'org' }, calls: 2 };
  expect(mainShortageOf([])).toBe('tokens');
  expect(mainShortageOf([slots, parent])).toBe('concurrency');
  expect(mainShortageOf([parent])).toBe('elsewhere');
  expect(
    mainShortageOf([slots, { reason: 'waited', calls: 5 }, { reason: 'deadline', calls: 5 }]),
  ).toBe('tokens');
});
