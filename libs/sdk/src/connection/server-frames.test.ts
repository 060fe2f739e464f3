import { until } from '@spillway/testbed';
import { describe, expect, it } from 'vitest';
import { MockServer } from '../testing/mock-server';

const api = { capacity: 5, refill: 1, per: '1h', scope: 'instance' } as const;
const soon = (probe: () => unknown) => until(String(probe), probe, { intervalMs: 5 });

async function connected() {
  const server = await MockServer.start();
  const limiter = server.limiter({ api, other: api });
  await limiter.ready();
  const change = async (...edits: object[]) => {
    server.broadcast({ type: 'change', version: ++server.version, edits });
    await soon(() => server.applied === server.version);
  };
  const limitOf = (policy: 'api' | 'other', key = 'k') =>
    limiter.takeNow(policy, key, { cost: 0 })!.limit;
  return { server, limiter, change, limitOf };
}

describe('a frame that is not valid', () => {
  it.each([
    [{ type: 'answer', seq: 1, answers: [{ spent: 'x' }] }, 'answer.answers.0.spent'],
    [{ type: 'welcome', serverTimeMs: 0 }, 'welcome.heartbeatMs'],
    [{ type: 'welcome', serverTimeMs: 0, heartbeatMs: 0 }, 'welcome.heartbeatMs'],
    [{ type: 'pong', clockMs: 0, serverTimeMs: 1e300, sent: 0 }, 'pong.serverTimeMs'],
    [{ type: 'peers', counts: [['api', -1]] }, 'peers.counts.0.1'],
    [{ type: 'reported' }, 'reported.seq'],
    [{ type: 'change', version: 9 }, 'change.edits'],
    [null, 'no type'],
  ])('drops the link, and nothing else: %j', async (frame, cause) => {
    const { server, limiter, limitOf } = await connected();
    server.broadcast(frame as any);
    await soon(() => server.hellos.length === 2 && limiter.status === 'connected');
    expect(limiter.logs.join()).toContain(cause);
    expect(limitOf('api')).toBe(5);
  });
});

describe('a newer server', () => {
  it('may add types and fields to its messages', async () => {
    const { server, limiter, change } = await connected();
    server.broadcast({ type: 'wink' } as any);
    server.broadcast({ type: 'peers', counts: [], mood: 'fine' } as any);
    await change({ op: 'refill', policy: 'api', key: 'k', mood: 'fine' });
    expect([server.hellos.length, limiter.status, server.unapplied]).toEqual([1, 'connected', []]);
  });

  it('hears which policies were not applied whole, until they are', async () => {
    const { server, change, limitOf } = await connected();
    const put = (name: string, fields: object) => ({
      op: 'policy',
      policy: { name, ...api, ...fields },
    });
    await change(put('api', { capacity: 6, mode: 'sideways' }), put('other', { capacity: 7 }));
    expect([limitOf('api'), limitOf('other')]).toEqual([5, 7]);
    expect(server.unapplied).toEqual([{ policy: 'api', reason: expect.stringContaining('mode') }]);

    await change(put('api', { capacity: 8, plans: { pro: { capacity: 9, colour: 'red' } } }));
    expect(limitOf('api')).toBe(8);
    expect(server.unapplied).toEqual([{ policy: 'api', reason: 'its SDK does not know colour' }]);

    await change(put('api', { capacity: 9 }));
    expect(server.unapplied).toEqual([]);
  });

  it('may add kinds of edit, and fields to overrides', async () => {
    const { server, change, limitOf } = await connected();
    const set = [{ key: 'vip', match: 'exact', capacity: 50, colour: 'red' }];
    await change(
      { op: 'paint', policy: 'other' },
      { op: 'overrides', policy: 'api', set, remove: [] },
    );
    expect(limitOf('api', 'vip')).toBe(50);
    expect(server.unapplied.map(({ policy }) => policy)).toEqual(['other', 'api']);
  });
});
