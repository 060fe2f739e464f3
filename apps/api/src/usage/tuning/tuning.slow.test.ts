import { diagnosisSchema, durationMs, whatIfSchema } from '@spillway/contracts';
import fc from 'fast-check';
import { expect, it, vi } from 'vitest';
import { describeOnEachDatabase, useTestApi } from '../../testing';
import {
  beforeAndAfterRollup,
  frame,
  newPolicy,
  Reporter,
  row,
  thisSecond,
} from '../testing/reporter';
import { calls, decide, type Call } from '../testing/traffic';
import { WhatIfService } from './what-if.service';

type Fields = { capacity: number; refill: number; per?: string };
const termsOf = ({ capacity, refill, per = '1s' }: Fields) => ({
  capacity,
  refill,
  perMs: durationMs(per),
});
const truth = (traffic: Call[], limit: Fields) => decide('', traffic, termsOf(limit)).rejected;

const USUAL = { capacity: 40, refill: 20 };
const bursts = (key: string, size: number) =>
  [0, 10, 20, 30, 40].flatMap((second) => calls(key, size, 0.1, second * 1000 + 300));
const rushes = [0, 7, 14, 21, 28].flatMap((n) => calls('a', 45, 15, n * 1130));
const withCosts = (traffic: Call[], costOf: (chance: number) => number) => {
  const chances = fc.sample(fc.noBias(fc.nat(999)), { seed: 1, numRuns: traffic.length });
  return traffic.map((call, n) => ({ ...call, cost: costOf(chances[n]! / 1000) }));
};
const steady = (key: string, perSecond: number) => calls(key, 60 * perSecond, 1000 / perSecond);

