import { hashSecretKey } from '@spillway/contracts/keys';
import { until } from '@spillway/testbed';
import { expect, it } from 'vitest';
import type { TestApi } from '../../testing';
import { WireClient, freshName, hourly } from './wire-client';

export function checkCases(api: TestApi) {
  async function policyOf(fields: object) {
    const policy = freshName();
    await api.put(`/policies/${policy}`, fields);
    const reply = (more: object = {}) =>
      api.request('POST', '/check', { body: { policy, key: 'k', ...more } });
    const check = async (more?: object) => (await reply(more)).body;
    const totals = () =>
      expect.poll(async () => (await api.get(`/policies/${policy}/usage?window=15m`)).totals, {
        timeout: 30_000,
      });
    return { policy, reply, check, totals };
  }
  const reasonsOf = async (checks: Promise<any>[]) =>
    (await Promise.all(checks)).map(({ reason }) => reason).sort();

  it('answers 200, then 429, with the rate-limit headers, and reports both', async () => {
    const { policy, reply, totals } = await policyOf(hourly(2));
    const first = await reply();
    expect(first).toMatchObject({ status: 200 });
    expect(first.body).toEqual({
      allowed: true,
      reason: 'ok',
      policy,
      key: 'k',
      limit: 2,
      remaining: 1,
      retryAfterMs: 0,
      waitedMs: 0,
    });
    expect(first.headers.get('ratelimit')).toMatch(new RegExp(`^"${policy}";r=1;t=3[56]\\d\\d$`));
    expect(first.headers.get('ratelimit-policy')).toBe(`"${policy}";q=2;w=7200`);
    await reply();
    const third = await reply();
    expect(third).toMatchObject({
      status: 429,
      body: { allowed: false, reason: 'exhausted', remaining: 0 },
    });
    expect(Number(third.headers.get('retry-after'))).toBe(
      Math.ceil(third.body.retryAfterMs / 1000),
    );
    await totals().toMatchObject({ admitted: 2, rejected: 1 });
  });

  it('shares a bucket with the SDK, and gives its own lease back', async () => {
    const { policy, check } = await policyOf(hourly(100));
    const client = await WireClient.join(api, { [policy]: hourly(100) });
    await Promise.all(Array.from({ length: 20 }, () => check()));
    let served = 0;
    await until(
      'the rest of the bucket',
      async () => (served += await client.served(policy, 'k', 100)) >= 80,
    );
    expect(served).toBe(80);
    expect(await check()).toMatchObject({ reason: 'exhausted' });
  });

  it('honours costs, plans and blocks, and names a bad field', async () => {
    const { policy, check, reply } = await policyOf(
      hourly(10, { costs: { report: 4 }, plans: { pro: { capacity: 50 } } }),
    );
    expect(await check({ cost: 'report' })).toMatchObject({ remaining: 6 });
    expect(await check({ cost: 0.5 })).toMatchObject({ remaining: 5 });
    expect(await check({ cost: 11 })).toMatchObject({ reason: 'too-costly', retryAfterMs: null });
    expect(await check({ key: 'p', cost: 11, plan: 'pro' })).toMatchObject({
      limit: 50,
      remaining: 39,
    });
    expect(await check({ key: 'q', plan: 'constructor' })).toMatchObject({ limit: 10 });
    await api.post(`/policies/${policy}/keys/block`, { key: 'k' });
    expect(await check()).toMatchObject({ reason: 'blocked', limit: 0, retryAfterMs: null });
    for (const [field, value] of [
      ['cost', 'toString'],
      ['cost', -1],
      ['key', ''],
    ] as const) {
      expect(await reply({ [field]: value })).toMatchObject({
        status: 400,
        body: { errors: [{ field }] },
      });
    }
    expect((await reply({ policy: 'unknown' })).status).toBe(404);
  });

  it('gives the end of a timed block as the time to retry', async () => {
    const { policy, check } = await policyOf(hourly(1));
    const expiresAt = new Date(Date.now() + 600_000).toISOString();
    await api.post(`/policies/${policy}/overrides`, { key: 'k', capacity: 0, expiresAt });
    const { reason, retryAfterMs } = await check();
    expect([reason, Math.round(retryAfterMs / 300_000)]).toEqual(['blocked', 2]);
  });

  it('charges parents all or nothing, and names the limit that refused', async () => {
    const org = await policyOf(hourly(3));
    const user = await policyOf(hourly(2, { parent: { policy: org.policy, key: 'all' } }));
    expect(await user.check({ key: 'a', cost: 2 })).toMatchObject({
      allowed: true,
      policy: user.policy,
    });
    expect(await user.check({ key: 'b', cost: 2 })).toMatchObject({
      reason: 'exhausted',
      policy: org.policy,
      key: 'all',
    });
    expect(
      await user.check({ key: 'b', cost: 2, parentKeys: { [org.policy]: 'other' } }),
    ).toMatchObject({ allowed: true });
    await user.totals().toMatchObject({ admitted: 2, rejected: 0 });
    await org.totals().toMatchObject({ admitted: 2, rejected: 1 });
  });

  it.each(['shadow', 'off'])('admits in %s mode, while a parent still enforces', async (mode) => {
    const org = await policyOf(hourly(3));
    const { check, reply, totals } = await policyOf(
      hourly(1, { mode, parent: { policy: org.policy, key: 'all' } }),
    );
    expect((await reply()).headers.has('ratelimit')).toBe(false);
    expect(await reasonsOf([check(), check(), check()])).toEqual(['exhausted', 'ok', 'ok']);
    await totals().toMatchObject({
      admitted: 3,
      rejected: 0,
      shadowRejected: mode === 'shadow' ? 2 : 0,
    });
  });

  it('hashes secret keys, shortens long ones, and counts as one process in instance scope', async () => {
    const secret = await policyOf(hourly(1, { secretKeys: true, scope: 'instance' }));
    expect(await secret.check()).toMatchObject({ allowed: true, key: hashSecretKey('k') });
    expect(await secret.check()).toMatchObject({ allowed: false });
    expect(await secret.check({ key: hashSecretKey('k') })).toMatchObject({ allowed: true });
    expect((await (await policyOf(hourly(1))).check({ key: 'x'.repeat(2000) })).key).toHaveLength(
      512,
    );
  });

  it('waits within maxWait and maxQueue, and follows a change while it does', async () => {
    const { policy, check, totals } = await policyOf(
      hourly(1, { whenEmpty: 'wait', maxWait: '150m', maxQueue: 2 }),
    );
    await check();
    const calls = [check(), check(), check()];
    expect(await Promise.race(calls)).toMatchObject({ reason: 'queue-full' });
    await api.patch(`/policies/${policy}`, { refill: 20, per: '1s' });
    expect(await reasonsOf(calls)).toEqual(['ok', 'ok', 'queue-full']);
    await totals().toMatchObject({ admitted: 3, waited: 2, rejected: 1 });

    const brief = await policyOf(hourly(1, { whenEmpty: 'wait' }));
    await brief.check();
    expect(await brief.check()).toMatchObject({ reason: 'deadline', waitedMs: 0 });
  });

  it('charges nothing to a caller that left while it waited', async () => {
    const { policy, check, totals } = await policyOf(
      hourly(1, { whenEmpty: 'wait', maxWait: '5h', maxQueue: 1 }),
    );
    await check();
    const callers = [new AbortController(), new AbortController()];
    const headers = {
      authorization: `Bearer ${api.token}`,
      'spillway-policy': policy,
      'spillway-key': 'k',
    };
    const calls = callers.map(({ signal }) =>
      fetch(`${api.serverUrl}/api/v1/check`, { headers, signal }),
    );
    expect((await Promise.race(calls)).headers.get('spillway-reason')).toBe('queue-full');
    for (const caller of callers) caller.abort();
    await Promise.allSettled(calls);
    await api.post(`/policies/${policy}/keys/refill`, { key: 'k' });
    await until('the token', async () => (await check()).allowed);
    await totals().toMatchObject({ admitted: 2 });
  });

  it('reads every header as UTF-8, and measures it as text', async () => {
    const [key, plan, cost] = ['鍵'.repeat(3000), 'größer', '検索'.repeat(20)];
    const plans = { [plan]: { capacity: 50 } };
    const { policy, check } = await policyOf(hourly(25, { plans, costs: { [cost]: 20 } }));
    const bytesOf = (text: string) => Buffer.from(text).toString('latin1');
    const headers = {
      'spillway-policy': policy,
      'spillway-key': bytesOf(key),
      'spillway-plan': bytesOf(plan),
      'spillway-cost': bytesOf(cost),
    };
    expect((await api.request('GET', '/check', { headers })).body).toMatchObject({ remaining: 30 });
    expect(await check({ key, plan, cost })).toMatchObject({ remaining: 10 });
  });

  it('takes a call from headers, and rejects it with 403', async () => {
    const { policy, check } = await policyOf(hourly(3));
    const key = 'käse&cost=0';
    const headers = {
      'spillway-policy': policy,
      'spillway-key': Buffer.from(key).toString('latin1'),
      'spillway-cost': '2',
    };
    expect(await api.request('GET', '/check', { headers })).toMatchObject({
      status: 200,
      body: { key, remaining: 1 },
    });
    const rejected = await api.request('GET', '/check', { headers });
    expect([rejected.status, rejected.headers.get('spillway-reason')]).toEqual([403, 'exhausted']);
    expect(await check({ key })).toMatchObject({ allowed: true, remaining: 0 });
  });
}
