import { expect, test } from 'vitest';
import { outcomeSeries } from './outcome-series';

test.each([
  ['calls', { admitted: 5, waited: 2, shadowed: 3, rejected: 1 }],
  ['tokens', { admitted: 50, waited: 20, shadowed: 30, rejected: 7 }],
] as const)('delayed and shadow-rejected %s get their own paint', (unit, expected) => {
  const point = {
    ...{ at: '', admitted: 10, waited: 2, shadowRejected: 3, rejected: 1 },
    ...{ admittedTokens: 100, rejectedTokens: 7, waitP95Ms: null, peakUsed: null, capacity: null },
  };
  const layers = outcomeSeries({ series: [point], totals: point }, unit);
  expect(Object.fromEntries(layers.map(({ paint, values }) => [paint, values[0]]))).toEqual(
    expected,
  );
});
