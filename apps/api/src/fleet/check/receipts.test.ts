import { canRun, startRedis, until, withinOneMonth, type RedisServer } from '@spillway/testbed';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { Problem } from '../../platform';
import { emptyDatabase, TestApi } from '../../testing';
import { Ledger } from '../ledger/ledger';
import { AdjustmentOutbox } from './adjustment-outbox';
import { HostedInstances, MAX_SERVICES } from './hosted-instances';
import { ReceiptSigner } from './receipt-signer';
import { Settlements } from './settlements';
import { freshName, hourly } from '../testing/wire-client';

describe.runIf(canRun('Receipts', 'postgres', 'redis'))('/check on two replicas', () => {
  const [api, other] = [new TestApi(), new TestApi()];
  let redis: RedisServer;
  beforeAll(async () => {
    redis = await startRedis();
    await api.start({ ...(await emptyDatabase('postgres')), REDIS_URL: redis.url });
    await other.start(api.environment);
  });
  afterAll(async () => {
    await Promise.all([api.stop(), other.stop()]);
    await redis.stop();
  });

  async function policyOf(fields: object) {
    const policy = freshName();
    await api.put(`/policies/${policy}`, fields);
    await until(
      'the other replica',
      async () => (await other.request('GET', `/policies/${policy}`)).status === 200,
    );
    return policy;
  }
  const eventually = <Value>(read: () => Promise<Value>) => expect.poll(read, { timeout: 30_000 });
  const balance = (policy: string, key = 'k') =>
    eventually(async () => (await api.get(`/policies/${policy}/balance?key=${key}`)).remaining);
  const totals = (policy: string) =>
    eventually(async () => (await api.get(`/policies/${policy}/usage?window=15m`)).totals);
  const onBoth = (path: string, body: object) =>
    Promise.all([api, other, api, other].map((each) => each.post(path, body)));
  const faultOf = async (path: string, body: object, client: Pick<TestApi, 'request'> = api) => {
    const reply = await client.request('POST', path, { body });
    return `${reply.status} ${reply.body?.detail}`;
  };

  it('charges several limits all or nothing', async () => {
    const [calls, tokens] = [await policyOf(hourly(5)), await policyOf(hourly(100))];
    const limits = [
      { policy: calls, key: 'k' },
      { policy: tokens, key: 'k', cost: 70 },
    ];
    expect(await api.post('/check', { limits })).toMatchObject({ allowed: true, held: false });
    const refused = await other.request('POST', '/check', { body: { limits } });
    expect(refused).toMatchObject({ status: 429, body: { policy: tokens, remaining: 30 } });
    expect(refused.body.receipt).toBeUndefined();
    await balance(calls).toBe(4);
    expect(await faultOf('/check', { limits, cost: 2 })).toBe(
      '400 cost: goes in each of the limits',
    );
  });

  it(
    'settles on any replica, once however often it is sent, and again for another cost',
    withinOneMonth(async () => {
      const parent = await policyOf({ capacity: 5000, resets: 'month' });
      const policy = await policyOf(hourly(1000, { parent: { policy: parent, key: 'k' } }));
      const { receipt } = await api.post('/check', { policy, key: 'k', cost: 300 });
      await onBoth('/check/settle', { receipt, cost: 99.5 });
      await balance(policy).toBe(900);
      await onBoth('/check/settle', { receipt, cost: 700 });
      await balance(policy).toBe(300);
      await balance(parent).toBe(4300);
      await totals(policy).toMatchObject({ admitted: 1, admittedTokens: 700 });
    }),
  );

  it('refunds nothing of a call that shadow mode did not charge', async () => {
    const policy = await policyOf({ capacity: 1000, refill: 0, mode: 'shadow' });
    const charged = await api.post('/check', { policy, key: 'k', cost: 900 });
    const { receipt } = await other.post('/check', { policy, key: 'k', cost: 800 });
    await other.post('/check/cancel', { receipt });
    await api.post('/check/settle', { receipt: charged.receipt, cost: 850 });
    await balance(policy).toBe(150);
  });

  it('takes null for a field that is not set', async () => {
    const policy = await policyOf(hourly(10));
    const unset = {
      cost: null,
      plan: null,
      parentKeys: null,
      limits: null,
      tenant: null,
      hold: null,
    };
    const { receipt } = await api.post('/check', { policy, key: 'k', ...unset });
    await api.post('/check/settle', { receipt, cost: 3, policy: null });
    await balance(policy).toBe(7);
    expect(await faultOf('/check', { policy, key: null })).toMatch(/^400 key: is required/);
  });

  it('cancels what was settled, once, and settles nothing afterwards', async () => {
    const policy = await policyOf(hourly(100));
    await api.post('/check', { policy, key: 'k', cost: 50 });
    const { receipt } = await api.post('/check', { policy, key: 'k', cost: 10 });
    await other.post('/check/settle', { receipt, cost: 30 });
    await onBoth('/check/cancel', { receipt });
    await api.post('/check/settle', { receipt, cost: 40 });
    await totals(policy).toMatchObject({ admittedTokens: 50 });
    await balance(policy).toBe(50);
  });

  it.each([
    ['before the ledger heard of it', false],
    ['after the ledger took it', true],
  ])('applies a settlement once if its server fails %s', async (_, reachesLedger) => {
    const policies = [await policyOf(hourly(1000)), await policyOf({ capacity: 1000, refill: 0 })];
    const admissions = await Promise.all(
      policies.map((policy) => other.post('/check', { policy, key: 'k', cost: 100 })),
    );
    const ledger = api.provider(Ledger);
    const answer = ledger.answer.bind(ledger);
    const failing = vi.spyOn(ledger, 'answer').mockImplementation(async (holder, batch) => {
      if (reachesLedger) await answer(holder, batch);
      return batch.asks.map(() => ({ failed: true }));
    });
    onTestFinished(() => failing.mockRestore());
    await Promise.all(
      admissions.map(({ receipt }) => api.post('/check/settle', { receipt, cost: 400 })),
    );
    const abandon = `UPDATE check_adjustments SET stored_at = now() - interval '1m' RETURNING seq`;
    expect(await api.database.query(abandon)).not.toEqual([]);
    await other.provider(AdjustmentOutbox).deliver();
    await eventually(() => api.database.query(abandon)).toEqual([]);
    for (const policy of policies) await balance(policy).toBe(600);
  });

  it('refunds in full what was spent from a lease and is not yet reported', async () => {
    const policy = await policyOf({ capacity: 1_000_000, refill: 0 });
    const instance = api.provider(HostedInstances).of('leased');
    const take = async () => {
      const taken = instance.engine.take(instance.policyNamed(policy), 'k', { cost: 10 });
      return 'decision' in taken ? taken.decision : taken;
    };
    const decisions = await Promise.all([take(), take()]);
    while (decisions.length < 40) decisions.push(await take());
    const receipts = decisions.map((decision) => api.provider(ReceiptSigner).issue(decision));
    const followUps = receipts.map((receipt) => ({ action: 'cancel', receipt }));
    await other.post('/check/batch', { followUps });
    await balance(policy).toBe(1_000_000);
  });

  it('shows each service under its own name, up to a bound', async () => {
    const policy = await policyOf(hourly(1000));
    const { token } = await api.post('/tokens', { name: 'search-api', role: 'sdk' });
    const calls = [{ policy, key: 'k' }];
    await other.request('POST', '/check', {
      body: calls[0],
      headers: { authorization: `Bearer ${token}` },
    });
    for (let at = 0; at < MAX_SERVICES + 5; at++)
      await other.post('/check/batch', { service: `edge-${at}`, calls });
    const services = async () =>
      (await api.get(`/policies/${policy}/usage/sources?window=15m`)).services;
    await totals(policy).toMatchObject({ admitted: MAX_SERVICES + 6 });
    expect((await services()).map(({ service }: any) => service)).toEqual(
      expect.arrayContaining(['search-api', 'edge-0', 'other']),
    );
    expect(other.provider(HostedInstances).all()).toHaveLength(MAX_SERVICES + 1);
  });

  it('settles only the limit that is named, and only one of the call', async () => {
    const [calls, tokens, third] = [
      await policyOf(hourly(5)),
      await policyOf(hourly(1000)),
      await policyOf(hourly(9)),
    ];
    const { receipt } = await api.post('/check', {
      limits: [calls, tokens].map((policy) => ({ policy, key: 'k' })),
    });
    expect(await faultOf('/check/settle', { receipt, cost: 900 })).toMatch(
      /^400 policy: .*name one/,
    );
    expect(await faultOf('/check/settle', { receipt, cost: 0, policy: third })).toMatch(
      /^400 policy: .*no request/,
    );
    expect(await faultOf('/check/cancel', { receipt }, await api.as('sdk', [calls]))).toMatch(
      /^403/,
    );
    await other.post('/check/settle', { receipt, cost: 900, policy: tokens });
    await balance(tokens).toBe(100);
    await balance(calls).toBe(4);
  });

  it('refuses a receipt that was altered or is too old, and keeps a secret key out of it', async () => {
    const policy = await policyOf(hourly(100, { secretKeys: true }));
    const { receipt } = await api.post('/check', { policy, key: 'hunter2', cost: 10 });
    const [text, signature] = receipt.split('.');
    const content = Buffer.from(text, 'base64url').toString();
    expect(content).not.toContain('hunter2');
    const dearer = Buffer.from(content.replace('[[10,', '[[99,')).toString('base64url');
    for (const altered of [`${dearer}.${signature}`, text, `${receipt}x`, '', '.', 'é.é']) {
      expect(await faultOf('/check/cancel', { receipt: altered })).toMatch(
        /^400 receipt: is not one/,
      );
    }
    const hoursAgo = async (hours: number) => {
      const clock = vi.spyOn(Date, 'now').mockReturnValueOnce(Date.now() - hours * 3_600_000);
      onTestFinished(() => clock.mockRestore());
      return api.provider(ReceiptSigner).issue({ toRecord: () => JSON.parse(content)[3] } as never);
    };
    expect(await faultOf('/check/release', { receipt: await hoursAgo(47) })).toMatch(/^204/);
    expect(await faultOf('/check/release', { receipt: await hoursAgo(49) })).toBe(
      '400 receipt: has expired',
    );
  });

  it("frees a cancelled call's slot though its refund cannot be stored", async () => {
    const call = { policy: await policyOf(hourly(5, { maxConcurrent: 1 })), key: 'k' };
    const { receipt } = await api.post('/check', { ...call, hold: '1h' });
    const swap = vi
      .spyOn(Settlements.prototype, 'swap')
      .mockRejectedValue(new Problem(503, 'Away'));
    onTestFinished(() => swap.mockRestore());
    expect(await faultOf('/check/cancel', { receipt }, other)).toBe('503 Away');
    await eventually(async () => (await api.request('POST', '/check', { body: call })).status).toBe(
      200,
    );
  });

  it('holds a slot until it is released on any replica, or its time is up', async () => {
    const policy = await policyOf(hourly(1000, { maxConcurrent: 1 }));
    const check = async (server: TestApi, more = {}) =>
      (await server.request('POST', '/check', { body: { policy, key: 'k', ...more } })).body;
    const { receipt, held } = await check(api);
    expect([held, (await check(other)).reason]).toEqual([true, 'concurrency']);
    await other.post('/check/release', { receipt });
    expect(await check(other, { hold: '1s' })).toMatchObject({ allowed: true });
    await api.post('/check/release', { receipt });
    expect((await check(api)).reason).toBe('concurrency');
    await until('the slot to end', async () => (await check(api)).allowed, { intervalMs: 200 });
  });

  describe('with an Idempotency-Key', () => {
    const send = (server: Pick<TestApi, 'request'>, key: string, body: object) =>
      server.request('POST', '/check', { body, headers: { 'idempotency-key': key } });

    it('gives every retry the first reply, and charges once', async () => {
      const body = { policy: await policyOf(hourly(10)), key: 'k', cost: 3 };
      const replies = await Promise.all(
        [api, other, api, other].map((server) => send(server, body.policy, body)),
      );
      for (const reply of replies) {
        expect([reply.status, reply.body]).toEqual([200, replies[0]!.body]);
        expect(reply.headers.get('ratelimit')).toMatch(/;r=7;/);
      }
      expect((await send(api, body.policy, { ...body, cost: 4 })).status).toBe(422);
      expect((await send(await api.as('sdk'), body.policy, body)).body.remaining).toBe(4);
      await totals(body.policy).toMatchObject({ admitted: 2 });
    });

    it('keeps no plain key once keys are secret', async () => {
      const body = { policy: await policyOf(hourly(10)), key: freshName('sk') };
      await send(api, body.policy, body);
      const holding = () =>
        api.database.query('SELECT 1 FROM check_replies WHERE strpos(reply, $1) > 0', [body.key]);
      expect(await holding()).toHaveLength(1);
      await api.patch(`/policies/${body.policy}`, { secretKeys: true });
      await eventually(holding).toEqual([]);
    });

    it('decides a refused call anew', async () => {
      const body = { policy: await policyOf(hourly(0)), key: 'k' };
      expect((await send(api, body.policy, body)).status).toBe(429);
      await api.patch(`/policies/${body.policy}`, { capacity: 1 });
      expect((await send(api, body.policy, body)).status).toBe(200);
    });

    it('takes over from a replica that died while it decided', async () => {
      const body = { policy: await policyOf(hourly(5)), key: 'k' };
      await send(api, body.policy, body);
      await api.database.query(
        `UPDATE check_replies SET reply = NULL, expires_at = now() + '200 ms'`,
      );
      expect((await send(other, body.policy, body)).body).toMatchObject({ allowed: true });
    });
  });

  it('answers alike with and without the frameworks', async () => {
    const policy = await policyOf(hourly(0));
    for (const [token, body] of [
      [api.token, JSON.stringify({ policy, key: 'k' })],
      [api.token, '{"key": 7}'],
      [api.token, '{'],
      [api.token, JSON.stringify({ policy: 'absent', key: 'k' })],
      [(await api.as('viewer')).token, '{'],
      ['unknown', '{'],
    ]) {
      // A query is one of the forms that go through Fastify.
      const [direct, framed] = await Promise.all(
        ['', '?'].map(async (query) => {
          const reply = await fetch(`${api.serverUrl}/api/v1/check${query && '?a'}`, {
            method: 'POST',
            headers: { authorization: `Bearer ${token}` },
            body,
          });
          const headers = [...reply.headers].filter(
            ([name]) => !['date', 'connection', 'keep-alive'].includes(name),
          );
          return [reply.status, headers, await reply.text()];
        }),
      );
      expect(direct).toEqual(framed);
    }
    const metrics = await fetch(`${api.serverUrl}/metrics`, {
      headers: { authorization: `Bearer ${api.token}` },
    });
    expect(await metrics.text()).toContain('{route="POST /api/v1/check",status="401"} 2');
  });
});
