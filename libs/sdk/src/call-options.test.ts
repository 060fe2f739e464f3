import { expect, it } from 'vitest';
import { standalone } from './testing/timeline';

const policies = { api: { capacity: 10, refill: 0 } };
const request = { policy: 'api', key: 'k' } as const;

it.each<[string, (limiter: any) => unknown]>([
  ["take has no option 'costs'", (limiter) => limiter.take('api', 'k', { costs: 5 })],
  ["take has no option 'plans'", (limiter) => limiter.take('api', 'k', { cost: 1, plans: 'pro' })],
  ["take has no option 'horizon'", (limiter) => limiter.take('api', 'k', { horizon: '1s' })],
  ["take has no option 'key'", (limiter) => limiter.take('api', 'k', { key: 'another' })],
  ['take needs an object as options, not 5', (limiter) => limiter.take('api', 'k', 5)],
  ["takeNow has no option 'costs'", (limiter) => limiter.takeNow('api', 'k', { costs: 5 })],
  ["reserve has no option 'within'", (limiter) => limiter.reserve('api', 'k', { within: 5 })],
  ["takeAll has no option 'cost'", (limiter) => limiter.takeAll([request], { cost: 5 })],
  ["has no field 'costs'", (limiter) => limiter.takeAll([{ ...request, costs: 5 }])],
  ['must be an object, not null', (limiter) => limiter.takeAll([request, null])],
])('refuses a call, and charges nothing: %s', async (message, call) => {
  await using limiter = standalone(policies);
  const error = await (async () => call(limiter))().catch((thrown) => thrown);
  expect(error).toBeInstanceOf(TypeError);
  expect(error.message).toContain(message);
  expect(limiter.takeNow('api', 'k')?.remaining).toBe(9);
});

it('takes the same options for takeNow as for take, and a request as options', async () => {
  await using limiter = standalone(policies);
  const options = { ...request, cost: 2, signal: new AbortController().signal };
  expect(limiter.takeNow('api', 'k', options)?.remaining).toBe(8);
  expect((await limiter.take('api', 'k', options)).remaining).toBe(6);
});
