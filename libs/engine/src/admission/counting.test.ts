import { usageFrameSchema, type UsageFrame } from '@spillway/contracts';
import { describe, expect, it } from 'vitest';
import { policyOf, testEngine } from '../testing/test-engine';

const hourly = (capacity: number, more = {}) => ({ capacity, refill: 1, per: '1h', ...more });
const under = (policy: string) => ({ parent: { policy, key: 'all' } });

function byPolicy(frames: UsageFrame[]) {
  return Object.fromEntries(frames.map((frame) => [frame.policy, usageFrameSchema.parse(frame)]));
}

/** A count over all policies, with what a call counted twice taken off. */
function overall(frames: UsageFrame[], field: 'admitted' | 'settledTokens' | 'shadowRejected') {
  const sum = (rows: { [field]?: number }[]) => rows.reduce((n, row) => n + (row[field] ?? 0), 0);
  return sum(frames.flatMap(({ keys }) => keys)) - sum(frames.flatMap((f) => f.repeats ?? []));
}

describe('a refusal', () => {
  it("shows on the caller's key and on the way up, and not above the limit that refused", () => {
    const { take, report } = testEngine({
      user: hourly(100, under('team')),
      team: hourly(100, under('org')),
      org: hourly(5, under('world')),
      world: hourly(100),
    });
    for (let call = 0; call < 12; call++) take('user', 'ann', { parentKeys: { org: 'acme' } });
    const frames = report();
    const { user, team, org, world } = byPolicy(frames);
    const elsewhere = {
      admitted: 5,
      rejectedElsewhere: 7,
      rejectedElsewhereTokens: 7,
      refusers: [{ policy: 'org', key: 'acme', reason: 'exhausted', calls: 7 }],
    };
    expect(user!.keys).toMatchObject([{ key: 'ann', ...elsewhere }]);
    expect(user!.keys[0]).not.toHaveProperty('limit');
    expect(team!.keys).toMatchObject([elsewhere]);
    expect(org!.keys).toMatchObject([{ rejected: { exhausted: 7 }, limit: { capacity: 5 } }]);
    expect(world!.keys[0]).not.toHaveProperty('rejectedElsewhere');
    expect(overall(frames, 'admitted')).toBe(5);
  });

  it('shows on each other limit of a takeAll, with the secret key hashed', () => {
    const { takeAll, report } = testEngine({
      address: hourly(100, under('world')),
      token: hourly(1, { secretKeys: true }),
      world: hourly(100),
    });
    const { key } = takeAll(['address', '::1', { cost: 3 }], ['token', 'secret', { cost: 2 }]);
    const { address, world } = byPolicy(report());
    expect(key).toMatch(/^sha256:/);
    expect(address!.keys).toMatchObject([
      { rejectedElsewhereTokens: 3, refusers: [{ policy: 'token', key, reason: 'too-costly' }] },
    ]);
    expect(world).toBeUndefined();
  });

  it('names a few refusers, and counts every call', () => {
    const { take, report } = testEngine({ user: hourly(9, under('org')), org: hourly(0) });
    for (let org = 0; org < 9; org++) take('user', 'ann', { parentKeys: { org: `org-${org}` } });
    const [row] = byPolicy(report()).user!.keys;
    expect([row!.rejectedElsewhere, row!.refusers!.length]).toEqual([9, 4]);
  });

  it('states the limit that refused, though it was raised within the second', () => {
    const plans = { pro: { capacity: 2 } };
    const { engine, take, report } = testEngine({ api: hourly(1, { plans }) });
    const raise = (key: string, capacity: number) =>
      engine.policies.apply([
        { op: 'overrides', policy: 'api', set: [{ key, match: 'exact', capacity }], remove: [] },
      ]);
    for (const key of ['raised', 'refused again']) {
      for (let call = 0; call < 3; call++) take('api', key, { plan: 'pro' });
      raise(key, 3);
      take('api', key);
    }
    take('api', 'refused again');
    expect(report()[0]!.keys).toMatchObject([
      { key: 'refused again', limit: { capacity: 3, override: { key: 'refused again' } } },
      { key: 'raised', capacity: 3, limit: { capacity: 2, plan: 'pro', perMs: 3_600_000 } },
    ]);
  });
});

describe('overall totals', () => {
  const family = (more = {}) => ({ user: hourly(1, { ...under('org'), ...more }), org: hourly(9) });

  it('count a settlement once, and a cancelled call not at all', () => {
    const { take, report } = testEngine(family());
    take('user', 'ann').settle(4);
    take('user', 'bob').cancel();
    const frames = report();
    expect([overall(frames, 'admitted'), overall(frames, 'settledTokens')]).toEqual([1, 3]);
  });

  it('count a call once that two limits in shadow mode would refuse', () => {
    const { engine, take, report } = testEngine(family({ mode: 'shadow' }));
    engine.policies.apply([
      { op: 'policy', policy: policyOf('org', hourly(2, { mode: 'shadow' })) },
    ]);
    for (const user of ['ann', 'ann', 'ann', 'bob']) take('user', user);
    const frames = report();
    expect([overall(frames, 'admitted'), overall(frames, 'shadowRejected')]).toEqual([4, 3]);
  });
});
