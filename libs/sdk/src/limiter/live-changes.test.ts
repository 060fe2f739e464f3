import { changeLimit, compileLimit, newBucket, take, type Overflow } from '@spillway/bucket';
import { UNTIL_LIFTED } from '@spillway/contracts';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import {
  START,
  advanceTo,
  jumpTo,
  passes,
  standalone,
  useFakeTime,
  watch,
} from '../testing/timeline';

useFakeTime();

const at = (ms: number) => new Date(START + ms).toISOString();

describe.each(['policy', 'exact', 'prefix'] as const)('a change of limit by %s', (way) => {
  function spent(capacity: number, tokens: number, policy = {}) {
    const limiter = standalone({ api: { capacity, refill: 1, per: '1h', ...policy } });
    limiter.takeNow('api', 'key', { cost: tokens });
    const change = (limit: object) =>
      way === 'policy'
        ? limiter.updatePolicy('api', limit)
        : limiter.setOverrides('api', [
            { key: way === 'exact' ? 'key' : 'k', match: way, ...limit },
          ]);
    return { limiter, change, take: () => limiter.takeNow('api', 'key') };
  }

  it('keeps what was spent when lowering', () => {
    const { change, take } = spent(30, 1);
    change({ capacity: 4 });
    expect(passes(10, take)).toBe(3);
    expect(take()!.limit).toBe(4);
  });

  it('keeps what was spent when raising', () => {
    const { change, take } = spent(10, 10);
    change({ capacity: 25 });
    expect(passes(20, take)).toBe(15);
  });

  it('causes no long lock-out', () => {
    const { change, take } = spent(1000, 1000, { refill: 1000, per: '1s' });
    change({ capacity: 10, refill: 1 });
    jumpTo(1000);
    expect(passes(5, take)).toBe(1);
  });

  it.each([0, 10])(
    'mints nothing by way of capacity %i, even if the key is swept meanwhile',
    async (capacity) => {
      const { change, take } = spent(100, 90);
      change({ capacity });
      await advanceTo(20_000);
      change({ capacity: 100 });
      expect(passes(20, take)).toBe(10);
    },
  );

  it('settles when it came, not when the key is next used', () => {
    const { change, take } = spent(100, 100, { per: '1s' });
    jumpTo(10_000);
    change({ refill: 10 });
    jumpTo(12_000);
    change({ refill: 0 });
    jumpTo(500_000);
    expect(passes(100, take)).toBe(30);
  });

  it('meets every bucket as it was, though another follows before the sweep', () => {
    const limiter = standalone({ api: { capacity: 100, refill: 0 } });
    const keys = Array.from({ length: 5000 }, (_, index) => `k${index}`);
    for (const key of keys) limiter.takeNow('api', key, { cost: 100 });
    for (const [second, refill] of [1, 10, 0].entries()) {
      jumpTo(second * 1000);
      limiter.setOverrides('api', [{ key: 'k', match: 'prefix', refill }]);
    }
    const balances = keys.map((key) => limiter.takeNow('api', key, { cost: 0 })!.remaining);
    expect(new Set(balances)).toEqual(new Set([11]));
  });

  it('reschedules waiters', async () => {
    const { limiter, change } = spent(1, 1, { per: '10s', whenEmpty: 'wait', maxWait: '1m' });
    const calls = [1, 2].map(() => watch(limiter.take('api', 'key')));
    await advanceTo(5000);
    change({ per: '1s' });
    await advanceTo(9000);
    expect(calls.map(({ atMs }) => atMs)).toEqual([5500, 6500]);
  });

  it('refuses waiters that are blocked', async () => {
    const { limiter, change } = spent(1, 1, { whenEmpty: 'wait', maxWait: '1d' });
    const calls = [1, 2].map(() => limiter.take('api', 'key'));
    change({ capacity: 0 });
    expect((await Promise.all(calls)).map(({ reason }) => reason)).toEqual(['blocked', 'blocked']);
  });
});

