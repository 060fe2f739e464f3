import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import type { PolicyDeclaration, TakeOptions } from '..';
import { advanceTo, elapsedMs, standalone, useFakeTime, watch } from '../testing/timeline';

useFakeTime();

const paced = {
  capacity: 1,
  refill: 10,
  whenEmpty: 'wait',
  maxWait: '1h',
  maxQueue: 1000,
} as const;

/** A limiter whose bucket is empty, and the names of its calls in the order in which they end. */
function drained(more: Partial<PolicyDeclaration> = {}) {
  const api = { ...paced, ...more };
  const limiter = standalone({ api });
  limiter.takeNow('api', 'k', { cost: api.capacity })!.release();
  const ended: string[] = [];
  const call = (name: string, options?: TakeOptions) =>
    limiter.take('api', 'k', options).then((decision) => {
      ended.push(decision.allowed ? name : `${name} ${decision.reason}`);
      return decision;
    });
  const times = (count: number, ...args: Parameters<typeof call>) =>
    Array.from({ length: count }, () => call(...args));
  return { limiter, ended, call, times };
}

describe('priority', () => {
  it('puts a higher call before all that wait, and leaves no token unused', async () => {
    const { limiter, ended, call, times } = drained();
    times(20, 'low', { priority: 'low' });
    await advanceTo(50);
    const normal = watch(call('normal'));
    const high = watch(call('high', { priority: 'high' }));
    expect(limiter.stats().policies[0]!.byPriority).toMatchObject({
      high: { waiting: 1 },
      low: { waiting: 20 },
    });
    await advanceTo(2200);
    expect([high.atMs, normal.atMs, ended.length]).toEqual([100, 200, 22]);
    expect(limiter.stats().policies[0]!.byPriority.high).toMatchObject({ waited: 1, waitedMs: 50 });
  });

  it('lets a higher call have at once what has accrued for a large lower one', async () => {
    const { limiter, call } = drained({ capacity: 100 });
    call('large', { cost: 100 });
    await advanceTo(500);
    expect(limiter.takeNow('api', 'k')).toBeUndefined();
    expect(limiter.takeNow('api', 'k', { priority: 'high', cost: 5 })?.allowed).toBe(true);
  });

  it('refuses at its deadline a call that higher ones keep back', async () => {
    const { call, times } = drained();
    const low = watch(call('low', { priority: 'low', maxWait: '150ms' }));
    times(5, 'high', { priority: 'high' });
    await advanceTo(150);
    expect(low.decision?.reason).toBe('deadline');
  });
});

describe('tenants', () => {
  it('take turns, and one that is alone gets everything', async () => {
    const { ended, times } = drained();
    times(20, 'a', { tenant: 'a' });
    times(2, 'b', { tenant: 'b' });
    await advanceTo(2200);
    expect(ended.join('')).toBe('abab' + 'a'.repeat(18));
  });

  it('earn nothing by being away', async () => {
    const { ended, times } = drained();
    times(30, 'a', { tenant: 'a' });
    await advanceTo(2000);
    times(5, 'b', { tenant: 'b' });
    await advanceTo(2600);
    expect(ended.slice(20).join('')).toBe('ababab');
  });

  it('get equal tokens, whatever their calls cost and however many time out', async () => {
    const limiter = standalone({ api: { ...paced, capacity: 100, refill: 1000, maxWait: '2s' } });
    const tokens = { small: 0, large: 0, flood: 0 };
    const costs = { small: 3, large: 90, flood: 20 };
    const take = async (tenant: keyof typeof tokens) => {
      const { allowed } = await limiter.take('api', 'k', { tenant, cost: costs[tenant] });
      if (allowed) tokens[tenant] += costs[tenant];
    };
    for (const tenant of ['small', 'small', 'large'] as const) {
      void (async () => {
        while (elapsedMs() < 20_000) await take(tenant);
      })();
    }
    for (let atMs = 0; atMs < 20_000; atMs += 10) {
      await advanceTo(atMs);
      void take('flood');
    }
    for (const share of Object.values(tokens))
      expect(Math.abs(share / (20_100 / 3) - 1)).toBeLessThan(0.03);
  });

  it('count what a call was settled at', async () => {
    const { ended, call, times } = drained({ capacity: 10 });
    void call('a', { tenant: 'a' }).then((decision) => decision.settle(4));
    times(2, 'a', { tenant: 'a' });
    times(6, 'b', { tenant: 'b' });
    await advanceTo(2000);
    expect(ended.join('')).toBe('abbbbabab');
  });

  it('that are ever new starve neither a large call nor an old tenant', async () => {
    const { call, times } = drained({ capacity: 50 });
    const old = times(2, 'old', { tenant: 'old', cost: 5 }).map(watch);
    const large = watch(call('large', { tenant: 'large', cost: 50 }));
    for (let atMs = 0; atMs < 60_000 && !(old[1]!.decision && large.decision); atMs += 100) {
      await advanceTo(atMs);
      call('new', { tenant: `new-${atMs}` });
    }
    expect(large.atMs).toBe(5500);
    expect(old[1]!.decision?.allowed).toBe(true);
  });
});

