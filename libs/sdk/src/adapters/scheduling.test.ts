import { until } from '@spillway/testbed';
import { describe, expect, it, onTestFinished } from 'vitest';
import { createLimiter } from '../index';
import { rateLimit } from './fetch';
import { SERVERS, headerOf } from './testing/servers';

const api = {
  capacity: 100,
  refill: 100,
  maxConcurrent: 1,
  whenEmpty: 'wait',
  maxWait: '1m',
} as const;

describe.each(Object.entries(SERVERS))('%s', (_, serve) => {
  /** The handler of "slow" ends when told to. */
  async function start(options: object, route?: object) {
    const limiter = createLimiter({ url: '', policies: { api, other: api } });
    onTestFinished(() => limiter.close());
    const handled: string[] = [];
    let finish!: (body: string) => void;
    const slow = new Promise<string>((resolve) => (finish = resolve));
    const handle = (name: string) => (handled.push(name), name === 'slow' ? slow : 'ok');
    const url = await serve({
      limiter,
      global: { policy: 'api', key: () => 'k', ...options },
      route: route && { policy: 'api', key: () => 'k', ...route },
      handle,
    });
    const get = (name: string, init?: RequestInit) => fetch(`${url}/${name}`, init);
    const stats = () => limiter.stats().policies[0]!;
    const soon = (probe: () => unknown) => until(String(probe), probe, { intervalMs: 2 });
    return { get, handled, finish, stats, soon, limiter };
  }

  it('queues by the priority and tenant that it reads from a request', async () => {
    const { get, handled, finish, stats, soon } = await start({
      priority: async (request: unknown) => headerOf(request, 'x-priority'),
      tenant: (request: unknown) => headerOf(request, 'x-tenant'),
      maxWait: (request: unknown) => (headerOf(request, 'x-hurry') ? 0 : undefined),
    });
    const replies = [get('slow')];
    await soon(() => handled.length);
    for (const [name, headers] of [
      ['a1', { 'x-tenant': 'a'.repeat(1000) }],
      ['a2', { 'x-tenant': 'a'.repeat(1000) }],
      ['b', { 'x-tenant': 'b' }],
      ['high', { 'x-priority': 'high' }],
    ] as const) {
      replies.push(get(name, { headers }));
      await soon(() => stats().waiting === replies.length - 1);
    }
    expect((await get('hurried', { headers: { 'x-hurry': 'yes' } })).status).toBe(429);
    finish('ok');
    await Promise.all(replies);
    expect(handled).toEqual(['slow', 'high', 'a1', 'b', 'a2']);
  });

  it("waits for a route's own cost with the app's priority", async () => {
    const { get, stats, soon, limiter } = await start({ priority: 'high' }, { cost: 5 });
    limiter.updatePolicy('api', { capacity: 5, refill: 5, per: '1h', maxWait: '1h' });
    limiter.takeNow('api', 'k', { cost: 2 })!.release();
    get('a').catch(() => {});
    await soon(() => stats().waiting === 1);
    expect(stats().byPriority.high.waiting).toBe(1);
  });

  it('frees the slot of a client that leaves the queue of a later limit', async () => {
    const { get, stats, soon, limiter } = await start(
      { holdUntil: 'handler' },
      { policy: 'other' },
    );
    limiter.takeNow('other', 'k');
    const client = new AbortController();
    get('a', { signal: client.signal }).catch(() => {});
    await soon(() => limiter.stats().policies[1]!.waiting === 1);
    client.abort();
    await soon(() => stats().unreleased === 0);
  });

  it.each([
    [{ holdUntil: 'handler' }, undefined],
    [{ holdUntil: 'handler' }, { cost: 2 }],
    [{}, { holdUntil: 'handler' }],
  ])(
    "holds a slot for the handler of a client that left, by the app's %j and the route's %j",
    async (app, route) => {
      const { get, handled, finish, stats, soon } = await start({ ...app, maxWait: 50 }, route);
      const client = new AbortController();
      const reply = get('slow', { signal: client.signal });
      await soon(() => handled.length);
      client.abort();
      await expect(reply).rejects.toThrow();
      expect((await get('next')).status).toBe(429);
      finish('ok');
      await soon(() => stats().unreleased === 0);
      expect((await get('next')).status).toBe(200);
      await soon(() => stats().unreleased === 0);
    },
  );
});

it.each([{ priority: 'urgent' }, { maxWait: 'soon' }, { holdUntil: 'done' }])(
  'refuses %j at start-up',
  (option: object) => {
    const limiter = createLimiter({ url: '', policies: { api } });
    const options = { policy: 'api', key: () => 'k', ...option } as const;
    expect(() => rateLimit(limiter, options)).toThrow(
      new RegExp(`${Object.keys(option)[0]}:? must be`),
    );
  },
);
