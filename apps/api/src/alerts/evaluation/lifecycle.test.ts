import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { advance, type AlertLifecycle, type Signal } from './lifecycle';

const DAY = 86_400;
type ThreadStep = [second: number, signal: Signal, expected: string, resumed?: 'resumed'];

const TIMELINES: Record<string, ThreadStep[]> = {
  'is pending until the condition has held long enough': [
    [0, 'breached', 'pending'],
    [9, 'breached', 'pending'],
    [10, 'breached', 'firing'],
  ],
  'starts over when a pending condition lets up': [
    [0, 'breached', 'pending'],
    [5, 'near', 'none'],
    [10, 'breached', 'pending'],
  ],
  'resolves only after an unbroken clear spell': [
    [0, 'breached', 'pending'],
    [10, 'breached', 'firing'],
    [20, 'clear', 'firing'],
    [49, 'near', 'firing'],
    [50, 'clear', 'firing'],
    [79, 'clear', 'firing'],
    [80, 'clear', 'recovered'],
  ],
  'does not count the time that the server was down as clear': [
    [0, 'breached', 'pending'],
    [10, 'breached', 'firing'],
    [20, 'clear', 'firing'],
    [600, 'clear', 'firing', 'resumed'],
    [630, 'clear', 'recovered'],
  ],
  'holds without data, and needs a clear spell once data is back': [
    [0, 'breached', 'pending'],
    [10, 'breached', 'firing'],
    [20, 'no-data', 'firing'],
    [80, 'no-data', 'no-data'],
    [3600, 'clear', 'no-data'],
    [3630, 'clear', 'recovered'],
  ],
  'closes after a day without data, but not as recovered': [
    [0, 'breached', 'pending'],
    [10, 'breached', 'firing'],
    [20, 'no-data', 'firing'],
    [DAY + 19, 'no-data', 'no-data'],
    [DAY + 20, 'no-data', 'closed: no-data'],
  ],
  'stays pending while instances reconnect': [
    [0, 'breached', 'pending'],
    [5, 'no-data', 'pending'],
    [15, 'breached', 'firing'],
  ],
  'does not call a key recovered that worse keys displaced': [
    [0, 'breached', 'pending'],
    [10, 'breached', 'firing'],
    [20, 'displaced', 'firing'],
    [50, 'displaced', 'closed: displaced'],
  ],
};

const timing = (second: number, resumed = false) => ({
  nowMs: second * 1000,
  forMs: 10_000,
  clearAfterMs: 30_000,
  resumed,
});

function label(alert: AlertLifecycle | undefined) {
  if (!alert?.resolution) return alert?.state ?? 'none';
  return alert.resolution === 'recovered' ? 'recovered' : `closed: ${alert.resolution}`;
}

describe('an alert', () => {
  it.each(Object.entries(TIMELINES))('%s', (_, steps) => {
    let alert: AlertLifecycle | undefined;
    const states = steps.map(([second, signal, , resumed]) => {
      alert = advance(alert, signal, timing(second, resumed !== undefined));
      return label(alert);
    });
    expect(states).toEqual(steps.map(([, , expected]) => expected));
  });

  it('fires and recovers only on unbroken evidence, whatever the signals', () => {
    const run = fc.tuple(
      fc.constantFrom<Signal>('breached', 'near', 'clear', 'no-data'),
      fc.integer({ min: 1, max: 15 }),
    );
    fc.assert(
      fc.property(fc.array(run, { maxLength: 30 }), (runs) => {
        const signals = runs.flatMap(([signal, length]) => Array<Signal>(length).fill(signal));
        let alert: AlertLifecycle | undefined;
        signals.forEach((signal, tick) => {
          const next = advance(alert, signal, timing(tick * 5));
          if (next?.resolution) {
            expect(signals.slice(tick - 6, tick + 1)).toEqual(Array(7).fill('clear'));
          } else if (next?.state === 'firing' && alert?.state === 'pending') {
            expect(signals.slice(next.startedAtMs / 5000, tick + 1).join()).toMatch(
              /^breached(,(breached|blind))+,breached$/,
            );
          } else if (alert?.firedAtMs) {
            expect(next?.firedAtMs).toBe(alert.firedAtMs);
          }
          alert = next?.resolution ? undefined : next;
        });
      }),
      { seed: 2 },
    );
  });
});