describe('a full queue', () => {
  it('sheds its lowest priority, newest first, and never a higher one', async () => {
    const { ended, call } = drained({ maxQueue: 3 });
    for (const name of ['low 1', 'low 2']) call(name, { priority: 'low' });
    for (const name of ['1', '2', '3', '4']) call(name);
    call('low 3', { priority: 'low' });
    await advanceTo(300);
    expect(ended.filter((name) => name.endsWith('full')).sort()).toEqual([
      '4 queue-full',
      'low 1 queue-full',
      'low 2 queue-full',
      'low 3 queue-full',
    ]);
    expect(ended.slice(-3)).toEqual(['1', '2', '3']);
  });

  it('cannot be filled by one tenant for the others', async () => {
    const { ended, times } = drained({ maxQueue: 6 });
    times(10, 'a', { tenant: 'a' });
    times(10, 'b', { tenant: 'b' });
    times(10, 'c', { tenant: 'c' });
    await advanceTo(600);
    expect(ended.slice(-6).join('')).toBe('abcabc');
  });

  it('sheds nothing for a call that would miss its deadline anyway', async () => {
    const { ended, call } = drained({ maxQueue: 1 });
    call('low', { priority: 'low' });
    call('high', { priority: 'high', maxWait: 10 });
    await advanceTo(100);
    expect(ended).toEqual(['high deadline', 'low']);
  });
});

it("only shortens the policy's maxWait, and with 0 never waits", async () => {
  const { limiter, call } = drained({ maxWait: '50ms' });
  expect(await call('', { maxWait: '1h' })).toMatchObject({ reason: 'deadline', waitedMs: 0 });
  limiter.updatePolicy('api', { maxWait: '1h' });
  expect(limiter.takeNow('api', 'k', { maxWait: 0 })).toMatchObject({
    reason: 'deadline',
    retryAfterMs: 100,
  });
});

it('serves every call of any mix over two limits and a parent, with none left behind', async () => {
  const call = fc.record({
    priority: fc.constantFrom('high', 'normal', 'low'),
    tenant: fc.constantFrom('a', 'b', 'c'),
    user: fc.constantFrom('ann', 'bob'),
    cost: fc.integer({ min: 1, max: 9 }),
    afterMs: fc.nat(80),
  });
  await fc.assert(
    fc.asyncProperty(fc.array(call, { maxLength: 40, size: 'max' }), async (calls) => {
      const limiter = standalone({
        requests: paced,
        org: { ...paced, capacity: 9, refill: 50 },
        user: { ...paced, capacity: 9, refill: 30, parent: { policy: 'org', key: 'all' } },
      });
      const seen = [];
      for (const { user, cost, afterMs, ...options } of calls) {
        await advanceTo(elapsedMs() + afterMs);
        const requests = [
          { policy: 'requests', key: 'k' },
          { policy: 'user', key: user, cost },
        ] as const;
        seen.push(watch(limiter.takeAll(requests, options)));
      }
      await advanceTo(elapsedMs() + 301 * calls.length);
      expect(seen.map(({ decision }) => decision?.allowed)).toEqual(calls.map(() => true));
      expect(limiter.stats().policies.map(({ waiting }) => waiting)).toEqual([0, 0, 0]);
      await limiter.close();
    }),
    { seed: 1, numRuns: 60 },
  );
});

it('keeps priority and fair turns when two busy limits are taken together', async () => {
  const limiter = standalone({ requests: paced, tokens: { ...paced, capacity: 10, refill: 95 } });
  const ended: string[] = [];
  const call = (name: string, options: TakeOptions) => {
    const both = [
      { policy: 'requests', key: 'k' },
      { policy: 'tokens', key: 'k', cost: 10 },
    ] as const;
    void limiter.takeAll(both, options).then(() => ended.push(name));
  };
  for (let count = 0; count < 20; count++) call('a', { tenant: 'a' });
  for (let count = 0; count < 4; count++) call('b', { tenant: 'b' });
  call('!', { priority: 'high' });
  await advanceTo(1200);
  expect(ended[1]).toBe('!');
  expect(ended.filter((name) => name === 'b')).toHaveLength(4);
});

