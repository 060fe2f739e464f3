import { until } from '@spillway/testbed';
import { expect, it } from 'vitest';
import { MockServer } from '../testing/mock-server';

it('charges what each instance has spent of a quota once the fleet shares it', async () => {
  const server = await MockServer.start();
  const quota = { capacity: 10, resets: 'month', scope: 'instance' } as const;
  const pair = [server.limiter({ quota }), server.limiter({ quota })];
  await Promise.all(pair.map((limiter) => limiter.ready()));
  for (const limiter of pair) await limiter.take('quota', 'k', { cost: 4 });

  server.put('quota', { ...quota, scope: 'fleet' });
  await until('the change', () => pair.every((limiter) => !limiter.takeNow('quota', 'new')));
  await Promise.all(pair.map((limiter) => limiter.close()));

  const newcomer = server.limiter({ quota });
  await newcomer.ready();
  expect(await newcomer.take('quota', 'k', { cost: 3 })).toMatchObject({ allowed: false });
  expect(await newcomer.take('quota', 'k', { cost: 2 })).toMatchObject({ allowed: true });
});
