import { until } from '@spillway/testbed';
import { afterAll, beforeAll, expect, it, vi } from 'vitest';
import { describeOnEachDatabase, useTestApi } from '../../testing';
import { Evaluator } from '../evaluation/evaluator';
import { startReceiver } from '../testing/receivers';
import { skip, startScenario } from '../testing/scenario';

const DAY = 86_400;

beforeAll(() => void vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true }));
afterAll(() => void vi.useRealTimers());

describeOnEachDatabase('a quota rule', (kind) => {
  const api = useTestApi(kind);

  /** A monthly quota of 100, and of 1,000 on a plan, with a customer whose month began a day ago. */
  async function watch(...replies: Parameters<typeof startReceiver>) {
    const scenario = await startScenario(api, {
      ...{ capacity: 100, refill: undefined, resets: 'month', perCustomer: true },
      plans: { pro: { capacity: 1000 } },
    });
    const { policy, pass } = scenario;
    const key = `customer-of-${policy}`;
    const billingAnchor = new Date(Date.now() - DAY * 1000).toISOString();
    await api.put(`/customers/${key}`, { name: 'Acme Corp', plan: 'pro', billingAnchor });
    const channel = await scenario.addChannel({}, ...replies);
    const rule = await scenario.addRule({
      ...{ name: policy, kind: 'quota', threshold: 0.8, window: undefined },
      channelIds: [channel.id],
    });
    async function spend(cost: number, ...keys: string[]) {
      const counted = async () => (await api.get(`/policies/${policy}/usage`)).totals.admitted;
      const before = await counted();
      await Promise.all(keys.map((key) => api.post('/check', { policy, key, cost })));
      await until(
        'the calls to be counted',
        async () => (await counted()) === before + keys.length,
      );
      // The ledger may hear of the last tokens of a lease only as that ends.
      await pass(40);
    }
    const told = () => channel.received.map(({ json }) => json.data.alerts[0]);
    return { ...scenario, key, billingAnchor, channel, rule, spend, told };
  }

  it('tells of a customer once in each of its own periods', async () => {
    const { policy, key, billingAnchor, channel, rule, spend, told } = await watch();
    await spend(799, key);
    expect(told()).toEqual([]);
    await spend(1, key);
    expect(channel.received[0]!.json).toMatchObject({
      type: 'alert.quota',
      data: { title: `[Quota] ${policy}: customer "Acme Corp" ("${key}") on ${policy}` },
    });
    const [{ quota, ...first }] = told();
    expect(first).toMatchObject({
      key,
      name: 'Acme Corp',
      summary: '80% of the quota used, 800 of 1,000',
    });
    expect(quota).toMatchObject({ used: 800, capacity: 1000 });
    expect(quota.resetsAt.slice(10)).toBe(billingAnchor.slice(10));

    await api.post(`/policies/${policy}/keys/refill`, { key });
    await rule.replace({ name: `${policy} renamed`, threshold: 0.5 });
    await api.restart();
    await spend(900, key);
    expect(told()).toHaveLength(1);

    vi.setSystemTime(Date.parse(quota.resetsAt) + 60_000);
    await api.restart();
    await spend(1, key);
    expect(told()).toHaveLength(1);
    await spend(600, key);
    expect(told()[1].quota.used).toBe(601);
    expect((await rule.history())[0]).toMatchObject({ name: 'Acme Corp', resolution: 'announced' });
  });

  it('gives every key a message of its own, once, when evaluations race', async () => {
    const { rule, spend, pass, told } = await watch();
    const keys = Array.from({ length: 25 }, (_, n) => `key-${n}`);
    await rule.replace({ enabled: false });
    await spend(85, ...keys);
    await rule.replace({ enabled: true });
    await Promise.all([1, 2, 3].map(() => api.provider(Evaluator).evaluateAll()));
    await pass(40);
    expect(
      told()
        .map(({ key }) => key)
        .sort(),
    ).toEqual(keys.sort());
  });

  it('holds its tongue under a silence, and after a rollback of its deletion', async () => {
    const { policy, key, rule, spend, told } = await watch();
    const silence = await api.post('/silences', { policy, key, duration: '1h' });
    await spend(900, key);
    expect(told()).toEqual([]);
    await api.delete(`/silences/${silence.id}`);
    await spend(1, key);
    await api.delete(`/alert-rules/${rule.id}`);
    const [entry] = (await api.get(`/audit?policy=${policy}&subjectType=alert-rule`)).items;
    await api.post(`/audit/${entry.id}/rollback`);
    await spend(1, key);
    expect(told()).toHaveLength(1);
  });

  it('leaves nothing of a customer that is erased, and sends nothing that waited', async () => {
    const { policy, key, spend, pass, addRule, channel } = await watch(
      { status: 429, headers: { 'retry-after': '600' } },
      200,
    );
    await addRule({ kind: 'near-limit', threshold: 0.5, channelIds: [channel.id] });
    await spend(900, key);
    await api.post(`/customers/${key}/erase`);
    for (const table of ['alerts', 'alert_deliveries', 'alert_announcements']) {
      const rows = await api.database.query(
        `SELECT * FROM ${table} t WHERE policy = $1 AND t::text ~ 'Acme|customer-of|sha256'`,
        [policy],
      );
      expect(rows, table).toEqual([]);
    }
    skip(600);
    await pass(20);
    expect(
      channel.received
        .slice(1)
        .map(({ body }) => body)
        .join(),
    ).not.toMatch(/Acme|alert\.quota/);
  });

  it("erases a customer's name under a policy that is no longer about customers", async () => {
    const { policy, key, spend, rule } = await watch();
    await spend(900, key);
    await api.patch(`/policies/${policy}`, { perCustomer: false });
    expect(JSON.stringify(await rule.deliveries())).toContain('Acme');
    await api.post(`/customers/${key}/erase`);
    expect(JSON.stringify(await rule.deliveries())).not.toContain('Acme');
  });

  it('with no policy passes over a quota in shadow mode, until that is enforced', async () => {
    const { policy, key, rule, spend, told } = await watch();
    await api.patch(`/policies/${policy}`, { mode: 'shadow' });
    await rule.replace({ policy: undefined, keyPrefix: key });
    await spend(900, key);
    expect(told()).toEqual([]);
    await api.patch(`/policies/${policy}`, { mode: 'enforce' });
    await spend(1, key);
    expect(told()).toHaveLength(1);
  });

  it('is refused where it could not work', async () => {
    const [quota, rate] = [await watch(), await startScenario(api)];
    const { url } = await startReceiver();
    const { id } = await api.post('/channels', { name: 'am', type: 'alertmanager', url });
    const faults = { policy: rate.policy, for: '1m', per: 'policy', channelIds: [id] };
    for (const [field, value] of Object.entries(faults)) {
      const body = {
        name: 'bad',
        kind: 'quota',
        threshold: 0.8,
        policy: quota.policy,
        [field]: value,
      };
      const { body: problem } = await api.request('POST', '/alert-rules', { body });
      expect(problem.errors[0].field).toContain(field);
    }
  });
});
