import { until } from '@spillway/testbed';
import { connect } from 'node:net';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { createLimiter, type PolicyDeclaration } from '../index';
import { headerOf, NODE_SERVERS, SERVERS, type App } from './testing/servers';

const HOURLY = { refill: 1, per: '1h' };
const byCustomer = { policy: 'api', key: { header: 'X-Customer' } };

async function start(
  serve: (app: App) => Promise<string>,
  policies: Record<string, PolicyDeclaration>,
  app: Partial<App> = {},
) {
  const clock = { ms: 0 };
  const limiter = createLimiter({ url: '', policies, now: () => clock.ms });
  onTestFinished(() => limiter.close());
  const handle = vi.fn(app.handle ?? (() => 'ok'));
  const url = await serve({ limiter, global: byCustomer, ...app, handle });
  const get = async (headers: Record<string, string> = {}, path = 'a', signal?: AbortSignal) => {
    const response = await fetch(`${url}/${path}`, {
      headers: { 'x-customer': 'acme', ...headers },
      signal,
    });
    const body = await response.text();
    return { status: response.status, body, headers: Object.fromEntries(response.headers) };
  };
  const statuses = async (...requests: Record<string, string>[]) => {
    const seen = [];
    for (const headers of requests) seen.push((await get(headers)).status);
    return seen;
  };
  const stats = () => limiter.stats().policies.find(({ policy }) => policy === 'api')!;
  return { limiter, clock, url, get, statuses, stats, handle };
}

