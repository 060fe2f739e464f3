import { compileLimit } from '@spillway/bucket';
import { policySchema, type UsageFrame } from '@spillway/contracts';
import { expect, it } from 'vitest';
import type { Terms } from '../rules/policy-limits';
import { UnreportedFrames } from './unreported-frames';
import { Meter } from './meter';

const QUARTER_SECONDS = 900;

function metered(maxRows: number, perCustomer = true) {
  const backlog = new UnreportedFrames(maxRows, () => {});
  const meter = new Meter(
    'api',
    (frame) => backlog.add(frame),
    () => {},
  );
  const terms = {
    policy: policySchema.parse({ name: 'api', capacity: 5, refill: 1, perCustomer }),
    limit: compileLimit({ capacity: 5, refill: 1, perMs: 1000 }),
  } as Terms;
  const call = (second: number, keys: number, first = 0) => {
    for (let n = first; n < first + keys; n++)
      meter.admit(`k${n}`, terms, 2, 3, undefined, second * 1e6);
    meter.reject(`k${first}`, terms, 'concurrency', 1, 3, second * 1e6);
    meter.close();
  };
  return { backlog, call };
}

function totalsOf(frames: UsageFrame[]) {
  const tokens = new Map<string, number>();
  let [other, rejected] = [0, 0];
  for (const frame of frames) {
    other += frame.other?.admitted ?? 0;
    for (const row of frame.keys) {
      tokens.set(row.key, (tokens.get(row.key) ?? 0) + (row.admittedTokens ?? 0));
      rejected += row.rejected?.concurrency ?? 0;
    }
  }
  return { keys: tokens.size, tokens: [...new Set(tokens.values())], other, rejected };
}

it('names every key of a crowded second, but only for a per-customer policy', () => {
  for (const perCustomer of [true, false]) {
    const { backlog, call } = metered(250_000, perCustomer);
    call(0, 40_000);
    const { keys, other } = totalsOf(backlog.take(Infinity));
    expect([keys, other]).toEqual(perCustomer ? [40_000, 0] : [25_000, 15_000]);
  }
});

it('keeps each key through a long outage, and in its own quarter of an hour', () => {
  const { backlog, call } = metered(100);
  const frames: UsageFrame[] = [];
  for (let second = 0; second < 2 * QUARTER_SECONDS; second++) {
    call(second, 60);
    if (second % 500 === 499) frames.push(...backlog.take(25));
  }
  expect(backlog.rows).toBeLessThan(200);
  frames.push(...backlog.take(Infinity));
  expect(backlog.rows).toBe(0);
  const first = frames.filter(({ atMs }) => atMs < QUARTER_SECONDS * 1000);
  const inQuarter = {
    keys: 60,
    tokens: [2 * QUARTER_SECONDS],
    other: 0,
    rejected: QUARTER_SECONDS,
  };
  expect(totalsOf(first)).toEqual(inQuarter);
  expect(totalsOf(frames.filter((frame) => !first.includes(frame)))).toEqual(inQuarter);
});

it('stays bounded under a spray, and still counts every call', () => {
  const { backlog, call } = metered(100);
  for (let second = 0; second < 200; second++) call(second, 50, 50 * second);
  expect(backlog.rows).toBeLessThan(600);
  const { keys, other } = totalsOf(backlog.take(Infinity));
  expect(keys + other).toBe(10_000);
});