describe('slots', () => {
  const slots = { capacity: 100, refill: 100, maxConcurrent: 1, maxWait: '1s' };

  it('go to the calls that wait for one, in turn, and are charged nothing before', async () => {
    const limiter = standalone({ api: { ...paced, ...slots, refill: 0 } });
    const first = await limiter.take('api', 'k');
    const low = watch(limiter.take('api', 'k', { priority: 'low' }));
    const high = watch(limiter.take('api', 'k', { priority: 'high' }));
    await advanceTo(300);
    first.release();
    await advanceTo(301);
    expect(high.decision).toMatchObject({ allowed: true, waitedMs: 300, remaining: 98 });
    expect(limiter.stats().policies[0]!.byPriority.high.running).toBe(1);
    await advanceTo(1000);
    expect(low).toMatchObject({ atMs: 1000, decision: { reason: 'deadline', retryAfterMs: 1000 } });
  });

  it('are not waited for with a maxWait of 0, and follow a raise', async () => {
    const limiter = standalone({ api: { ...paced, ...slots } });
    await limiter.take('api', 'k');
    expect((await limiter.take('api', 'k', { maxWait: 0 })).reason).toBe('concurrency');
    const waiting = limiter.take('api', 'k');
    limiter.updatePolicy('api', { maxConcurrent: 2 });
    expect((await waiting).allowed).toBe(true);
  });
});

describe('costs', () => {
  it.each([
    [0.07 * 100, 7],
    [0.1 + 0.2 + 0.7 + 2, 3],
    [1.1 * 3 * 1e6, 3_300_000],
    [7.000001, 8],
    [1e-20, 1],
    [999_999_999_999.5, 1e12],
  ])('counts %d as %d', (cost, tokens) => {
    const limiter = standalone({ api: { capacity: 1e12, refill: 0 } });
    expect(1e12 - limiter.takeNow('api', 'k', { cost })!.remaining).toBe(tokens);
  });

  it('must name the policy to settle, even where the estimates were equal', async () => {
    const limit = { capacity: 1000, refill: 0 };
    const limiter = standalone({ requests: limit, tokens: limit });
    const decision = await limiter.takeAll([
      { policy: 'requests', key: 'k' },
      { policy: 'tokens', key: 'k' },
    ]);
    const left = () =>
      (['requests', 'tokens'] as const).map(
        (name) => limiter.takeNow(name, 'k', { cost: 0 })!.remaining,
      );
    expect(() => decision.settle(900)).toThrow(/name one.*'requests', 'tokens'/);
    decision.settle(900, 'tokens');
    expect(left()).toEqual([999, 100]);
    decision.settle(0);
    expect(left()).toEqual([1000, 1000]);
  });
});

it.each([
  [{ priority: 'urgent' }, /priority must be/],
  [{ tenant: 42 }, /tenant must be a string/],
  [{ maxWait: -1 }, /maxWait must be/],
  [{ maxWait: '5' }, /maxWait must be/],
])('refuses %j, though the call would not wait', async (options: object, message) => {
  const limiter = standalone({ api: paced });
  await expect(limiter.take('api', 'k', options)).rejects.toThrow(message);
  await expect(limiter.takeAll([{ policy: 'api', key: 'k' }], options)).rejects.toThrow(message);
  await expect(limiter.reserve('api', 'k', options)).rejects.toThrow(/has no option/);
});

describe('a pause', () => {
  it('refuses with the true time, ends with the latest, and holds for a parent', async () => {
    const limit = { capacity: 2, refill: 1 };
    const limiter = standalone({
      org: limit,
      user: { ...limit, parent: { policy: 'org', key: 'all' } },
    });
    await limiter.pause('org', 'all', '5s');
    await limiter.pause('org', 'all', 100);
    const paused = { reason: 'paused', policy: 'org', retryAfterMs: 5000, remaining: 2 };
    expect(limiter.takeNow('org', 'all')).toMatchObject(paused);
    expect(await limiter.take('user', 'ann')).toMatchObject(paused);
    expect(await limiter.reserve('user', 'ann', { horizon: '1h' })).toMatchObject(paused);
    await advanceTo(5000);
    expect(limiter.takeNow('user', 'ann', { cost: 2 })?.allowed).toBe(true);
    await limiter.pause('org', 'all', 100);
    expect(limiter.takeNow('org', 'all')).toMatchObject({ reason: 'paused', retryAfterMs: 1000 });
  });

  it('keeps waiting calls in their places, and takes in those that can outwait it', async () => {
    const { limiter, ended, call } = drained();
    const first = watch(call('first'));
    const hurried = watch(call('hurried', { maxWait: '1s' }));
    await limiter.pause('api', 'k', '2s');
    call('later');
    expect(await call('', { maxWait: '1.5s' })).toMatchObject({
      reason: 'paused',
      retryAfterMs: 2000,
    });
    await advanceTo(2100);
    expect(ended.slice(1)).toEqual(['hurried paused', 'first', 'later']);
    expect([hurried.atMs, first.atMs]).toEqual([1000, 2000]);
  });

  it.each([-1, NaN, '5', '400d'])('cannot last %s', async (duration) => {
    await expect(standalone({ api: paced }).pause('api', 'k', duration)).rejects.toThrow(
      /duration/,
    );
  });
});
