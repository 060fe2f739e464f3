import { describe, expect, it } from 'vitest';
import { advanceTo, jumpTo, passes, standalone, useFakeTime, watch } from '../testing/timeline';

useFakeTime();

const left = (limiter: any, policy: string, key = 'k') =>
  limiter.takeNow(policy, key, { cost: 0 }).remaining;

describe('costs', () => {
  it('follow the policy, and fall back on the code for a name that was removed', () => {
    const limiter = standalone({ api: { capacity: 100, refill: 0, costs: { report: 10 } } });
    const report = () => limiter.takeNow('api', 'k', { cost: 'report' })!.remaining;
    expect(report()).toBe(90);
    limiter.updatePolicy('api', { costs: { report: 30 } });
    expect(report()).toBe(60);
    limiter.updatePolicy('api', { costs: {} });
    expect(report()).toBe(50);
    expect(limiter.takeNow('api', 'k', { cost: 0.1 })!.remaining).toBe(49);
  });

  it('are refunded up to the capacity, and once', () => {
    const limiter = standalone({ api: { capacity: 10, refill: 1 } });
    const decision = limiter.takeNow('api', 'k', { cost: 8 })!;
    decision.settle(5);
    decision.settle(5);
    expect(left(limiter, 'api')).toBe(5);
    limiter.takeNow('api', 'k', { cost: 9 })!.settle(0);
    expect(left(limiter, 'api')).toBe(5);
    jumpTo(4000);
    decision.settle(0);
    expect(passes(20, () => limiter.takeNow('api', 'k'))).toBe(10);
    expect(() => decision.settle(NaN)).toThrow(/cost/);
  });

  it('become debt, in parents too', () => {
    const limiter = standalone({
      org: { capacity: 100, refill: 1 },
      api: { capacity: 10, refill: 1, parent: { policy: 'org', key: 'k' } },
    });
    limiter.takeNow('api', 'k', { cost: 5 })!.settle(25);
    expect(limiter.takeNow('api', 'k')).toMatchObject({ remaining: 0, retryAfterMs: 16_000 });
    expect(left(limiter, 'org')).toBe(75);
  });

  it('are not refunded across a reset', () => {
    const limiter = standalone({ api: { capacity: 10, resets: 'minute' } });
    const old = limiter.takeNow('api', 'k', { cost: 8 })!;
    old.settle(7);
    expect(left(limiter, 'api')).toBe(3);
    jumpTo(60_000);
    limiter.takeNow('api', 'k', { cost: 10 });
    old.settle(0);
    expect(left(limiter, 'api')).toBe(0);
  });

  it('wake a waiter when refunded', async () => {
    const limiter = standalone({
      api: { capacity: 10, refill: 1, whenEmpty: 'wait', maxWait: '1m' },
    });
    const first = await limiter.take('api', 'k', { cost: 10 });
    const second = limiter.take('api', 'k', { cost: 6 });
    first.settle(4);
    expect((await second).allowed).toBe(true);
  });

  it('are settled by policy after takeAll', async () => {
    const limiter = standalone({
      calls: { capacity: 5, refill: 0 },
      tokens: { capacity: 900, refill: 0 },
    });
    const decision = await limiter.takeAll([
      { policy: 'calls', key: 'k' },
      { policy: 'tokens', key: 'k', cost: 500 },
    ]);
    expect(() => decision.settle(200)).toThrow(/several limits/);
    decision.settle(200, 'tokens');
    expect([left(limiter, 'calls'), left(limiter, 'tokens')]).toEqual([4, 700]);
  });
});

describe('several limits', () => {
  const chain = () =>
    standalone({
      provider: { capacity: 5, refill: 1, per: '1m' },
      org: { capacity: 3, refill: 1, parent: { policy: 'provider', key: 'k' } },
      user: { capacity: 2, refill: 1, parent: { policy: 'org', key: 'default' } },
    });

  it('are charged all or not at all, and the refusal names its limit', () => {
    const limiter = chain();
    const take = (user: string, org: string) =>
      limiter.takeNow('user', user, { cost: 2, parentKeys: { org } })!;
    expect(take('ann', 'a')).toMatchObject({ allowed: true, policy: 'user', key: 'ann' });
    expect(take('bob', 'a')).toMatchObject({
      policy: 'org',
      key: 'a',
      limit: 3,
      remaining: 1,
      retryAfterMs: 1000,
    });
    expect(take('bob', 'b').allowed).toBe(true);
    expect(take('cy', 'a')).toMatchObject({ policy: 'provider', retryAfterMs: 60_000 });
    expect(
      limiter.stats().policies.map(({ admitted, rejected }) => [admitted, rejected.exhausted]),
    ).toEqual([
      [2, 1],
      [2, 1],
      [2, 0],
    ]);
    expect(() => take('cy', undefined as any)).toThrow(/"org" needs a string as key/);
  });

  it('add up where two requests meet in one bucket', async () => {
    const limiter = chain();
    const both = (cost: number) =>
      limiter.takeAll(['ann', 'bob'].map((key) => ({ policy: 'user', key, cost })));
    expect(await both(2)).toMatchObject({ policy: 'org', reason: 'too-costly' });
    expect((await both(1)).allowed).toBe(true);
    expect(left(limiter, 'provider')).toBe(3);
    await expect(limiter.takeAll([])).rejects.toThrow(/takeAll needs/);
  });

  it('cannot be made into a cycle', () => {
    expect(() =>
      chain().updatePolicy('provider', { parent: { policy: 'user', key: 'k' } }),
    ).toThrow('provider → user → org → provider');
  });
});

