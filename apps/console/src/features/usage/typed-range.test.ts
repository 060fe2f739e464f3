import { afterAll, beforeAll, expect, it, vi } from 'vitest';
import { rangeInWords } from './span-words';
import { daysBack, instantsOf, typedRangeOf } from './typed-range';

beforeAll(() => void vi.stubEnv('TZ', 'America/New_York'));
afterAll(() => void vi.unstubAllEnvs());

const NOW = Date.parse('2026-03-09T15:00:00Z');
const typed = (fromDate: string, fromTime = '', toDate = '', toTime = '') =>
  instantsOf({ fromDate, fromTime, toDate, toTime }, NOW);

it('takes in whole days, also one that daylight saving shortens', () => {
  const day = { fromMs: Date.parse('2026-03-08T05:00Z'), toMs: Date.parse('2026-03-09T04:00Z') };
  expect([typed('2026-03-08'), daysBack(1, 1, NOW)]).toEqual([day, day]);
  expect(instantsOf(typedRangeOf(day), NOW)).toEqual(day);
});

it('names the field at fault', () => {
  expect([
    typed(''),
    typed('0026-03-01'),
    typed('2026-03-10'),
    typed('2026-03-08', '10:00', '', '09:00'),
    typed('2026-03-08', '', '2026-03-01'),
    typed('2026-03-08', '', '20260-03-01'),
  ]).toMatchObject(
    ['fromDate', 'fromDate', 'fromDate', 'toTime', 'toDate', 'toDate'].map((field) => ({ field })),
  );
});

it('words a span with only as much of the date as it needs', () => {
  expect(rangeInWords('2026-03-09T13:00Z', '2026-03-09T13:05:30Z', NOW)).toBe('09:00 – 09:05:30');
  expect(rangeInWords('2026-03-02T14:00Z', '2026-03-02T15:00Z', NOW)).toBe('Mar 2, 09:00 – 10:00');
  expect(rangeInWords('2025-12-31T14:00Z', '2026-01-02T14:00Z', NOW)).toBe(
    'Dec 31, 2025, 09:00 – Jan 2, 2026, 09:00',
  );
});
