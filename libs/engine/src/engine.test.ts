import { OverrideIndex, type OverrideRule } from '@spillway/contracts';
import { hashSecretKey } from '@spillway/contracts/keys';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { UnreportedFrames } from '.';
import { policyOf, testEngine } from './testing/test-engine';

it('decides and counts by the fast path exactly as by the gate', () => {
  const limit = fc.oneof(
    fc.record({ capacity: fc.nat(6), refill: fc.nat(3) }),
    fc.record({ capacity: fc.nat(6), resets: fc.constant('minute' as const) }),
  );
  const step = fc.record({
    afterMs: fc.constantFrom(0, 0, 1, 400, 1000, 61_000),
    key: fc.constantFrom('a', 'b'),
    cost: fc.constantFrom(undefined, 0, 1.5, 3, 7, 'report'),
    plan: fc.constantFrom(undefined, 'pro', 'unknown'),
    override: fc.option(
      fc.record({ capacity: fc.nat(8), forMs: fc.integer({ min: 1, max: 3000 }) }),
      {
        freq: 2,
      },
    ),
    settle: fc.option(fc.nat(4), { freq: 2 }),
  });
  fc.assert(
    fc.property(limit, fc.array(step, { maxLength: 40 }), (fields, steps) => {
      const api = { ...fields, costs: { report: 2 }, plans: { pro: { capacity: 9 } } };
      const [fast, gated] = [testEngine({ api }), testEngine({ api })];
      for (const { afterMs, key, override, settle, ...options } of steps) {
        for (const { engine, time } of [fast, gated]) {
          time.us += afterMs * 1000;
          if (!override) continue;
          const expiresAt = new Date(time.us / 1000 + override.forMs).toISOString();
          const set: OverrideRule[] = [
            { key, match: 'exact', capacity: override.capacity, expiresAt },
          ];
          engine.policies.apply([{ op: 'overrides', policy: 'api', set, remove: [] }]);
        }
        const one = fast.take('api', key, options);
        const other = gated.takeAll(['api', key, options]);
        expect({ ...one, ...one.timing() }).toEqual({ ...other, ...other.timing() });
        if (settle !== null) for (const decision of [one, other]) decision.settle(settle);
      }
      expect(fast.report()).toEqual(gated.report());
    }),
    { seed: 1, numRuns: 300 },
  );
});

it("reads a catalog's overrides in place, and follows its changes", () => {
  const policy = policyOf('api', { capacity: 5, refill: 0 });
  const catalog = new Map([['api', { policy, overrides: new OverrideIndex() }]]);
  const { engine, take } = testEngine({}, { catalog: (name) => catalog.get(name) });
  expect(take('api', 'k', { cost: 2 }).remaining).toBe(3);

  const overrides = new OverrideIndex();
  overrides.set({ key: 'k', match: 'exact', capacity: 50 });
  catalog.set('api', { policy, overrides });
  engine.policies.reload(['api', 'never-used']);
  expect(take('api', 'k').remaining).toBe(47);
  expect(engine.policies.all().map((each) => each.overrides === overrides)).toEqual([true]);
});

it('settles and cancels under the hash once keys are secret, whichever path decided', () => {
  const fields = { capacity: 100, refill: 0 };
  const { engine, take, takeAll, report } = testEngine({ api: fields });
  const fast = take('api', 'hunter2', { cost: 10 });
  report();
  engine.policies.apply([
    { op: 'policy', policy: policyOf('api', { ...fields, secretKeys: true }) },
  ]);
  fast.settle(30);
  expect(report().flatMap(({ keys }) => keys)).toMatchObject([{ key: hashSecretKey('hunter2') }]);

  engine.policies.apply([{ op: 'policy', policy: policyOf('api', fields) }]);
  const gated = takeAll(['api', 'hunter2', { cost: 5 }]);
  engine.policies.find('api')!.markKeysSecret();
  gated.cancel();
  expect(take('api', 'hunter2', { cost: 0 }).remaining).toBe(85);
});

it("loses none of a later call's tokens to the cancelling of a cheaper one", () => {
  const { time, take, report } = testEngine({ api: { capacity: 100, refill: 0 } });
  const earlier = take('api', 'k');
  report();
  time.us += 1e6;
  take('api', 'k', { cost: 30 });
  earlier.cancel();
  expect(report()[0]!.keys).toMatchObject([{ admitted: 1, admittedTokens: 30, settledTokens: -1 }]);
});

it('keeps usage within its bounds under a spray of refused keys, with exact totals', () => {
  const backlog = new UnreportedFrames(50_000, () => {});
  const { engine, time, take } = testEngine(
    {
      user: { capacity: 1, refill: 1, parent: { policy: 'org', key: 'all' } },
      org: { capacity: 0, refill: 0 },
    },
    { maxKeys: 1000, onFrame: (frame) => backlog.add(frame) },
  );
  for (let call = 0; call < 120_000; call++) {
    time.us += 25;
    take('user', `key-${call}`);
  }
  engine.policies.closeFrames();
  expect(backlog.rows).toBeLessThanOrEqual(50_000);
  expect(engine.policies.find('user')!.keyCount).toBeLessThanOrEqual(1000);
  const rows = backlog.take(Infinity).flatMap(({ keys, other }) => [...keys, other]);
  expect(rows.reduce((sum, row) => sum + (row?.rejectedElsewhere ?? 0), 0)).toBe(120_000);
});
