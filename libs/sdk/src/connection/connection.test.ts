import { hashSecretKey } from '@spillway/contracts/keys';
import { startNode, startProxy, tempFolder, until } from '@spillway/testbed';
import { readFileSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { MockServer, TOKEN } from '../testing/mock-server';
import { passes } from '../testing/timeline';

const api = { capacity: 5, refill: 1, per: '1h', scope: 'instance' } as const;
const soon = (probe: () => unknown) => until(String(probe), probe, { intervalMs: 5 });

async function behindProxy() {
  const server = await MockServer.start();
  const proxy = await startProxy(server.port);
  onTestFinished(() => proxy.stop());
  return { server, proxy };
}

describe('syncing', () => {
  it("holds the first calls for the server's policy, which wins and is logged once", async () => {
    const server = await MockServer.start();
    server.put('org', { ...api, capacity: 100 });
    server.put('api', {
      ...api,
      capacity: 50,
      costs: { big: 20 },
      parent: { policy: 'org', key: 'k' },
    });
    const limiter = server.limiter({ api: { ...api, costs: { big: 2 } } });
    expect(limiter.takeNow('api', 'k')).toBeUndefined();
    expect(await limiter.take('api', 'k', { cost: 'big' })).toMatchObject({
      limit: 50,
      remaining: 30,
    });
    expect(limiter.status).toBe('connected');
    expect(limiter.stats().policies[1]).toMatchObject({ policy: 'org', admittedTokens: 20 });
    expect(() => limiter.takeNow('org' as any, 'k')).toThrow(/not declared/);
    expect(() => limiter.updatePolicy('api', { capacity: 1 })).toThrow(/has a server/);

    server.put('api', { capacity: 60 });
    await soon(() => server.applied === server.version);
    expect(limiter.takeNow('api', 'k')).toMatchObject({ limit: 60, remaining: 39 });
    expect(limiter.logs.filter((line) => line.includes('differs'))).toEqual([
      expect.stringContaining('capacity is 50, not 5'),
    ]);
  });

  it('lets a held call be cancelled', async () => {
    const limiter = (await MockServer.start()).limiter({ api });
    const cancel = new AbortController();
    const call = limiter.take('api', 'k', { signal: cancel.signal });
    cancel.abort('gone');
    await expect(call).rejects.toBe('gone');
    expect((await limiter.take('api', 'k')).remaining).toBe(4);
  });

  it('decides without a server that never syncs, after one time-out', async () => {
    const server = await MockServer.start();
    server.ignored.add('hello');
    const policies = {
      api,
      closed: { ...api, scope: 'fleet', onOutage: 'deny' },
      trial: { ...api, mode: 'shadow' },
    } as const;
    const limiter = server.limiter(policies, { timeout: 50, readyTimeout: 50 });
    expect(limiter.takeNow('trial', 'k')!.allowed).toBe(true);
    expect((await limiter.take('api', 'k')).allowed).toBe(true);
    expect(limiter.takeNow('closed', 'k')!.reason).toBe('outage');
    await limiter.ready();
    expect(limiter.status).toBe('disconnected');
    await soon(() => server.sockets.size === 1);
    server.broadcast({ type: 'snapshot', version: 9, edits: [] });
    await soon(() => limiter.status === 'connected');
  });

  it('tells a refused token from an outage', async () => {
    const limiter = (await MockServer.start()).limiter({ api }, { token: 'stale-secret' });
    await limiter.ready();
    expect(limiter.status).toBe('unauthorised');
    expect(limiter.logs).toEqual([expect.stringMatching(/unauthorised.*401/)]);
    expect(limiter.logs[0]).not.toContain('stale-secret');
    expect(passes(9, () => limiter.takeNow('api', 'k'))).toBe(5);
  });

  it('keeps its policy through a bad one, a garbled frame and a fresh snapshot', async () => {
    const server = await MockServer.start();
    const limiter = server.limiter({ api });
    await limiter.take('api', 'k', { cost: 3 });
    const { policy } = server.policies.get('api')!;
    server.broadcast({
      type: 'change',
      version: 5,
      edits: [{ op: 'policy', policy: { ...policy, per: 'NaN' } }],
    });
    await soon(() => server.applied === 5);
    expect(limiter.logs.at(-1)).toMatch(/behind on the policy "api".*policy\.per/);
    expect(server.unapplied).toMatchObject([{ policy: 'api' }]);
    for (const socket of server.sockets.keys()) socket.send('{');
    await soon(() => server.hellos.length === 2 && limiter.status === 'connected');
    expect(passes(9, () => limiter.takeNow('api', 'k'))).toBe(2);
    server.change({ op: 'refill', policy: 'api', key: 'k' });
    await soon(
      () => server.applied === server.version && limiter.takeNow('api', 'k')!.remaining === 4,
    );
  });

  it('takes calendar time from the server, and ends an override without it', async () => {
    const { server, proxy } = await behindProxy();
    server.clockAheadMs = 86_400_000;
    server.put('api', api);
    const expiresAt = new Date(Date.now() + server.clockAheadMs + 600_000).toISOString();
    server.change({
      op: 'overrides',
      policy: 'api',
      set: [{ key: 'k', match: 'exact', capacity: 99, expiresAt }],
      remove: [],
    });
    let nowMs = 0;
    const limiter = server.limiter({ api }, { url: proxy.url, now: () => nowMs });
    expect((await limiter.take('api', 'k')).limit).toBe(99);
    proxy.refuse();
    await soon(() => limiter.status === 'disconnected');
    nowMs = 700_000;
    expect(limiter.takeNow('api', 'k')).toMatchObject({ limit: 5, remaining: 3 });
  });

  it('sends the key that a child names in a secret parent as its hash', async () => {
    const server = await MockServer.start();
    const child = { ...api, parent: { policy: 'org', key: 'sk_live_1' } };
    const limiter = server.limiter({ org: { ...api, secretKeys: true }, child });
    await limiter.take('child', 'k');
    await limiter.close();
    expect(server.hellos[0]!.policies[1]).toMatchObject({
      parent: { key: hashSecretKey('sk_live_1') },
    });
    expect(server.transcript.join()).not.toContain('sk_live_1');
  });

  it('never sends a secret key, even if the server says it is none', async () => {
    const server = await MockServer.start();
    server.put('api', { ...api, scope: 'fleet' });
    const limiter = server.limiter({ api });
    limiter.markKeysSecret('api');
    await limiter.take('api', 'sk_live_1');
    await limiter.close();
    expect(server.hellos).toMatchObject([{ policies: [{ secretKeys: true }] }]);
    expect(server.transcript.join()).not.toContain('sk_live_1');
    expect(server.frames.flatMap(({ keys }) => keys)).toMatchObject([
      { key: hashSecretKey('sk_live_1') },
    ]);
  });
});

describe('the connection', () => {
  it('notices silence, reconnects and gets what it missed', async () => {
    const { server, proxy } = await behindProxy();
    server.heartbeatMs = 40;
    const limiter = server.limiter({ api }, { url: proxy.url });
    await limiter.ready();
    proxy.drop();
    proxy.heal();
    server.heartbeatMs = 5000;
    server.put('api', { capacity: 7 });
    await soon(() => limiter.takeNow('api', 'k', { cost: 0 })!.limit === 7);
    expect(limiter.logs.join()).toContain('gone silent');
  });

  it('makes one attempt at a time, and none after a close during back-off', async () => {
    const { server, proxy } = await behindProxy();
    const limiter = server.limiter({ api }, { url: proxy.url });
    for (let drops = 1; drops <= 5; drops++) {
      await soon(() => limiter.status === 'connected');
      expect(proxy.accepted).toBe(drops);
      if (drops === 5) vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
      proxy.cut();
      await soon(() => limiter.status === 'disconnected');
    }
    onTestFinished(() => void vi.useRealTimers());
    expect(vi.getTimerCount()).toBeGreaterThan(0);
    await limiter.close();
    expect(vi.getTimerCount()).toBe(0);
    expect(new Set(server.hellos.map(({ instanceId }) => instanceId)).size).toBe(1);
  });

  it.each([
    ['connected', 'leave'],
    ['connected', 'close'],
    ['connected', 'exit'],
    ['refused', 'leave'],
    ['standalone', 'leave'],
  ])('holds a %s process for its calls and no longer (%s)', async (link, ending) => {
    const { server, proxy } = await behindProxy();
    if (link === 'refused') proxy.refuse();
    const env = { SPILLWAY_URL: link === 'standalone' ? '' : proxy.url, SPILLWAY_TOKEN: TOKEN };
    const child = startNode(
      join(import.meta.dirname, '../testing/short-lived-service.ts'),
      [ending],
      {
        env: { ...env, NO_COLOR: '1', FORCE_COLOR: undefined },
      },
    );
    expect(await child.exited).toEqual({ code: 0, signal: null });
    expect(child.output).toMatch(/1 ok.*2 ok/s);
    if (link === 'connected') await soon(() => server.total(({ admitted }) => admitted) === 2);
    if (ending === 'close') await soon(() => server.closeCodes[0] === 1000);
  });
});

describe('usage', () => {
  it('reports a replay second by second and key by key', async () => {
    const server = await MockServer.start();
    let nowMs = 0;
    const limiter = server.limiter(
      { api: { ...api, capacity: 1, per: '2s' } },
      { now: () => nowMs },
    );
    await limiter.ready();
    for (let second = 0; second < 3000; second++) {
      for (const key of ['a', 'a', `b${second}`]) {
        nowMs = second * 1000 + 500;
        limiter.takeNow('api', key, { plan: 'pro' });
      }
    }
    await soon(() => server.total(({ admitted }) => admitted) === 4500);
    expect(server.total(({ rejected }) => rejected?.exhausted)).toBe(4500);
    expect(server.frames.find(({ atMs }) => atMs === 2000)).toMatchObject({
      ageMs: nowMs - 2000,
      keys: [
        { key: 'b2', admitted: 1 },
        {
          key: 'a',
          plan: 'pro',
          capacity: 1,
          lowest: 0,
          admitted: 1,
          admittedTokens: 1,
          rejected: { exhausted: 1 },
          rejectedTokens: 1,
        },
      ],
    });
  });

  it('dates a replay that yields by the time at which it ends', async () => {
    const server = await MockServer.start();
    let nowMs = 0;
    const limiter = server.limiter({ api }, { now: () => nowMs });
    await limiter.ready();
    while (nowMs < 20 * 3_600_000) {
      limiter.takeNow('api', 'k');
      nowMs += 3_600_000;
      await sleep(2);
    }
    await limiter.close();
    expect(server.frames.map(({ ageMs, atMs }) => ageMs + atMs)).toEqual(Array(20).fill(nowMs));
  });

  it('is counted once when acknowledgements are lost', async () => {
    const { server, proxy } = await behindProxy();
    server.ignored.add('report');
    const limiter = server.limiter({ api }, { url: proxy.url });
    await limiter.take('api', 'k');
    await soon(() => server.frames.length === 1);
    server.ignored.clear();
    proxy.cut();
    await soon(() => server.hellos.length === 2 && limiter.status === 'connected');
    await limiter.take('api', '\0"\ud800', { cost: Infinity, plan: '<b>' });
    await limiter.close();
    expect(server.transcript.filter((text) => text.includes('"report","seq":1,'))).toHaveLength(2);
    expect(server.total(({ admitted }) => admitted)).toBe(1);
    expect(server.frames.at(-1)!.keys).toMatchObject([
      { key: '\0"\ud800', rejected: { 'too-costly': 1 } },
    ]);
  });

  it('keeps totals and rejected keys through an outage that overfills the buffer', async () => {
    const { server, proxy } = await behindProxy();
    proxy.refuse();
    let nowMs = 0;
    const limiter = server.limiter(
      { api },
      { url: proxy.url, now: () => nowMs, maxBufferedRows: 100 },
    );
    await limiter.take('api', 'first');
    for (; nowMs < 1_000_000; nowMs += 100) {
      limiter.takeNow('api', `k${nowMs}`);
      if (nowMs % 100_000 === 0) passes(6, () => limiter.takeNow('api', `dry${nowMs}`));
      expect(limiter.stats().bufferedRows).toBeLessThanOrEqual(100);
    }
    proxy.heal();
    await soon(() => server.total(({ admitted }) => admitted) === 10_051);
    expect(
      server.frames.flatMap(({ keys }) => keys).filter(({ rejected }) => rejected),
    ).toHaveLength(10);
    expect(limiter.logs.filter((line) => line.includes('maxBufferedRows'))).toHaveLength(1);
  });

  it('names a key that is exhausted in a second with too many keys to name', async () => {
    const server = await MockServer.start();
    const limiter = server.limiter({ api }, { now: () => 0 });
    await limiter.ready();
    for (let key = 0; key < 27_000; key++) limiter.takeNow('api', `k${key}`);
    passes(9, () => limiter.takeNow('api', 'k26999'));
    await limiter.close();
    expect(server.total(({ admitted }) => admitted)).toBe(27_004);
    expect(server.frames.at(-1)!.other!.admitted).toBeGreaterThanOrEqual(2000);
    expect(server.frames[0]!.keys[0]).toMatchObject({ key: 'k26999', rejected: { exhausted: 5 } });
  });
});

describe('the snapshot file', () => {
  it("keeps the operators' limits for a start during an outage", async () => {
    const { server, proxy } = await behindProxy();
    const folder = join(tempFolder('snapshot'), 'state');
    const options = { url: proxy.url, snapshotFile: join(folder, 'limits.json') };
    const first = server.limiter({ api }, options);
    await first.ready();
    server.put('api', { capacity: 8 });
    server.change({
      op: 'overrides',
      policy: 'api',
      set: [{ key: 'bad', match: 'prefix', capacity: 0 }],
      remove: [],
    });
    await soon(() => server.applied === server.version);
    await first.close();
    expect(readdirSync(folder)).toEqual(['limits.json']);
    expect(statSync(options.snapshotFile).mode & 0o077).toBe(0);

    proxy.refuse();
    const second = server.limiter({ api }, options);
    expect((await second.take('api', 'good')).limit).toBe(8);
    expect((await second.take('api', 'bad1')).reason).toBe('blocked');

    writeFileSync(options.snapshotFile, readFileSync(options.snapshotFile).subarray(0, 80));
    const third = server.limiter({ api }, options);
    expect((await third.take('api', 'good')).limit).toBe(5);
    expect(third.logs[0]).toContain('ignoring the snapshot file');
  });
});
