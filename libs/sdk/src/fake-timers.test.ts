import { mock } from 'node:test';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { createLimiter } from '.';

const perMinute = { capacity: 1, refill: 1, per: '1m' } as const;

describe('under the mock timers of node:test', () => {
  function mockedLimiter() {
    mock.timers.enable();
    onTestFinished(() => mock.timers.reset());
    const policies = {
      api: perMinute,
      mail: { ...perMinute, whenEmpty: 'wait', maxWait: '2m' },
      daily: { capacity: 1, resets: 'day' },
    } as const;
    return createLimiter({ url: '', policies });
  }

  it('refills, ends a wait and resets a quota as they tick', async () => {
    const limiter = mockedLimiter();
    for (const policy of ['api', 'mail', 'daily'] as const) limiter.takeNow(policy, 'k');
    const waiting = limiter.take('mail', 'k');
    expect(limiter.takeNow('api', 'k')?.retryAfterMs).toBe(60_000);
    mock.timers.tick(61_000);
    expect(limiter.takeNow('api', 'k')?.allowed).toBe(true);
    expect((await waiting).allowed).toBe(true);
    expect(limiter.takeNow('daily', 'k')?.allowed).toBe(false);
    mock.timers.tick(86_400_000);
    expect(limiter.takeNow('daily', 'k')?.allowed).toBe(true);
  });
});

// Vitest's fake timers and Jest's are the same library.
describe('running all fake timers', () => {
  it.each([
    ['a rate', perMinute, undefined],
    ['a bucket that never refills', { capacity: 1, refill: 0 }, undefined],
    ['a clock of its own that stands still', perMinute, () => 0],
  ])('ends, with %s', (_, api, now) => {
    vi.useFakeTimers();
    onTestFinished(() => void vi.useRealTimers());
    const limiter = createLimiter({ url: '', policies: { api }, now });
    expect(vi.getTimerCount()).toBe(0);
    limiter.takeNow('api', 'k');
    vi.runAllTimers();
    expect(vi.getTimerCount()).toBe(0);
    limiter.takeNow('api', 'another');
    expect(vi.getTimerCount()).toBe(1);
  });
});
