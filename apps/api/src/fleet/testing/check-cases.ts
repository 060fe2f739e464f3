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
      receipt: expect.any(String),
      held: false,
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

  it('names a bad field, and a policy that is not there or is no more', async () => {
    const { policy, reply } = await policyOf(hourly(10));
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
    await api.delete(`/policies/${policy}`);
    expect((await reply()).status).toBe(404);
    await api.put(`/policies/${policy}`, hourly(0));
    expect((await reply()).body).toMatchObject({ reason: 'blocked' });
  });

  it.each(['shadow', 'off'])('sends no rate-limit headers in %s mode', async (mode) => {
    const { reply } = await policyOf(hourly(1, { mode }));
    expect((await reply()).headers.has('ratelimit')).toBe(false);
  });

  it("takes a secret key's hash from an operator, and not from a service", async () => {
    const { policy, check } = await policyOf(hourly(1, { secretKeys: true }));
    await check();
    const body = { policy, key: hashSecretKey('k'), storedKeys: true };
    expect(await check(body)).toMatchObject({ reason: 'exhausted', key: body.key });
    const service = await api.as('sdk');
    expect((await service.request('POST', '/check', { body })).status).toBe(403);
  });

  it('refills a bucket at once', async () => {
    const { policy, check } = await policyOf(hourly(1));
    await check();
    expect(await check()).toMatchObject({ reason: 'exhausted' });
    await api.post(`/policies/${policy}/keys/refill`, { key: 'k' });
    expect(await check()).toMatchObject({ allowed: true });
  });

  it('refuses a call that waits when the server stops, and reports it', async () => {
    const { check, totals } = await policyOf(
      hourly(1, { whenEmpty: 'wait', maxWait: '5h', maxQueue: 1 }),
    );
    await check();
    const calls = [check(), check()];
    await Promise.race(calls);
    await api.restart();
    expect(await reasonsOf(calls)).toEqual(['deadline', 'queue-full']);
    await totals().toMatchObject({ admitted: 1, rejected: 2 });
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
