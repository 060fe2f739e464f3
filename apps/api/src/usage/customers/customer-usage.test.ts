import { customerUsageSchema, outgrownSchema, planFitSchema } from '@spillway/contracts';
import { beforeAll, expect, it } from 'vitest';
import { describeOnEachDatabase, useTestApi } from '../../testing';
import { HOUR } from '../storage/layout';
import { beforeAndAfterRollup, frame, Reporter, row, thisSecond } from '../testing/reporter';
import { calls, decide } from '../testing/traffic';

const FREE = { capacity: 5, refill: 1, perMs: 1000 };

describeOnEachDatabase('Customers’ usage', (kind) => {
  const api = useTestApi(kind, { SPILLWAY_USAGE_KEYS: '10' });

  beforeAll(async () => {
    const plans = {
      max: { capacity: 500, refill: 100 },
      free: { capacity: 5, refill: 1 },
      pro: { capacity: 50, refill: 10 },
    };
    await api.put('/policies/api', { capacity: 2, refill: 1, perCustomer: true, plans });
    await api.put('/policies/exports', {
      capacity: 10,
      resets: 'month',
      perCustomer: true,
      plans: { pro: { capacity: 100 }, max: { capacity: 1000 } },
    });
    await api.put('/policies/logins', { capacity: 1, refill: 1 });
    const names = {
      c1: 'Acme Corp',
      c2: 'Globex',
      c3: 'Calm Ltd',
      c4: 'Blocked Inc',
      c5: 'Upgraded',
    };
    // Their month began two days ago, whatever the date.
    const billingAnchor = new Date(Date.now() - 48 * HOUR * 1000).toISOString();
    for (const [id, name] of Object.entries(names))
      await api.put(`/customers/${id}`, {
        name,
        plan: id === 'c5' ? 'pro' : 'free',
        billingAnchor,
      });
    await api.post('/policies/api/overrides', { key: 'c4', capacity: 1 });
    const traffic = [
      ...['c1', 'c2', 'c4', 'c5', 'stranger'].flatMap((key) =>
        calls(key, key === 'c1' ? 160 : 80, key === 'c1' ? 125 : 250),
      ),
      ...calls('c3', 10, 2000),
    ];
    await new Reporter(api).send(
      ...decide('api', traffic, FREE).frames,
      frame('exports', thisSecond() - 30 * HOUR, [row('c2', 10, 290)]),
      frame('exports', thisSecond() - 50 * HOUR, [row('c2', 10, 5000)]),
      frame('logins', thisSecond() - 5, [row('c1', 1, 1)]),
    );
  });

  it('gives a customer’s traffic in each per-customer policy', async () => {
    const { items } = customerUsageSchema.parse(await api.get('/customers/c1/usage'));
    expect(items).toMatchObject([
      { policy: 'api', name: 'Acme Corp', totals: { admitted: 24, rejected: 136 } },
      { policy: 'exports', totals: { admitted: 0 } },
    ]);
    const restricted = await api.as('viewer', ['exports']);
    expect((await restricted.get('/customers/c1/usage')).items).toMatchObject([
      { policy: 'exports' },
    ]);
    expect((await api.request('GET', '/customers/stranger/usage')).status).toBe(404);
  });

  it('says which plans would have fitted, holding a quota against its whole period', async () => {
    const fitOf = async (id: string) =>
      planFitSchema.parse(await api.get(`/customers/${id}/plan-fit`)).plans;
    expect(await fitOf('c1')).toMatchObject([
      { plan: null, fits: false },
      { plan: 'free', current: true, fits: false, policies: [{ calls: 160, rejected: 136 }] },
      {
        plan: 'pro',
        current: false,
        fits: true,
        policies: [{ limit: { capacity: 50 }, rejected: 0 }],
      },
      { plan: 'max', fits: true },
    ]);
    expect((await fitOf('c2')).slice(2)).toMatchObject([
      {
        plan: 'pro',
        fits: false,
        policies: [{ fits: true }, { rejected: 200, quota: { tokensAsked: 300 } }],
      },
      { plan: 'max', fits: true },
    ]);
  });

  it('lists those who have outgrown their plan, but not one that is upgraded or overridden', async () => {
    await beforeAndAfterRollup(api, async () =>
      expect(outgrownSchema.parse(await api.get('/usage/outgrown'))).toMatchObject({
        items: [
          { id: 'c2', name: 'Globex', plan: 'free', fittingPlan: 'max' },
          { id: 'c1', fittingPlan: 'pro', policies: [{ policy: 'api', rejected: 136 }] },
        ],
        hasMore: false,
      }),
    );
  });

  it('does not hold a policy against a customer whose override limits it there', async () => {
    const { id } = await api.post('/policies/exports/overrides', { key: 'c2', capacity: 400 });
    expect((await api.get('/usage/outgrown')).items).toMatchObject([
      { id: 'c1' },
      { id: 'c2', policies: [{ policy: 'api' }] },
    ]);
    await api.delete(`/policies/exports/overrides/${id}`);
  });

  it('asks no larger plan for a policy that is off', async () => {
    await api.patch('/policies/exports', { mode: 'off' });
    expect((await api.get('/customers/c2/plan-fit')).plans[2]).toMatchObject({
      plan: 'pro',
      fits: true,
      policies: [{ policy: 'api' }],
    });
    await api.patch('/policies/exports', { mode: 'enforce' });
  });

  it('puts names beside keys, finds keys by them, and uses the customer’s plan', async () => {
    const acme = { key: 'c1', name: 'Acme Corp' };
    const limit = { capacity: 5, source: 'plan' };
    expect((await api.get('/exhausted?policy=api')).items[0]).toMatchObject({ ...acme, limit });
    expect((await api.get('/usage/heatmap?policy=api')).rows[0]).toMatchObject(acme);
    expect((await api.get('/exhausted?policy=logins')).items[0]).not.toHaveProperty('name');
    expect((await api.post('/usage/search', { q: 'acme c' })).items).toMatchObject([
      { ...acme, policy: 'api', calls: 160 },
    ]);
    expect(
      (await api.get('/policies/exports/usage/keys?window=7d&search=GLOB')).items,
    ).toMatchObject([{ key: 'c2', name: 'Globex' }]);
    const diagnosis = await api.get('/policies/api/diagnosis');
    expect(diagnosis.keys[0]).toMatchObject(acme);
    expect(diagnosis.limits).toContainEqual(
      expect.objectContaining({ plan: 'free', verdict: 'rate-too-low' }),
    );
    const change = { plans: { free: { capacity: 500 } } };
    const { keys } = await api.post('/policies/api/what-if', { change });
    expect(keys[0]).toMatchObject({ ...acme, rejected: 0, before: { rejected: 136 } });
  });

  it('keeps a quiet customer’s figures, however many keys crowd it', async () => {
    await api.put('/customers/quiet', {});
    const crowd = Array.from({ length: 2000 }, (_, n) => row(`crowd-${n}`, 50));
    await new Reporter(api).send(
      ...[3 * HOUR, 120].map((age) =>
        frame('api', thisSecond() - age, [...crowd, row('quiet', 1)]),
      ),
    );
    await beforeAndAfterRollup(api, async () => {
      for (const [window, admitted] of Object.entries({ '5m': 1, '1h': 1, '30d': 2 })) {
        const { items } = await api.get(`/customers/quiet/usage?window=${window}`);
        expect(items[0].totals.admitted, window).toBe(admitted);
      }
      expect((await api.get('/policies/api/usage?window=6h')).folded).not.toBeNull();
    });
  });
});