describe('the limit of a key', () => {
  const planned = () =>
    standalone({ api: { capacity: 1, refill: 1, plans: { pro: { capacity: 2 } } } });

  it('is its override, else its longest prefix, else its plan, else the policy', () => {
    const limiter = planned();
    limiter.setOverrides('api', [
      { key: 'eu', match: 'prefix', capacity: 3 },
      { key: 'eu:big', match: 'prefix', capacity: 4 },
      { key: 'eu:big:1', capacity: 5 },
    ]);
    const limitOf = (key: string, plan?: string) => limiter.takeNow('api', key, { plan })!.limit;
    expect(['eu:big:1', 'eu:big:2', 'eu:x', 'us'].map((key) => limitOf(key, 'pro'))).toEqual([
      5, 4, 3, 2,
    ]);
    expect([undefined, 'free', 'constructor', '\0'].map((plan) => limitOf('us', plan))).toEqual([
      1, 1, 1, 1,
    ]);
    limiter.removeOverride('api', { key: 'eu:big:1' });
    expect(limitOf('eu:big:1')).toBe(4);
    expect(() => limiter.setOverrides('api', [{ key: 'a', plan: 'gold' }])).toThrow(
      /0.plan "gold" is not a plan/,
    );
  });

  it('has one bucket, whichever plan is named', () => {
    const limiter = planned();
    let call = 0;
    expect(
      passes(20, () => limiter.takeNow('api', 'k', { plan: call++ % 2 ? 'pro' : `plan${call}` })),
    ).toBe(2);
  });

  it('is back on its plan when a raise ends', () => {
    const limiter = planned();
    limiter.setOverrides('api', [
      { key: 'k', plan: 'pro' },
      { key: 'k', capacity: 50, expiresAt: at(3_600_000) },
    ]);
    jumpTo(3_599_999);
    expect(limiter.takeNow('api', 'k')!.limit).toBe(50);
    jumpTo(3_600_000);
    expect(limiter.takeNow('api', 'k')!.limit).toBe(2);
  });

  it('tells a blocked key when the block ends, and what it had spent comes back', () => {
    const limiter = standalone({ api: { capacity: 2, refill: 1, per: '1m' } });
    const block = (key: string, expiresAt: string) => ({ key, capacity: 0, expiresAt });
    passes(2, () => limiter.takeNow('api', 'drained'));
    limiter.setOverrides('api', [
      block('rested', at(5000)),
      block('drained', at(5000)),
      block('for good', UNTIL_LIFTED),
    ]);
    const retries = ['rested', 'drained', 'for good'].map((key) => limiter.takeNow('api', key)!);
    expect(retries.map(({ reason }) => reason)).toEqual(['blocked', 'blocked', 'blocked']);
    // A block keeps whole tokens' worth of refill, and no part of one.
    expect(retries.map(({ retryAfterMs }) => retryAfterMs)).toEqual([5000, 65_000, null]);
  });

  it('gives a tight retry time through the ends of temporary overrides', () => {
    const limit = fc.record({ capacity: fc.nat(6), refill: fc.nat(7) });
    const temporary = fc.record({ limit, endsMs: fc.integer({ min: 1, max: 3000 }) });
    const cost = fc.integer({ min: 1, max: 5 });
    const property = fc.property(limit, temporary, temporary, cost, (base, exact, prefix, cost) => {
      const refuseAndRetryAt = (ms: number) => {
        jumpTo(0);
        const limiter = standalone({ api: base });
        const take = () => limiter.takeNow('api', 'key', { cost })!;
        take();
        limiter.setOverrides('api', [
          { key: 'key', ...exact.limit, expiresAt: at(exact.endsMs) },
          { key: 'k', match: 'prefix', ...prefix.limit, expiresAt: at(prefix.endsMs) },
        ]);
        passes(6, take);
        const { retryAfterMs } = take();
        jumpTo(ms);
        const { allowed } = take();
        void limiter.close();
        return { retryAfterMs, allowed };
      };
      const { retryAfterMs } = refuseAndRetryAt(0);
      if (retryAfterMs !== null) expect(refuseAndRetryAt(retryAfterMs).allowed).toBe(true);
      expect(refuseAndRetryAt((retryAfterMs ?? 1e7) - 1).allowed).toBe(false);
    });
    fc.assert(property, { seed: 9, numRuns: 200 });
  });

  it('changes for a waiter when a temporary override ends', async () => {
    const limiter = standalone({
      api: { capacity: 1, refill: 1, whenEmpty: 'wait', maxWait: '1m' },
    });
    limiter.setOverrides('api', [{ key: 'k', per: '10s', expiresAt: at(5000) }]);
    limiter.takeNow('api', 'k');
    const call = watch(limiter.take('api', 'k'));
    await advanceTo(20_000);
    expect(call.atMs).toBe(5500);
  });
});

it('decides as one bucket that is changed eagerly and never forgotten', async () => {
  const limit = fc.record({ capacity: fc.nat(12), refill: fc.nat(3) });
  const step = fc.record({
    gapMs: fc.nat(6).map((halves) => halves * 500),
    sweeps: fc.boolean(),
    act: fc.oneof(
      { weight: 2, arbitrary: fc.record({ cost: fc.integer({ min: 1, max: 8 }) }) },
      fc.record({ way: fc.constantFrom('policy', 'exact', 'prefix'), limit }),
    ),
  });
  const property = fc.asyncProperty(
    fc.array(step, { maxLength: 40, size: 'max' }),
    async (steps) => {
      jumpTo(0);
      const limiter = standalone({ api: { capacity: 10, refill: 1 } });
      const layers: any = { policy: { capacity: 10, refill: 1 } };
      const inForce = () =>
        compileLimit({ ...(layers.exact ?? layers.prefix ?? layers.policy), perMs: 1000 });
      const bucket = newBucket(inForce(), 0);
      let overflow: Overflow | undefined;
      let nowMs = 0;
      for (const { gapMs, sweeps, act } of steps) {
        await (sweeps ? advanceTo : jumpTo)((nowMs += gapMs));
        if ('cost' in act) {
          const expected = take(bucket, 0, inForce(), act.cost, nowMs * 1000) >= 0;
          expect(limiter.takeNow('api', 'key', act)!.allowed).toBe(expected);
          continue;
        }
        const before = inForce();
        layers[act.way] = act.limit;
        overflow = changeLimit(bucket, 0, before, inForce(), nowMs * 1000, overflow);
        if (act.way === 'policy') limiter.updatePolicy('api', act.limit);
        else limiter.setOverrides('api', [{ key: 'key', match: act.way, ...act.limit }]);
      }
      await limiter.close();
    },
  );
  await fc.assert(property, { seed: 6, numRuns: 300 });
});
