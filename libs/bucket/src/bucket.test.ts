import { describe, expect, it } from 'vitest';
import { compileLimit, windowUs } from '.';
import { TestBucket, rate } from './testing/test-bucket';

const SECOND = 1000;
const HOUR = 3600 * SECOND;
const DAY = 24 * HOUR;

describe('timelines', () => {
  // Each step is [time in ms, calls made, calls that pass].
  it.each([
    [
      'a burst, then half a second of refill',
      rate(10, 2),
      [
        [0, 8, 8],
        [500, 5, 3],
      ],
    ],
    ['an idle bucket holds only its capacity', rate(20, 5), [[HOUR, 21, 20]]],
    [
      'no second burst at the turn of a minute',
      rate(100, 100, 60 * SECOND),
      [
        [59_000, 100, 100],
        [61_000, 100, 3],
      ],
    ],
    [
      '1 per 49 s is exact to the millisecond',
      rate(1, 1, 49 * SECOND),
      [
        [0, 1, 1],
        [48_999, 1, 0],
        [49_000, 1, 1],
      ],
    ],
    [
      'asking each second delays nothing',
      rate(1, 1, 10 * SECOND),
      Array.from({ length: 11 }, (_, second) => [second * SECOND, 1, second % 10 === 0 ? 1 : 0]),
    ],
    [
      'no refill',
      rate(1, 0),
      [
        [0, 2, 1],
        [HOUR, 1, 0],
      ],
    ],
    [
      'capacity 0',
      rate(0, 5),
      [
        [0, 1, 0],
        [HOUR, 1, 0],
      ],
    ],
    [
      'one a month',
      rate(1, 1, 30 * DAY),
      [
        [0, 1, 1],
        [30 * DAY - 0.001, 1, 0],
        [30 * DAY, 1, 1],
      ],
    ],
    [
      'a million a second',
      rate(10, 1e6),
      [
        [0, 11, 10],
        [0.003, 10, 3],
      ],
    ],
    [
      'time that runs backwards adds nothing',
      rate(2, 1),
      [
        [5000, 2, 2],
        [1000, 1, 0],
        [5999, 1, 0],
        [6000, 2, 1],
      ],
    ],
    [
      'after a century',
      rate(1, 3),
      [
        [36_500 * DAY, 1, 1],
        [36_500 * DAY + 333, 1, 0],
        [36_500 * DAY + 334, 1, 1],
      ],
    ],
  ])('%s', (_, terms, steps) => {
    const bucket = new TestBucket(terms);
    for (const [atMs, calls, passing] of steps as [number, number, number][]) {
      expect(bucket.passing(calls, atMs), `at ${atMs} ms`).toBe(passing);
    }
  });

  it('says what remains, and charges a refused call nothing', () => {
    const bucket = new TestBucket(rate(10, 2));
    expect(bucket.take(8, 0)).toBe(2);
    expect(bucket.take(3, 0)).toBe(-1);
    expect(bucket.take(2, 0)).toBe(0);
  });

  it('has no retry time when nothing refills', () => {
    const bucket = new TestBucket(rate(1, 0));
    bucket.take(1, 0);
    expect(bucket.retryAfterMs(1, 0)).toBeNull();
  });

  it('pays debt off before admitting, and refunds no further than the capacity', () => {
    const bucket = new TestBucket(rate(10, 1));
    bucket.charge(15, 0);
    expect(bucket.retryAfterMs(1, 0)).toBe(6000);
    bucket.refund(100, 500);
    expect(bucket.passing(20, 500)).toBe(10);
    expect(bucket.retryAfterMs(1, 500)).toBe(1000);
  });
});

