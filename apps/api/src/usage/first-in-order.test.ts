import fc from 'fast-check';
import { expect, it } from 'vitest';
import { firstInOrder } from './first-in-order';

it('finds the same first items as sorting them all', async () => {
  const items = fc.array(fc.nat(5000), { maxLength: 3000, size: 'max' });
  const after = fc.option(fc.nat(5000), { nil: undefined });
  const property = fc.asyncProperty(items, fc.nat(1500), after, async (items, count, after) => {
    const expected = items.filter((item) => item > (after ?? -1)).sort((a, b) => a - b);
    expect(await firstInOrder(items, count, (a, b) => a - b, after)).toEqual(
      expected.slice(0, count),
    );
  });
  await fc.assert(property, { seed: 1, numRuns: 30 });
});
