import { policySchema } from '@spillway/contracts';
import { expect, test } from 'vitest';
import { leaseAdvice } from './lease-advice';

test.each([
  // 20 round trips of 2 ms at 1,000 a second are 40 tokens.
  [{ capacity: 40, refill: 1000 }, 1, null, []],
  [
    { capacity: 39, refill: 1000 },
    1,
    null,
    [/an assumed round trip of 2 ms, make it at least 40,/],
  ],
  [
    { capacity: 40, refill: 1000 },
    1,
    10,
    [/the measured round trip of 10 ms, make it at least 200,/],
  ],
  [
    { capacity: 40, refill: 1, plans: { pro: { refill: 5000 } } },
    1,
    null,
    [/plan pro is too small/],
  ],
  [{ capacity: 40, refill: 1 }, 10, null, []],
  [{ capacity: 39, refill: 1 }, 10, null, [/below 40.*each ask the server. From 40 on/]],
  [{ capacity: 1, refill: 1000, scope: 'instance' }, 10, null, []],
  [{ capacity: 0, refill: 1000 }, 10, null, []],
  [{ capacity: 100, resets: 'day' }, 10, null, [/no allowances, whatever its capacity/]],
  [{ capacity: 39, refill: 1, maxConcurrent: 2 }, 10, null, [/asks the server for a slot/]],
  [{ capacity: 100, resets: 'day', maxConcurrent: 2 }, 10, null, [/asks the server for a slot/]],
  [
    { capacity: 39, refill: 1, maxConcurrent: 2, concurrencyScope: 'instance' },
    10,
    null,
    [/From 40 on/],
  ],
  [
    { capacity: 39, refill: 1, parent: { policy: 'org', key: 'all' } },
    10,
    null,
    [/unless a parent/],
  ],
])('%j on %i instances, %s ms away', (fields, instances, roundTripMs, expected) => {
  const advice = leaseAdvice(policySchema.parse({ name: 'api', ...fields }), {
    instances,
    roundTripMs,
  });
  expect(advice.map(({ message }) => message)).toEqual(
    expected.map((text) => expect.stringMatching(text)),
  );
});
