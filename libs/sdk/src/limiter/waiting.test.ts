import fc from 'fast-check';
import { getEventListeners } from 'node:events';
import { describe, expect, it, vi } from 'vitest';
import type { PolicyDeclaration } from '..';
import {
  START,
  advanceTo,
  elapsedMs,
  jumpTo,
  standalone,
  useFakeTime,
  watch,
} from '../testing/timeline';

useFakeTime();

const waiting = { whenEmpty: 'wait', maxWait: '1m' } as const;

function drained(policy: PolicyDeclaration) {
  const limiter = standalone({ api: { refill: 1, ...waiting, ...policy } });
  limiter.takeNow('api', 'k', { cost: policy.capacity });
  return limiter;
}

describe('waiting', () => {
  it('lets the next call move up when one is cancelled', async () => {
    const limiter = drained({ capacity: 10 });
    const cancel = new AbortController();
    const a = watch(limiter.take('api', 'k', { cost: 5, signal: cancel.signal }));
    const b = watch(limiter.take('api', 'k', { cost: 2 }));
    await advanceTo(1000);
    cancel.abort('gone');
    await advanceTo(5000);
    expect(a).toEqual({ atMs: 1000, error: 'gone' });
    expect(b).toMatchObject({ atMs: 2000, decision: { allowed: true, waitedMs: 2000 } });
    expect(limiter.takeNow('api', 'k', { cost: 0 })!.remaining).toBe(3);
  });

  it('charges nothing for a cancelled call', async () => {
    const limiter = drained({ capacity: 5 });
    const cancel = new AbortController();
    watch(limiter.take('api', 'k', { cost: 5, signal: cancel.signal }));
    await advanceTo(100);
    cancel.abort();
    await advanceTo(200);
    const b = watch(limiter.take('api', 'k'));
    await advanceTo(2000);
    expect(b.atMs).toBe(1000);
  });

  it('cancels all calls of one signal with one listener, and charges none', async () => {
    const limiter = drained({ capacity: 10 });
    const cancel = new AbortController();
    const { signal } = cancel;
    const calls = [10, ...Array(20).fill(1)].map((cost) =>
      watch(limiter.take('api', 'k', { cost, signal })),
    );
    expect(getEventListeners(signal, 'abort')).toHaveLength(1);
    await advanceTo(5000);
    cancel.abort('stop');
    await expect(limiter.take('api', 'k', { signal })).rejects.toBe('stop');
    expect(calls.map(({ error }) => error)).toEqual(Array(21).fill('stop'));
    expect(limiter.takeNow('api', 'k')!.remaining).toBe(4);
  });

  it('outlasts the longest timer', async () => {
    const day = 86_400_000;
    const limiter = drained({ capacity: 1, per: '30d', maxWait: '31d' });
    const call = watch(limiter.take('api', 'k'));
    await advanceTo(29 * day);
    expect(call).toEqual({});
    await advanceTo(30 * day);
    expect(call).toMatchObject({ atMs: 30 * day, decision: { allowed: true } });
  });

  it('lets no cheap call pass an expensive one', async () => {
    const limiter = drained({ capacity: 10 });
    const dear = watch(limiter.take('api', 'k', { cost: 8 }));
    await advanceTo(4000);
    expect(limiter.takeNow('api', 'k')).toBeUndefined();
    expect(limiter.takeNow('api', 'other')!.allowed).toBe(true);
    const cheap = watch(limiter.take('api', 'k'));
    await advanceTo(20_000);
    expect([dear.atMs, cheap.atMs]).toEqual([8000, 9000]);
  });

  it('refuses at once what cannot meet its deadline or find room', async () => {
    const limiter = drained({ capacity: 5, maxWait: '3s', maxQueue: 2 });
    watch(limiter.take('api', 'k', { cost: 2 }));
    expect(limiter.takeNow('api', 'k', { cost: 2 })).toMatchObject({
      reason: 'deadline',
      retryAfterMs: 4000,
    });
    const last = watch(limiter.take('api', 'k'));
    expect(await limiter.take('api', 'k')).toMatchObject({ reason: 'queue-full', waitedMs: 0 });
    await advanceTo(3000);
    expect(last.decision).toMatchObject({ allowed: true, waitedMs: 3000 });
    const { waited, waitedMs, waits, rejected } = limiter.stats().policies[0]!;
    expect({ waited, waitedMs, rejected }).toMatchObject({
      waited: 2,
      waitedMs: 5000,
      rejected: { deadline: 1, 'queue-full': 1 },
    });
    expect([2500, 5000].map((bound) => waits.counts[waits.boundsMs.indexOf(bound)])).toEqual([
      1, 1,
    ]);
  });

  it('stays within its bounds under twice the rate', async () => {
    const limiter = standalone({
      api: { capacity: 50, refill: 50, whenEmpty: 'wait', maxQueue: 30 },
    });
    const calls = [];
    let longestQueue = 0;
    for (let atMs = 0; atMs < 60_000; atMs += 10) {
      vi.advanceTimersByTime(10);
      calls.push(limiter.take('api', 'k'));
      longestQueue = Math.max(longestQueue, limiter.stats().policies[0]!.waiting);
    }
    await advanceTo(62_000);
    const admitted = (await Promise.all(calls)).filter(({ allowed }) => allowed);
    expect(longestQueue).toBe(30);
    expect(Math.max(...admitted.map(({ waitedMs }) => waitedMs))).toBe(600);
    expect(admitted).toHaveLength(50 + 2999 + 30);
    expect(vi.getTimerCount()).toBeLessThanOrEqual(2);
  });

  it('does not make up for a stalled event loop with a burst', async () => {
    const limiter = drained({ capacity: 1 });
    const calls = [1, 2, 3].map(() => watch(limiter.take('api', 'k')));
    jumpTo(10_000);
    await advanceTo(20_000);
    expect(calls.map(({ atMs }) => atMs)).toEqual([11_000, 12_000, 13_000]);
  });

  it('serves a long line that becomes free all at once', async () => {
    const limiter = drained({ capacity: 1, maxQueue: 20_000, maxWait: '1d' });
    const calls = Array.from({ length: 20_000 }, () => limiter.take('api', 'k'));
    limiter.updatePolicy('api', { mode: 'off' });
    expect((await Promise.all(calls)).every(({ allowed }) => allowed)).toBe(true);
  });

  it('ends at close', async () => {
    const limiter = drained({ capacity: 1 });
    const call = limiter.take('api', 'k');
    await limiter.close();
    expect(await call).toMatchObject({ allowed: false, reason: 'deadline' });
    expect(vi.getTimerCount()).toBe(0);
  });

  it('keeps order, deadline and bound for any arrivals and cancellations', async () => {
    const arrival = fc.record({
      gapMs: fc.nat(400),
      cost: fc.integer({ min: 1, max: 6 }),
      cancelMs: fc.option(fc.nat(1500)),
    });
    const property = fc.asyncProperty(
      fc.array(arrival, { maxLength: 40, size: 'max' }),
      async (arrivals) => {
        const limiter = standalone({
          api: { capacity: 6, refill: 10, whenEmpty: 'wait', maxQueue: 5 },
        });
        const calls = [];
        for (const { gapMs, cost, cancelMs } of arrivals) {
          await advanceTo(elapsedMs() + gapMs);
          const cancel = new AbortController();
          if (cancelMs !== null) setTimeout(() => cancel.abort(), cancelMs);
          const seen = watch(limiter.take('api', 'k', { cost, signal: cancel.signal }));
          calls.push({ cost, cameMs: elapsedMs(), seen });
        }
        await advanceTo(elapsedMs() + 2000);
        await limiter.close();
        for (const { cameMs, seen } of calls) {
          expect(seen.atMs! - cameMs).toBeLessThanOrEqual(
            seen.decision?.allowed === false ? 0 : 1000,
          );
        }
        const admitted = calls.filter(({ seen }) => seen.decision?.allowed);
        admitted.forEach((first, index) => {
          let tokens = 0;
          for (const { cost, seen } of admitted.slice(index)) {
            expect(seen.atMs).toBeGreaterThanOrEqual(first.seen.atMs!);
            expect((tokens += cost)).toBeLessThanOrEqual(6 + (seen.atMs! - first.seen.atMs!) / 100);
          }
        });
      },
    );
    await fc.assert(property, { seed: 4, numRuns: 40 });
  });
});