describe('maxConcurrent', () => {
  it('holds a slot until release, and charges nothing for a refusal', () => {
    const limiter = standalone({ api: { capacity: 9, refill: 0, maxConcurrent: 2 } });
    const first = limiter.takeNow('api', 'k')!;
    {
      using second = limiter.takeNow('api', 'k')!;
      using refused = limiter.takeNow('api', 'k')!;
      expect([second.held, refused.held]).toEqual([true, false]);
      expect(refused).toMatchObject({ reason: 'concurrency', remaining: 7 });
    }
    first.release();
    first.release();
    expect(passes(3, () => limiter.takeNow('api', 'k'))).toBe(2);
    limiter.updatePolicy('api', { maxConcurrent: 3 });
    expect(passes(3, () => limiter.takeNow('api', 'k'))).toBe(1);
    expect(limiter.stats().policies[0]!.unreleased).toBe(3);
  });

  it('does not hold where the code does not declare it', () => {
    const limiter = standalone({ api: { capacity: 9, refill: 0 } });
    limiter.updatePolicy('api', { maxConcurrent: 1 });
    expect(passes(5, () => limiter.takeNow('api', 'k'))).toBe(5);
  });

  it('holds for calls that waited', async () => {
    const limiter = standalone({
      api: { capacity: 1, refill: 10, whenEmpty: 'wait', maxConcurrent: 2 },
    });
    const calls = [1, 2, 3].map(() => watch(limiter.take('api', 'k')));
    await advanceTo(1000);
    expect(calls.map(({ decision }) => decision!.reason)).toEqual(['ok', 'ok', 'deadline']);
  });
});

describe('quotas', () => {
  it('become full at the UTC boundary, and can be waited for', async () => {
    const limiter = standalone({
      api: { capacity: 2, resets: 'hour', whenEmpty: 'wait', maxWait: '5s' },
    });
    jumpTo(3_000_000);
    expect(passes(3, () => limiter.takeNow('api', 'k'))).toBe(2);
    expect(limiter.takeNow('api', 'k')!.retryAfterMs).toBe(600_000);
    jumpTo(3_598_000);
    const calls = [1, 2, 3].map(() => watch(limiter.take('api', 'k')));
    await advanceTo(3_610_000);
    expect(calls.map(({ atMs, decision }) => [atMs, decision!.reason])).toEqual([
      [3_600_000, 'ok'],
      [3_600_000, 'ok'],
      [3_598_000, 'deadline'],
    ]);
  });
});

describe('modes', () => {
  it.each([
    [{ capacity: 2 }, 3],
    [{ capacity: 0 }, 5],
    [{ capacity: 2, whenEmpty: 'wait' }, 3],
    [{ capacity: 9, maxConcurrent: 1 }, 4],
  ] as const)(
    'shadow admits at once under %j and counts what it would not have',
    (policy, shadowRejected) => {
      const limiter = standalone({ api: { refill: 1, mode: 'shadow', ...policy } });
      expect(passes(5, () => limiter.takeNow('api', 'k'))).toBe(5);
      expect(limiter.stats().policies[0]).toMatchObject({ admitted: 5, waited: 0, shadowRejected });
      expect(limiter.takeNow('api', 'k')!.timing().enforced).toBe(false);
    },
  );

  it('shadow refunds only what it charged', () => {
    const limiter = standalone({ api: { capacity: 1, refill: 0, mode: 'shadow' } });
    limiter.takeNow('api', 'k');
    limiter.takeNow('api', 'k')!.settle(0);
    expect(left(limiter, 'api')).toBe(0);
  });

  it.each(['shadow', 'off'] as const)('%s leaves an enforcing parent in force', (mode) => {
    const limiter = standalone({
      org: { capacity: 3, refill: 0 },
      user: { capacity: 1, refill: 0, mode, parent: { policy: 'org', key: 'k' } },
    });
    expect(passes(5, () => limiter.takeNow('user', 'k'))).toBe(3);
    expect(limiter.stats().policies[1]).toMatchObject({
      admitted: 3,
      keys: mode === 'off' ? 0 : 1,
    });
  });
});