describe('quotas', () => {
  it.each([
    ['minute', '2028-02-28T10:00:59.250Z', '2028-02-28T10:01Z'],
    ['hour', '2028-02-28T10:00:00Z', '2028-02-28T11:00Z'],
    ['day', '2028-02-28T10:00Z', '2028-02-29T00:00Z'],
    ['month', '2028-02-28T10:00Z', '2028-03-01T00:00Z'],
    ['month', '2028-12-31T23:59:59.999Z', '2029-01-01T00:00Z'],
  ] as const)('each %s: from %s, full again at %s', (resets, start, reset) => {
    const bucket = new TestBucket(
      { ...rate(3, 0), resets },
      { epochOffsetUs: Date.parse(start) * 1000 },
    );
    const untilMs = Date.parse(reset) - Date.parse(start);
    expect(bucket.passing(5, 0)).toBe(3);
    expect(bucket.retryAfterMs(1, 0)).toBe(untilMs);
    expect(bucket.passing(1, untilMs - 0.001)).toBe(0);
    expect(bucket.passing(5, untilMs)).toBe(3);
  });

  it('does not reset twice when the calendar is corrected backwards', () => {
    const calendar = { epochOffsetUs: 0 };
    const bucket = new TestBucket({ ...rate(3, 0), resets: 'minute' }, calendar);
    expect(bucket.passing(5, 60_500)).toBe(3);
    calendar.epochOffsetUs = -2e6;
    expect(bucket.passing(5, 61_000) + bucket.passing(5, 63_000)).toBe(0);
  });

  it('tells a queue which reset will serve it', () => {
    const bucket = new TestBucket({ ...rate(3, 0), resets: 'minute' });
    bucket.take(2, 0);
    expect([1, 4, 5].map((tokens) => bucket.retryAfterMs(tokens, 0))).toEqual([0, 60_000, 120_000]);
  });
});

describe('changes of limit', () => {
  it.each([
    ['lowered', rate(30, 1, HOUR), 1, [rate(4, 1, HOUR)], 0, 3],
    ['lowered far, with no long lock-out', rate(1000, 1000), 1000, [rate(10, 1)], 1000, 1],
    ['blocked and unblocked', rate(100, 1, HOUR), 90, [rate(0, 0), rate(100, 1, HOUR)], 0, 10],
    [
      'lowered and raised again',
      rate(100, 1, HOUR),
      90,
      [rate(10, 1, HOUR), rate(100, 1, HOUR)],
      0,
      10,
    ],
    ['raised', rate(10, 1, HOUR), 10, [rate(25, 1, HOUR)], 0, 15],
    ['turned into a quota', rate(10, 1), 4, [{ ...rate(10, 0), resets: 'day' as const }], HOUR, 6],
  ])('%s', (_, terms, spent, changes, laterMs, passing) => {
    const bucket = new TestBucket(terms);
    bucket.take(spent, 0);
    for (const change of changes) bucket.change(change, 0);
    expect(bucket.passing(200, laterMs)).toBe(passing);
  });

  it('carries half a token over to the new rate', () => {
    const bucket = new TestBucket(rate(1, 1, 10 * SECOND));
    bucket.take(1, 0);
    bucket.change(rate(1, 1), 5000);
    expect(bucket.retryAfterMs(1, 5000)).toBe(500);
  });

  it('leaves a bucket that is lowered below its spending at exactly 0', () => {
    const bucket = new TestBucket(rate(1000, 1000));
    bucket.take(1000, 0);
    bucket.change(rate(10, 1), 0.9);
    expect(bucket.retryAfterMs(1, 0.9)).toBe(1000);
  });

  it.each([
    ['a blocked quota', 0, 0, 0],
    ['a lowered quota', 100, 0, 30],
    ['a blocked rate', 0, 1, 0],
    ['a lowered rate', 100, 1, 100],
  ])('counts a refund to %s once, also after a raise', (_, lowered, refill, left) => {
    const bucket = new TestBucket(rate(1000, refill));
    bucket.take(650, 0);
    bucket.change(rate(lowered, refill), 0);
    bucket.refund(580, 0);
    expect(bucket.balance(0)).toBe(left);
    bucket.change(rate(1000, refill), 0);
    expect(bucket.balance(0)).toBe(930);
  });

  it('remembers spending only until it would have refilled', () => {
    const bucket = new TestBucket(rate(100, 1));
    bucket.take(90, 0);
    bucket.change(rate(0, 0), 0);
    bucket.change(rate(100, 1), 30 * SECOND);
    expect(bucket.passing(200, 30 * SECOND)).toBe(40);
  });
});

it('gives one capacity per window', () => {
  const leapFebruaryUs = Date.parse('2028-02-10') * 1000;
  const windowMs = (terms: Parameters<typeof compileLimit>[0]) =>
    windowUs(compileLimit(terms), leapFebruaryUs) / 1000;
  expect(windowMs(rate(40, 20))).toBe(2 * SECOND);
  expect(windowMs(rate(40, 0))).toBe(Infinity);
  expect(windowMs({ ...rate(40, 0), resets: 'hour' })).toBe(HOUR);
  expect(windowMs({ ...rate(40, 0), resets: 'month' })).toBe(29 * DAY);
});