describe('waiting under several limits', () => {
  it('does not hold an organisation up for one user', async () => {
    const limiter = standalone({
      org: { capacity: 1, refill: 10, ...waiting },
      user: {
        capacity: 1,
        refill: 1,
        per: '10s',
        ...waiting,
        parent: { policy: 'org', key: 'acme' },
      },
    });
    const calls = ['x', 'ann', 'ann', 'bob'].map((user) => watch(limiter.take('user', user)));
    await advanceTo(20_000);
    expect(calls.map(({ atMs }) => atMs)).toEqual([0, 100, 10_100, 200]);
  });

  it('is not passed back and forth between two busy limits', async () => {
    const limiter = standalone({
      a: { capacity: 1, refill: 1, per: '300ms', ...waiting },
      b: { capacity: 1, refill: 1, per: '700ms', ...waiting },
    });
    limiter.takeNow('a', 'k');
    limiter.takeNow('b', 'k');
    const both = watch(
      limiter.takeAll([
        { policy: 'a', key: 'k' },
        { policy: 'b', key: 'k' },
      ]),
    );
    for (let call = 0; call < 50; call++)
      for (const name of ['a', 'b'] as const) watch(limiter.take(name, 'k'));
    await advanceTo(3000);
    expect(both.decision?.allowed).toBe(true);
  });

  it('is refused by a limit that does not wait', async () => {
    const limiter = standalone({
      org: { capacity: 1, refill: 1 },
      user: {
        capacity: 1,
        refill: 1,
        per: '5s',
        ...waiting,
        parent: { policy: 'org', key: 'acme' },
      },
    });
    limiter.takeNow('user', 'ann');
    expect(await limiter.take('user', 'ann')).toMatchObject({
      policy: 'org',
      reason: 'exhausted',
      retryAfterMs: 5000,
    });
  });
});