describeOnEachDatabase('What-if and diagnosis', (kind) => {
  const api = useTestApi(kind);
  const whatIf = async (policy: string, body: object) =>
    whatIfSchema.parse(await api.post(`/policies/${policy}/what-if`, { window: '1h', ...body }));
  const diagnose = async (policy: string, query = '') =>
    diagnosisSchema.parse(await api.get(`/policies/${policy}/diagnosis?${query}`));

  async function record(traffic: Call[], limit: Fields, fields: object = {}) {
    const policy = await newPolicy(api, { ...limit, ...fields });
    await new Reporter(api).send(...decide(policy, traffic, termsOf(limit)).frames);
    return policy;
  }

  it('predicts slow limits exactly, for calls timed to the second', async () => {
    const traffic = fc.array(
      fc.record({
        key: fc.constantFrom('a', 'b', 'c'),
        atMs: fc.nat(400).map((second) => second * 1000),
      }),
      { minLength: 200, maxLength: 400 },
    );
    const limit = fc.record({
      capacity: fc.integer({ min: 1, max: 12 }),
      refill: fc.integer({ min: 1, max: 4 }),
      per: fc.constantFrom('7s', '10s', '1m'),
    });
    const property = fc.asyncProperty(traffic, limit, limit, async (traffic, today, change) => {
      const policy = await record(traffic, today);
      await beforeAndAfterRollup(api, async () => {
        const result = await whatIf(policy, { change });
        expect([result.recorded.rejected, result.before.rejected]).toEqual([
          truth(traffic, today),
          truth(traffic, today),
        ]);
        expect([result.admitted, result.rejected]).toEqual([
          traffic.length - truth(traffic, change),
          truth(traffic, change),
        ]);
      });
    });
    await fc.assert(property, { seed: 3, numRuns: 4, endOnFailure: true });
  });

  it.each([
    ['even calls that a small bucket admits', steady('a', 15), { capacity: 2, refill: 20 }],
    ['even calls above a lowered rate', steady('a', 15), { capacity: 10, refill: 10 }],
    ['bursts that were admitted', bursts('a', 30), { capacity: 10, refill: 20 }],
    ['bursts that were rejected', bursts('a', 100), { capacity: 60, refill: 200 }],
    ['a flood', steady('a', 200), { capacity: 10, refill: 150 }],
    ['costly calls', calls('a', 600, 100, 0, { cost: 5 }), { capacity: 40, refill: 35 }],
    ['rushes that straddle seconds', rushes, { capacity: 10, refill: 20 }],
    [
      'costs that vary widely',
      withCosts(calls('a', 1500, 250), (chance) => Math.ceil(-4 * Math.log(1 - chance)) || 1),
      { capacity: 20, refill: 10 },
    ],
    [
      'a few calls too costly for any bucket',
      withCosts(steady('a', 100), (chance) => (chance < 0.01 ? 1e6 : 1)),
      { capacity: 200, refill: 200 },
    ],
  ])('replays the times and costs inside a second: %s', async (_, traffic, change) => {
    const result = await whatIf(await record(traffic, USUAL), { change });
    expect(Math.abs(result.before.rejected - truth(traffic, USUAL))).toBeLessThanOrEqual(
      traffic.length / 100,
    );
    expect(Math.abs(result.rejected - truth(traffic, change))).toBeLessThanOrEqual(
      traffic.length / 50,
    );
  });

  it('puts together a burst that instances saw in different seconds of their clocks', async () => {
    const policy = await newPolicy(api, { capacity: 20 });
    const second = thisSecond() - 5;
    const burstAt = (second: number, firstMs: number) =>
      frame(policy, second, [row('a', 10, 0, { capacity: 20, lowest: 10, firstMs })]);
    await new Reporter(api).send(burstAt(second, 700));
    const ahead = new Reporter(api);
    await ahead.deliver({ ...ahead.next([burstAt(second + 1, 100)]), clockMs: Date.now() + 400 });
    expect((await whatIf(policy, { change: { capacity: 10, refill: 3 } })).rejected).toBe(10);
  });

  it('lets no calls through free in the second in which a quota resets', async () => {
    const policy = await newPolicy(api, { capacity: 10, resets: 'minute' });
    const minute = thisSecond() - (thisSecond() % 60) - 60;
    const flood = frame(policy, minute, [row('a', 10, 90, { firstMs: 0, lastMs: 999 })]);
    const ahead = new Reporter(api);
    await ahead.deliver({ ...ahead.next([flood]), clockMs: Date.now() + 400 });
    expect((await whatIf(policy, {})).admitted).toBe(10);
  });

  it('names who gains and loses, under plans, overrides and modes', async () => {
    const traffic = [
      ...calls('plain', 8, 0),
      ...calls('paying', 8, 0, 0, { plan: 'pro' }),
      ...calls('vip-1', 8, 0),
      ...calls('vip-2', 8, 0),
    ];
    const policy = await record(
      traffic,
      { capacity: 5, refill: 1, per: '1h' },
      { plans: { pro: { capacity: 5 } } },
    );
    await api.post(`/policies/${policy}/overrides`, { key: 'vip-1', capacity: 5 });
    const rejectedBy = ({ keys }: any) =>
      keys.map(({ key, before, rejected }: any) => `${key} ${before.rejected}→${rejected}`);

    const mixed = await whatIf(policy, {
      change: { capacity: 3, plans: { pro: { capacity: 100 } } },
    });
    expect(rejectedBy(mixed)).toEqual(['paying 3→0', 'plain 3→5', 'vip-2 3→5', 'vip-1 3→3']);
    expect(mixed).toMatchObject({ rejected: 13, keysGaining: 1, keysLosing: 2, keysReplayed: 4 });
    expect(mixed.series.filter((point) => point.calls)).toMatchObject([
      { calls: 32, refusedBefore: 12, refusedAfter: 13 },
    ]);
    expect(rejectedBy(await whatIf(policy, { override: { key: 'vip-1', capacity: 0 } }))).toEqual([
      'vip-1 3→8',
    ]);
    expect(
      rejectedBy(await whatIf(policy, { override: { key: 'vip-', match: 'prefix', capacity: 7 } })),
    ).toEqual(['vip-2 3→1', 'vip-1 3→3']);
    expect(await whatIf(policy, { change: { mode: 'shadow' } })).toMatchObject({
      admitted: 32,
      rejected: 0,
      shadowRejected: 12,
    });
    expect(await whatIf(policy, { change: { mode: 'off' } })).toMatchObject({
      admitted: 32,
      shadowRejected: 0,
    });
    expect(await whatIf(policy, { change: { whenEmpty: 'wait', maxWait: '2h' } })).toMatchObject({
      admitted: 28,
      waited: 8,
      rejected: 4,
    });
    expect(await whatIf(policy, { change: { refill: null, resets: 'day' } })).toMatchObject({
      rejected: 12,
    });
  });

  it('gives each instance its own bucket in instance scope, and says what it cannot see', async () => {
    const policy = await newPolicy(api, { scope: 'instance', per: '1h' });
    const second = thisSecond() - 5;
    const other = { admitted: 4 };
    await Promise.all(
      [1, 2, 3].map(() =>
        new Reporter(api).send(frame(policy, second, [row('a', 10, 0, { lowest: 0 })], { other })),
      ),
    );
    const result = await whatIf(policy, { change: { scope: 'fleet', maxConcurrent: 2 } });
    expect(result).toMatchObject({
      before: { admitted: 42, rejected: 0 },
      admitted: 22,
      rejected: 20,
      folded: { admitted: 12 },
    });
    expect(result.blindSpots.map((spot) => spot.kind)).toEqual([
      'timing',
      'reaction',
      'folded',
      'instances',
      'unmodelled',
    ]);
  });

  it('streams progress, and refuses a change that could not be saved', async () => {
    const policy = await record(calls('a', 100, 200_000), USUAL);
    const post = (body: object) =>
      fetch(`${api.serverUrl}/api/v1/policies/${policy}/what-if`, {
        method: 'POST',
        headers: {
          authorization: `Bearer ${api.token}`,
          accept: 'application/x-ndjson',
          'content-type': 'application/json',
        },
        body: JSON.stringify(body),
      });
    const lines = (await (await post({ window: '24h' })).text())
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(lines.pop().result.admitted).toBe(100);
    expect(lines.length).toBeGreaterThan(5);
    expect(lines).toEqual(lines.toSorted((a, b) => a.progress - b.progress));
    expect(await (await post({ change: { capacity: -1 } })).json()).toMatchObject({
      status: 400,
      errors: [{ field: 'change.capacity' }],
    });
    expect(await (await post({ override: { key: 'a', plan: 'x' } })).json()).toMatchObject({
      status: 400,
      errors: [{ field: 'override.plan' }],
    });
  });

  it('refuses a fifth replay while four are running', async () => {
    const policy = await newPolicy(api);
    let release!: () => void;
    const held = new Promise<any>((resolve) => (release = () => resolve({})));
    const run = vi.spyOn(api.provider(WhatIfService), 'run').mockReturnValue(held);
    const replies = Array.from({ length: 5 }, () =>
      api.request('POST', `/policies/${policy}/what-if`, { body: {} }),
    );
    expect((await Promise.race(replies)).status).toBe(429);
    release();
    await Promise.all(replies);
    run.mockRestore();
    expect((await whatIf(policy, {})).admitted).toBe(0);
  });

  it('tells a small burst from a low rate from a flood, and suggests a limit that really does', async () => {
    const byKey = {
      calm: steady('calm', 10),
      bursty: bursts('bursty', 100),
      hungry: steady('hungry', 40),
      flood: steady('flood', 500),
    };
    const policy = await record(Object.values(byKey).flat(), USUAL);
    expect(await diagnose(policy, 'key=nobody')).toMatchObject({
      verdict: 'no-data',
      suggestion: null,
    });
    expect(await diagnose(policy, 'key=calm')).toMatchObject({
      verdict: 'healthy',
      suggestion: null,
    });
    expect(await diagnose(policy, 'key=flood')).toMatchObject({
      verdict: 'flood',
      demand: { sustainedPerSecond: 500 },
    });
    expect(await diagnose(policy, 'key=bursty&rejectionShare=0')).toMatchObject({
      verdict: 'burst-too-small',
      suggestion: { limit: { capacity: 100, refill: 20 } },
    });
    expect(
      (await diagnose(policy, 'key=bursty&rejectionShare=0.1')).suggestion!.limit.capacity,
    ).toBe(90);

    const hungry = await diagnose(policy, 'key=hungry&rejectionShare=0.05');
    expect(hungry).toMatchObject({
      verdict: 'rate-too-low',
      suggestion: { limit: { capacity: 40, per: '1s' } },
    });
    expect(hungry.summary).toContain(
      '40 tokens a second for 1 minute, against a refill of 20 a second',
    );
    const suggested = hungry.suggestion!.limit as Fields;
    expect(truth(byKey.hungry, suggested)).toBeLessThanOrEqual(0.05 * 2400);
    expect(truth(byKey.hungry, { ...suggested, refill: suggested.refill - 1 })).toBeGreaterThan(
      0.05 * 2400,
    );

    const whole = await diagnose(policy);
    expect(whole).toMatchObject({
      verdict: 'rate-too-low',
      keys: [
        { key: 'flood', verdict: 'flood' },
        { key: 'hungry', verdict: 'rate-too-low' },
        { key: 'bursty', verdict: 'burst-too-small' },
      ],
    });
    const legitimate = [...byKey.calm, ...byKey.bursty, ...byKey.hungry];
    expect(truth(legitimate, whole.suggestion!.limit as Fields)).toBeLessThanOrEqual(
      0.01 * legitimate.length,
    );
    expect(whole.suggestion!.limit.refill).toBeLessThanOrEqual(40);

    await api.post(`/policies/${policy}/overrides`, { key: 'hungry', ...suggested });
    expect((await diagnose(policy, 'key=hungry&rejectionShare=0.05')).verdict).toBe('healthy');
    await api.post(`/policies/${policy}/overrides`, { key: 'calm', capacity: 0 });
    expect(await diagnose(policy, 'key=calm')).toMatchObject({
      verdict: 'blocked',
      suggestion: null,
    });
  });

  it('replays a restated period with the rates of plans and overrides kept, if asked', async () => {
    const slow = { capacity: 5, refill: 60, per: '1m' };
    const traffic = [...calls('plan', 60, 250, 0, { plan: 'pro' }), ...calls('own', 60, 250)];
    const policy = await record(traffic, slow, { plans: { pro: { refill: 60 } } });
    await api.post(`/policies/${policy}/overrides`, { key: 'own', refill: 60 });
    const change = { refill: 1, per: '1s' };
    const kept = await whatIf(policy, { change, keepRates: true });
    expect(kept.before.rejected).toBeGreaterThan(70);
    expect(kept.rejected).toBe(kept.before.rejected);
    expect((await whatIf(policy, { change })).rejected).toBe(0);
  });

  it('sizes a quota from what was spent before the range too', async () => {
    const policy = await newPolicy(api, { capacity: 100, resets: 'month' });
    await new Reporter(api).send(
      frame(policy, thisSecond() - 5, [row('a', 10, 30, { capacity: 100 })]),
    );
    const { verdict, suggestion } = await diagnose(policy, 'key=a&rejectionShare=0');
    expect([verdict, suggestion!.limit]).toEqual(['quota-too-small', { capacity: 130 }]);
  });
});
