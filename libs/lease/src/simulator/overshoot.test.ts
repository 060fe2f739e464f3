import fc from 'fast-check';
import { expect, it } from 'vitest';
import type { SimulatedCall } from './instance';
import { steadySupply, worstOvershoot } from './overshoot';

it('agrees with trying every span', () => {
  const call = fc.record({
    startUs: fc.nat(50_000),
    tookUs: fc.nat(5000),
    cost: fc.integer({ min: 1, max: 4 }),
  });
  fc.assert(
    fc.property(fc.array(call, { maxLength: 40, size: 'max' }), (drawn) => {
      const calls = drawn.map((each) => ({ ...each, endUs: each.startUs + each.tookUs }));
      let worst = 0;
      for (const { startUs } of calls) {
        for (const { endUs } of calls.filter((each) => each.endUs >= startUs)) {
          const inside = calls.filter((each) => each.startUs >= startUs && each.endUs <= endUs);
          const tokens = inside.reduce((sum, each) => sum + each.cost, 0);
          worst = Math.max(worst, tokens - 5 - (endUs - startUs) / 1000);
        }
      }
      const supply = steadySupply({ capacity: 5, refill: 1, perMs: 1 });
      expect(worstOvershoot(calls as unknown as SimulatedCall[], supply)).toBeCloseTo(worst, 5);
    }),
    { seed: 1, numRuns: 200 },
  );
});