describe('reserve', () => {
  it('charges now and tells when to start, up to the horizon', async () => {
    const limiter = standalone({ api: { capacity: 1, refill: 1 } });
    const reserve = () => limiter.reserve('api', 'k', { horizon: '2s' });
    expect(await reserve()).toMatchObject({ allowed: true, delayMs: 0, startAt: START });
    expect(await reserve()).toMatchObject({ delayMs: 1000, startAt: START + 1000, remaining: 0 });
    const last = await reserve();
    expect(await reserve()).toMatchObject({
      reason: 'deadline',
      delayMs: null,
      retryAfterMs: 3000,
    });
    last.settle(0);
    expect(limiter.takeNow('api', 'k')!.retryAfterMs).toBe(2000);
    expect(limiter.stats().policies[0]).toMatchObject({ admitted: 3, waited: 2, waitedMs: 3000 });
  });

  it('goes behind the calls that wait, and ahead of later ones', async () => {
    const limiter = drained({ capacity: 2 });
    const first = watch(limiter.take('api', 'k', { cost: 2 }));
    expect((await limiter.reserve('api', 'k')).delayMs).toBe(3000);
    const later = watch(limiter.take('api', 'k'));
    await advanceTo(9000);
    expect([first.atMs, later.atMs]).toEqual([2000, 4000]);
  });

  it('never reaches into a later window of a quota', async () => {
    const limiter = standalone({
      quota: { capacity: 2, resets: 'minute' },
      slow: { capacity: 1, refill: 1, per: '2m', parent: { policy: 'quota', key: 'k' } },
    });
    const options = { horizon: '1h' };
    await limiter.reserve('slow', 'k', options);
    expect(await limiter.reserve('slow', 'k', options)).toMatchObject({
      policy: 'quota',
      reason: 'deadline',
    });
    expect((await limiter.reserve('quota', 'k', options)).allowed).toBe(true);
    expect(await limiter.reserve('quota', 'k', options)).toMatchObject({
      reason: 'exhausted',
      retryAfterMs: 60_000,
    });
  });
});
