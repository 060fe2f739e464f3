import fc from 'fast-check';
import { DateTime } from 'luxon';
import { describe, expect, it } from 'vitest';
import { periodAt, startOfDayMs, type Schedule } from '.';
import { TestBucket } from './testing/test-bucket';

const ms = (time: string) => Date.parse(time);
const NEW_YORK = 'America/New_York';

describe('a period', () => {
  it.each<[string, Schedule, string, string]>([
    ['a week starts on Monday', { resets: 'week' }, '2026-12-28T00:00Z', '2027-01-04T00:00Z'],
    [
      'a day of 23 hours',
      { resets: 'day', timeZone: NEW_YORK },
      '2027-03-14T00:00-05:00',
      '2027-03-15T00:00-04:00',
    ],
    [
      'a day of 25 hours',
      { resets: 'day', timeZone: NEW_YORK },
      '2027-11-07T00:00-04:00',
      '2027-11-08T00:00-05:00',
    ],
    [
      'an hour that is shown twice',
      { resets: 'hour', timeZone: NEW_YORK },
      '2027-11-07T01:00-04:00',
      '2027-11-07T01:00-05:00',
    ],
    [
      'an hour in Nepal',
      { resets: 'hour', timeZone: 'Asia/Kathmandu' },
      '2027-01-01T09:00+05:45',
      '2027-01-01T10:00+05:45',
    ],
    [
      'a day with no midnight',
      { resets: 'day', timeZone: 'America/Sao_Paulo' },
      '2018-11-04T01:00-02:00',
      '2018-11-05T00:00-02:00',
    ],
    [
      'a day with two midnights',
      { resets: 'day', timeZone: 'America/Havana' },
      '2023-11-05T00:00-04:00',
      '2023-11-06T00:00-05:00',
    ],
    [
      'the day before one that was skipped',
      { resets: 'day', timeZone: 'Pacific/Apia' },
      '2011-12-29T00:00-10:00',
      '2011-12-31T00:00+14:00',
    ],
    [
      'the 31st in February',
      { resets: 'month', billingAnchor: '2026-10-31T09:30:00Z' },
      '2027-02-28T09:30Z',
      '2027-03-31T09:30Z',
    ],
    [
      'the 30th in a leap year',
      { resets: 'month', billingAnchor: '2026-10-30T00:00:00Z' },
      '2028-01-30T00:00Z',
      '2028-02-29T00:00Z',
    ],
    [
      'a month before its anchor',
      { resets: 'month', billingAnchor: '2030-06-15T12:00:00.250Z' },
      '2026-12-15T12:00:00.250Z',
      '2027-01-15T12:00:00.250Z',
    ],
    [
      "an anchor's day is the zone's",
      { resets: 'month', timeZone: NEW_YORK, billingAnchor: '2027-02-01T03:00:00Z' },
      '2027-02-28T22:00-05:00',
      '2027-03-31T22:00-04:00',
    ],
    [
      'an anchor at a skipped time',
      { resets: 'month', timeZone: NEW_YORK, billingAnchor: '2027-01-14T02:30:00-05:00' },
      '2027-03-14T03:30-04:00',
      '2027-04-14T02:30-04:00',
    ],
  ])('%s', (_, schedule, start, end) => {
    const period = { startMs: ms(start), endMs: ms(end) };
    expect(periodAt(schedule, period.startMs)).toEqual(period);
    expect(periodAt(schedule, period.endMs - 1)).toEqual(period);
  });

  const zone = fc.constantFrom('UTC', ...Intl.supportedValuesOf('timeZone'));
  const instant = fc.noBias(fc.integer({ min: ms('2020-01-01'), max: ms('2040-01-01') }));

  it('meets the next without a gap, and agrees with Luxon, in any zone', () => {
    const resets = fc.constantFrom('day', 'week', 'month');
    fc.assert(
      fc.property(zone, resets, instant, (timeZone, resets, atMs) => {
        const { startMs, endMs } = periodAt({ resets, timeZone }, atMs);
        const local = (epochMs: number) => DateTime.fromMillis(epochMs, { zone: timeZone });
        const isWithin = (epochMs: number) => local(epochMs).hasSame(local(atMs), resets);
        expect([startMs - 1, startMs, endMs - 1, endMs].map(isWithin)).toEqual([
          false,
          true,
          true,
          false,
        ]);
        expect(periodAt({ resets, timeZone }, endMs).startMs).toBe(endMs);
        expect(startOfDayMs(local(startMs).toISODate()!, timeZone)).toBe(startMs);
      }),
      { seed: 1, numRuns: 400 },
    );
  });

  it('of a customer starts a whole number of months from the anchor', () => {
    fc.assert(
      fc.property(zone, instant, fc.nat(60), (timeZone, anchorMs, months) => {
        const anchor = DateTime.fromMillis(anchorMs, { zone: timeZone });
        const start = anchor.plus({ months }).getPossibleOffsets()[0]!;
        const schedule = { resets: 'month', timeZone, billingAnchor: anchor.toISO()! } as const;
        expect(periodAt(schedule, start.toMillis()).startMs).toBe(start.toMillis());
      }),
      { seed: 2, numRuns: 400 },
    );
  });
});

describe('a quota whose calendar is moved', () => {
  const quota = { capacity: 10, refill: 0, perMs: 1000, resets: 'month' } as const;
  const from = (day: string) => ({ ...quota, billingAnchor: `2026-01-${day}T00:00:00Z` });

  function spentOnTheTenth(tokens: number) {
    const bucket = new TestBucket(quota);
    bucket.take(tokens, ms('2027-01-10'));
    return bucket;
  }
  const fullAt = (bucket: TestBucket, now: string) =>
    new Date(ms(now) + bucket.retryAfterMs(10, ms(now))!).toISOString().slice(0, 10);

  it('runs on to a later reset', () => {
    const bucket = spentOnTheTenth(10);
    bucket.change(from('10'), ms('2027-01-10'));
    expect(fullAt(bucket, '2027-01-10')).toBe('2027-02-10');
  });

  it('gives nothing back sooner, whatever is changed next, and then follows the new calendar', () => {
    const bucket = spentOnTheTenth(10);
    bucket.change(from('11'), ms('2027-01-10'));
    bucket.change({ ...from('11'), capacity: 0 }, ms('2027-01-12'));
    bucket.change({ ...from('11'), timeZone: 'Europe/London' }, ms('2027-01-13'));
    expect(bucket.balance(ms('2027-01-31T23:59Z'))).toBe(0);
    expect(fullAt(bucket, '2027-01-31')).toBe('2027-02-11');
  });

  it('keeps the reset that it had, if the new one is earlier', () => {
    const bucket = spentOnTheTenth(10);
    bucket.change(from('11'), ms('2027-01-10'));
    expect(fullAt(bucket, '2027-01-12')).toBe('2027-02-01');
    bucket.take(10, ms('2027-02-01'));
    expect(fullAt(bucket, '2027-02-01')).toBe('2027-02-11');
  });

  it('is not put off by a later change of capacity', () => {
    const bucket = spentOnTheTenth(10);
    bucket.change(from('11'), ms('2027-01-10'));
    bucket.change({ ...from('11'), capacity: 12 }, ms('2027-01-12'));
    expect(fullAt(bucket, '2027-01-12')).toBe('2027-02-01');
  });

  it('follows the new calendar at once if nothing is spent', () => {
    const bucket = spentOnTheTenth(0);
    bucket.change(from('11'), ms('2027-01-10'));
    bucket.take(10, ms('2027-01-10'));
    expect(fullAt(bucket, '2027-01-10')).toBe('2027-01-11');
  });
});