describe.each(Object.entries(SERVERS))('%s', (_, serve) => {
  it('states the limit, and rejects with a problem document', async () => {
    const { get, handle } = await start(
      serve,
      { api: { capacity: 40, refill: 20 } },
      { global: { ...byCustomer, cost: 35 } },
    );
    const admitted = await get();
    expect(admitted).toMatchObject({
      status: 200,
      body: 'ok',
      headers: { ratelimit: '"api";r=5;t=2', 'ratelimit-policy': '"api";q=40;w=2' },
    });
    expect(Object.keys(admitted.headers).join()).not.toMatch(/x-ratelimit|retry-after/);

    const rejected = await get();
    expect(rejected.headers).toMatchObject({ ratelimit: '"api";r=5;t=2', 'retry-after': '2' });
    expect(rejected.headers['content-type']).toMatch(/^application\/problem\+json/);
    expect([rejected.status, JSON.parse(rejected.body)]).toEqual([
      429,
      {
        type: 'https://iana.org/assignments/http-problem-types#quota-exceeded',
        title: 'Too Many Requests',
        status: 429,
        detail: 'The limit "api" is used up. Try again in 2 s.',
        'violated-policies': ['api'],
        reason: 'exhausted',
        retryAfterMs: 1500,
      },
    ]);
    expect(handle).toHaveBeenCalledTimes(1);
    expect((await get({ 'x-customer': 'other' })).status).toBe(200);
  });

  it.each([
    [{ refill: 4 }, 0, '1', '"api";r=0;t=1', '"api";q=1;w=1'],
    [{ refill: 1, per: '10s' }, 7600, '3', '"api";r=0;t=3', '"api";q=1;w=10'],
    [{ refill: 0 }, 0, undefined, '"api";r=0', '"api";q=1'],
  ])('rounds Retry-After up, or leaves it out: %o', async (rate, atMs, ...expected) => {
    const { get, clock } = await start(serve, { api: { capacity: 1, ...rate } });
    await get();
    clock.ms = atMs;
    const { headers } = await get();
    expect([headers['retry-after'], headers.ratelimit, headers['ratelimit-policy']]).toEqual(
      expected,
    );
  });

  it('tells a client that took the last token when the next is due', async () => {
    const global = { ...byCustomer, cost: 5 };
    const { get } = await start(serve, { api: { capacity: 5, ...HOURLY } }, { global });
    expect(await get()).toMatchObject({ status: 200, headers: { ratelimit: '"api";r=0;t=3600' } });
  });

  it("states each limit only in its own guard's style", async () => {
    const policies = { api: { capacity: 1, ...HOURLY }, search: { capacity: 3, refill: 1 } };
    const { get } = await start(serve, policies, {
      global: { ...byCustomer, headers: 'none' },
      route: { ...byCustomer, policy: 'search', headers: 'both' },
    });
    expect((await get()).headers).toMatchObject({
      ratelimit: '"search";r=2;t=1',
      'x-ratelimit-limit': '3',
    });
    const { headers } = await get();
    expect([headers['retry-after'], headers.ratelimit]).toEqual(['3600', undefined]);
  });

  it.each([
    ['X-Customer', 'müller', 'utf8'],
    ['X-Customer', 'müller', 'latin1'],
    ['X-Customer', '東京 🍵', 'utf8'],
    // The second byte of "à" is a space in Latin-1, so the word would pass for a scheme.
    ['Authorization', 'voilà-7', 'utf8'],
  ] as const)('reads %s: %s, sent as %s, as that key', async (header, key, encoding) => {
    const { get, limiter } = await start(
      serve,
      { api: { capacity: 1, ...HOURLY } },
      { global: { policy: 'api', key: { header } } },
    );
    limiter.takeNow('api', key);
    const headers = { [header.toLowerCase()]: Buffer.from(key, encoding).toString('latin1') };
    expect((await get(headers)).status).toBe(429);
  });

  it('sends X-RateLimit-* when asked to', async () => {
    const { get } = await start(
      serve,
      { api: { capacity: 5, ...HOURLY } },
      { global: { ...byCustomer, headers: 'legacy' } },
    );
    const { headers } = await get();
    expect(headers).toMatchObject({ 'x-ratelimit-limit': '5', 'x-ratelimit-remaining': '4' });
    expect(Number(headers['x-ratelimit-reset'])).toBeCloseTo(Date.now() / 1000 + 3600, -2);
    expect(headers.ratelimit).toBeUndefined();
  });

  it('tells clients nothing of a limit in shadow mode', async () => {
    const { get } = await start(serve, { api: { capacity: 1, ...HOURLY, mode: 'shadow' } });
    await get();
    const { status, headers } = await get();
    expect([status, headers.ratelimit]).toEqual([200, undefined]);
  });

  it('reads key, cost, plan and skip from the request, async or not', async () => {
    const global = {
      policy: 'api',
      key: async (request: unknown) => headerOf(request, 'x-customer'),
      cost: (request: unknown) => headerOf(request, 'x-cost'),
      plan: async (request: unknown) => headerOf(request, 'x-plan'),
      skip: async (request: unknown) => headerOf(request, 'x-internal') === 'yes',
    };
    const api = { capacity: 1, ...HOURLY, costs: { report: 10 }, plans: { pro: { capacity: 11 } } };
    const { statuses } = await start(serve, { api }, { global });
    const report = { 'x-plan': 'pro', 'x-cost': 'report' };
    expect(
      await statuses(
        report,
        report,
        { 'x-plan': 'pro' },
        { 'x-plan': 'pro' },
        { 'x-internal': 'yes' },
      ),
    ).toEqual([200, 429, 200, 429, 200]);
  });

  it('never shares a bucket between requests that have no key', async () => {
    const route = { policy: 'api', key: () => undefined };
    const { get, handle } = await start(serve, { api: { capacity: 5, ...HOURLY } }, { route });
    const noHeader = await get({ 'x-customer': '' });
    expect([noHeader.status, JSON.parse(noHeader.body).detail]).toEqual([
      400,
      'The X-Customer header is required.',
    ]);
    expect((await get()).status).toBe(500);
    expect(handle).not.toHaveBeenCalled();
  });

  it('hashes a credential, however its scheme is spelt', async () => {
    const { limiter, statuses, handle } = await start(
      serve,
      { api: { capacity: 1, ...HOURLY } },
      { global: { policy: 'api', key: { header: 'Authorization' } } },
    );
    expect(await statuses({ authorization: 'Bearer s3' }, { authorization: 'bearer  s3' })).toEqual(
      [200, 429],
    );
    expect(handle.mock.calls[0]![1]!.key).toBe(limiter.keyOf('api', 's3'));
    expect(limiter.keyOf('api', 's3')).toMatch(/^sha256:/);
  });

  it('charges once for one policy and key on both the app and the route', async () => {
    const { statuses, stats } = await start(
      serve,
      { api: { capacity: 2, ...HOURLY } },
      { route: byCustomer },
    );
    expect(await statuses({}, {}, {})).toEqual([200, 200, 429]);
    expect(stats().admitted).toBe(2);
  });

  it("charges the route's own cost in place of the app's", async () => {
    const route = { ...byCustomer, cost: 10 };
    const { get, stats } = await start(serve, { api: { capacity: 15, ...HOURLY } }, { route });
    expect((await get()).headers.ratelimit).toMatch(/^"api";r=5;t=\d+$/);
    expect(await get()).toMatchObject({ status: 429, headers: { ratelimit: '"api";r=5;t=18000' } });
    expect(stats()).toMatchObject({ admitted: 1, admittedTokens: 10, rejected: { exhausted: 1 } });
  });

  it.each([
    [{ cost: 10 }, '"api";r=5;t=36000', '5'],
    [{ cost: 10, headers: 'standard' }, '"api";r=5;t=36000', undefined],
    [{ headers: 'legacy' }, undefined, '14'],
  ])("states only the charge that stands, after a route's %j", async (options, ...expected) => {
    const app = {
      global: { ...byCustomer, headers: 'both' },
      route: { ...byCustomer, ...options },
    };
    const { get } = await start(serve, { api: { capacity: 15, ...HOURLY } }, app);
    const { headers } = await get();
    expect([headers.ratelimit, headers['x-ratelimit-remaining']]).toEqual(expected);
  });

  it('lists every policy that was charged, the tightest first', async () => {
    const policies = { api: { capacity: 9, refill: 9 }, search: { capacity: 3, refill: 1 } };
    const { get } = await start(serve, policies, { route: { ...byCustomer, policy: 'search' } });
    expect((await get()).headers).toMatchObject({
      ratelimit: '"search";r=2;t=1, "api";r=8;t=1',
      'ratelimit-policy': '"search";q=3;w=3, "api";q=9;w=1',
    });
  });

  it('charges several limits all or nothing', async () => {
    const policies = { api: { capacity: 5, ...HOURLY }, org: { capacity: 1, ...HOURLY } };
    const global = { limits: [byCustomer, { policy: 'org', key: () => 'everyone' }] };
    const { get, limiter } = await start(serve, policies, { global });
    await get();
    expect(JSON.parse((await get()).body)['violated-policies']).toEqual(['org']);
    expect(limiter.takeNow('api', 'acme')!.remaining).toBe(3);
  });

  it("keeps the app's other limits when the route restates one of them", async () => {
    const policies = { api: { capacity: 20, ...HOURLY }, org: { capacity: 20, ...HOURLY } };
    const global = { limits: [byCustomer, { policy: 'org', key: () => 'everyone', cost: 2 }] };
    const { get, limiter } = await start(serve, policies, {
      global,
      route: { ...byCustomer, cost: 10 },
    });
    await get();
    const left = (policy: string, key: string) =>
      limiter.takeNow(policy, key, { cost: 0 })!.remaining;
    expect([left('api', 'acme'), left('org', 'everyone')]).toEqual([10, 18]);
  });

  it('lets the handler settle the real cost', async () => {
    const handle: App['handle'] = (_, decision) => (decision!.settle(4), 'ok');
    const { get, limiter } = await start(serve, { api: { capacity: 9, ...HOURLY } }, { handle });
    await get();
    expect(limiter.takeNow('api', 'acme')!.remaining).toBe(4);
  });

  it('holds a request that waits, and cancels the wait of a client that leaves', async () => {
    const api = { capacity: 1, ...HOURLY, whenEmpty: 'wait', maxWait: '3h' } as const;
    const { get, stats, limiter, handle } = await start(serve, { api });
    await get();
    const leaver = new AbortController();
    const left = get({}, 'left', leaver.signal).catch(() => 'left');
    await until('one waiter', () => stats().waiting === 1);
    const stayed = get({}, 'stayed');
    await until('two waiters', () => stats().waiting === 2);
    leaver.abort();
    await until('the cancellation', () => stats().waiting === 1);
    limiter.updatePolicy('api', { capacity: 2 });
    expect([await left, (await stayed).status]).toEqual(['left', 200]);
    expect(handle.mock.calls.map(([name]) => name)).toEqual(['a', 'stayed']);
  });

  describe('with maxConcurrent', () => {
    const handle = (name: string) => {
      if (name === 'fail') throw new Error('The handler failed, as this test asks');
      return name === 'hang' ? new Promise<string>(() => {}) : 'ok';
    };
    const limitedTo = (maxConcurrent: number) => ({
      api: { capacity: 99, ...HOURLY, maxConcurrent },
    });

    it('frees the slot after an answer, a failure or a disconnect', async () => {
      const { get, stats } = await start(serve, limitedTo(1), { handle });
      const freed = () => until('the slot', () => stats().unreleased === 0);
      expect((await get()).status).toBe(200);
      await freed();
      expect((await get({}, 'fail')).status).toBe(500);
      await freed();

      const leaver = new AbortController();
      get({}, 'hang', leaver.signal).catch(() => {});
      await until('the slot to be held', () => stats().unreleased === 1);
      expect(JSON.parse((await get()).body).reason).toBe('concurrency');
      leaver.abort();
      await freed();
    });

    it('frees the slot of a HEAD request', async () => {
      const { url, stats } = await start(serve, limitedTo(1), {
        handle: () => 'x'.repeat(200_000),
      });
      const { status } = await fetch(`${url}/a`, {
        method: 'HEAD',
        headers: { 'x-customer': 'acme' },
      });
      expect(status).toBe(200);
      await until('the slot', () => stats().unreleased === 0);
    });

    if (!Object.values(NODE_SERVERS).includes(serve)) return;

    it('frees the slots of pipelined requests', async () => {
      const { url, stats } = await start(serve, limitedTo(20), { handle });
      const socket = connect(Number(new URL(url).port), '127.0.0.1');
      socket.write('GET /hang HTTP/1.1\r\nHost: shop\r\nX-Customer: acme\r\n\r\n'.repeat(15));
      await until('the slots to be held', () => stats().unreleased === 15);
      socket.destroy();
      await until('the slots', () => stats().unreleased === 0);
    });
  });

  it('refuses a mistake in its options at start-up', async () => {
    const startWith = (global: object) =>
      start(serve, { api: { capacity: 1, ...HOURLY } }, { global });
    await expect(startWith({ ...byCustomer, policy: 'apj' })).rejects.toThrow('apj');
    await expect(startWith({ policy: 'api', key: 'x-customer' })).rejects.toThrow('key: must be');
    await expect(startWith({ ...byCustomer, headers: true })).rejects.toThrow('headers: must be');
    await expect(startWith({ ...byCustomer, keyGenerator() {} })).rejects.toThrow(
      'keyGenerator: is not',
    );
    await expect(startWith({ limits: [byCustomer], cost: 2 })).rejects.toThrow('cost: is not');
    await expect(startWith({ policy: 'api', key: { header: 'X Y' } })).rejects.toThrow(
      'key: must be',
    );
  });
});

describe.each(Object.entries(NODE_SERVERS))('%s, keyed by address', (_, serve) => {
  const statusesFrom = async (trustProxy: boolean, ...addresses: string[]) => {
    const app = { global: { policy: 'api' }, trustProxy };
    const { statuses } = await start(serve, { api: { capacity: 1, ...HOURLY } }, app);
    return statuses(...addresses.map((address) => ({ 'x-forwarded-for': address })));
  };

  it.each([
    [
      ['::ffff:192.0.2.1', '::ffff:192.0.2.2', '192.0.2.1'],
      [200, 200, 429],
    ],
    [
      ['2001:db8::1', '2001:db8::2', '2001:db8:0:100::1'],
      [200, 429, 200],
    ],
    [
      ['192.0.2.7:5001', '192.0.2.7:5002'],
      [200, 429],
    ],
  ])('behind a trusted proxy: %j', async (addresses, expected) => {
    expect(await statusesFrom(true, ...addresses)).toEqual(expected);
  });

  it('ignores forwarded headers when no proxy is trusted', async () => {
    expect(await statusesFrom(false, '192.0.2.1', '192.0.2.2')).toEqual([200, 429]);
  });
});
