import { statementQuerySchema } from '@spillway/contracts';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { DAY } from '../storage/layout';
import { billingCycleOf, periodOf } from './period';

const ZONES = [
  'UTC',
  'America/New_York',
  'America/Nuuk',
  'Europe/Berlin',
  'Asia/Kathmandu',
  'Australia/Lord_Howe',
  'Pacific/Kiritimati',
  'Pacific/Pago_Pago',
];

function periodsOf(anchor: string, zones: string[], month: string) {
  const query = statementQuerySchema.parse({ month });
  return zones.map((zone) => periodOf(query, 'api', zone, billingCycleOf(anchor, zones)));
}

it.each([
  ['2027-01-01T00:00:00Z', ['UTC', 'America/New_York'], '2027-01'],
  ['2027-01-01T00:00:00Z', ['America/New_York'], '2027-01'],
  ['2027-02-01T00:00:00+01:00', ['UTC', 'Europe/Berlin'], '2027-02'],
  ['2027-01-31T23:00:00Z', ['UTC', 'America/New_York'], '2027-01'],
])('names the period that starts at %s, in %j, %s', (anchor, zones, month) => {
  for (const { from } of periodsOf(anchor, zones, month))
    expect(from * 1000).toBe(Date.parse(anchor));
});

it('gives a month the same billing period in every zone, and skips or repeats none', () => {
  const monthOf = (count: number) => new Date(Date.UTC(2027, count)).toISOString().slice(0, 7);
  const minutes = (days: number) => fc.integer({ min: -days * 1440, max: days * 1440 });
  const anchors = fc
    .tuple(fc.integer({ min: 0, max: 24 }), fc.oneof(minutes(1), minutes(4), minutes(16)))
    .map(([month, minute]) => new Date(Date.UTC(2027, month, 1, 0, minute)).toISOString());
  const property = fc.property(anchors, fc.subarray(ZONES, { minLength: 1 }), (anchor, zones) => {
    let ends: number[] | undefined;
    for (let count = 10; count < 27; count++) {
      const month = monthOf(count);
      const periods = periodsOf(anchor, zones, month);
      const starts = periods.map(({ from }) => from);
      if (ends) expect(starts).toEqual(ends);
      ends = periods.map(({ to }) => to);
      expect(Math.max(...starts) - Math.min(...starts)).toBeLessThan(5 * DAY);
      if (zones.join() === 'UTC') expect(periods[0]!.firstDay.slice(0, 7)).toBe(month);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});
