import { rateLimit } from '@spillway/sdk/fetch';
import { createRemoteLimiter, type RemoteLimiterOptions } from '@spillway/sdk/remote';
import { startServer, until, type RunningServer } from '@spillway/testbed';
import { randomUUID } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';

let server: RunningServer;
let token: string;
beforeAll(async () => {
  server = await startServer();
  token = await server.api.createToken('sdk');
});
afterAll(() => server.kill());

/** `expect.poll` cannot tell which of several concurrent tests it is in. */
const eventually = (read: () => Promise<unknown>) => ({
  toBe: (value: unknown) => vi.waitFor(async () => expect(await read()).toBe(value), 30_000),
  toMatchObject: (value: object) =>
    vi.waitFor(async () => expect(await read()).toMatchObject(value), 30_000),
});

function setUp(fields: object, options: Partial<RemoteLimiterOptions> = {}) {
  const name = randomUUID();
  const clock = { ms: Date.now() };
  const logs: string[] = [];
  /** `before` runs ahead of each request, and can hold it up or fail it. */
  const network = { batches: [] as any[], before: async (): Promise<unknown> => undefined };
  const limiter = createRemoteLimiter({
    url: server.url,
    token,
    service: 'edge',
    timeout: '30s',
    policies: { [name]: { capacity: 2, refill: 1, per: '1h', ...fields } },
    now: () => clock.ms,
    logger: { info() {}, warn: (line) => logs.push(line), error: (line) => logs.push(line) },
    async fetch(url, init) {
      network.batches.push(JSON.parse(init.body as string));
      await network.before();
      return fetch(url, init);
    },
    ...options,
  });
  const take = (key = 'k', more?: object) => limiter.take(name, key, more);
  const reasons = async (count: number, key = 'k') => {
    const found = [];
    while (found.length < count) found.push((await take(key)).reason);
    return found;
  };
  return {
    ...{ name, limiter, clock, network, logs, take, reasons },
    cut: () => (network.before = () => Promise.reject(new Error('cut'))),
    mend: () => ((network.before = async () => {}), (clock.ms += 60_000)),
    totals: () =>
      eventually(async () => (await server.api.get(`/policies/${name}/usage?window=15m`)).totals),
    balance: () =>
      eventually(async () => (await server.api.get(`/policies/${name}/balance?key=k`)).remaining),
  };
}

describe.concurrent('the remote limiter', () => {
  it('declares its policies with the first call, and then follows the server', async () => {
    const { name, take, network, limiter } = setUp({ costs: { report: 2 } });
    expect([limiter.status, network.batches]).toEqual(['disconnected', []]);
    expect(await take()).toMatchObject({ allowed: true, limit: 2 });
    expect([limiter.status, network.batches.length]).toEqual(['connected', 1]);
    await server.api.put(`/policies/${name}`, { capacity: 9, refill: 1, per: '1h' });
    expect(await take('other', { cost: 'report' })).toMatchObject({ limit: 9, remaining: 7 });
  });

  it('names what is wrong with a declaration or an option', async () => {
    await expect(setUp({ capacity: -1 }).take()).rejects.toThrow(/policy ".*": .*capacity/);
    expect(() => setUp({}, { snapshotFile: 'x' } as object)).toThrow('no option "snapshotFile"');
    await expect(setUp({}).limiter.take('other', 'k')).rejects.toThrow('"other" is not declared');
  });

  it('sends calls made together in few requests, and fails only the one that is wrong', async () => {
    const { take, network } = setUp({ capacity: 100 });
    const results = await Promise.allSettled([
      take('k', { cost: 'unknown' }),
      ...Array.from({ length: 120 }, () => take()),
    ]);
    expect(network.batches).toHaveLength(2);
    expect(results[0]!.status).toBe('rejected');
    expect(
      results.filter((result) => result.status === 'fulfilled' && result.value.allowed),
    ).toHaveLength(100);
    await Promise.all(Array.from({ length: 600 }, (_, at) => take(`key-${at}`)));
    expect(network.batches.map(({ calls }) => calls.length)).toEqual([61, 60, 250, 250, 100]);
  });

  it('joins the calls of separate callbacks in one turn of the event loop', async () => {
    const { take, network } = setUp({});
    await Promise.all([...'abc'].map((key) => setImmediate().then(() => take(key))));
    expect(network.batches).toHaveLength(1);
  });

  it('repeats a refusal without asking, counts each, and notices a raise', async () => {
    const { name, take, reasons, network, clock, totals, limiter } = setUp({});
    await reasons(2);
    const { retryAfterMs } = await take();
    clock.ms += 500;
    expect(await reasons(50)).toEqual(Array(50).fill('exhausted'));
    expect((await take()).retryAfterMs).toBe(retryAfterMs! - 500);
    expect(network.batches.flatMap(({ calls }) => calls)).toHaveLength(3);
    await limiter.close();
    await totals().toMatchObject({ admitted: 2, rejected: 52 });

    await server.api.post(`/policies/${name}/keys/refill`, { key: 'k' });
    clock.ms += 4500;
    await until('the refill', async () => (await take()).allowed || void (clock.ms += 5000));
  });

  it('hears of a raise with the report of its repeats, however long it remembers', async () => {
    const { name, take, reasons } = setUp({}, { rememberRejections: '1d' });
    await reasons(4);
    await server.api.post(`/policies/${name}/overrides`, { key: 'k', capacity: 50 });
    await until('the raise', async () => (await take()).allowed);
  });

  it('charges and counts what it admitted in an outage, once', async () => {
    const quota = { capacity: 5000, refill: 0, onOutage: 'allow' };
    const { take, limiter, cut, mend, network, balance, totals } = setUp(quota);
    await take('k', { cost: 100 });
    cut();
    const [settled, cancelled, late] = await Promise.all(
      [10, 20, 30].map((cost) => take('k', { cost })),
    );
    for (let call = 0; call < 1200; call++) await take();
    settled!.settle(15);
    cancelled!.cancel();
    mend();
    await limiter.flush();
    await balance().toBe(5000 - 100 - 15 - 30 - 1200);
    late!.settle(5);
    await limiter.flush();
    for (const { followUps } of network.batches)
      await server.api.post('/check/batch', { followUps });
    await balance().toBe(5000 - 1320);
    await totals().toMatchObject({ admitted: 1203, admittedTokens: 1320 });
  });

  it('charges once for a call that it admitted at the timeout, and the server did later', async () => {
    const { take, network, limiter, totals, balance, mend } = setUp(
      { capacity: 100, refill: 0 },
      { timeout: 50 },
    );
    let letGo!: () => void;
    const held = new Promise<void>((resolve) => (letGo = resolve));
    network.before = () => held;
    const decision = await take('k', { cost: 10 });
    letGo();
    await until('the late answer', () => limiter.status === 'connected');
    mend();
    decision.settle(25);
    await limiter.close();
    await totals().toMatchObject({ admitted: 1, admittedTokens: 25 });
    await balance().toBe(75);
  });

  it('treats odd costs as the SDK does, with the server and without', async () => {
    const { name, take, limiter, cut, mend, balance } = setUp({ capacity: 100, refill: 0 });
    await expect(take('k', { cost: NaN })).rejects.toThrow('not NaN');
    expect((await take('k', { cost: Infinity })).reason).toBe('too-costly');
    const unlike = await limiter.takeAll([1, 2].map((cost) => ({ policy: name, key: 'a', cost })));
    expect(() => unlike.settle(5)).toThrow('name one');
    cut();
    await take('k', { cost: 0.07 * 100 });
    (await take()).settle(0.07 * 100);
    mend();
    await limiter.flush();
    await balance().toBe(86);
  });

  it('repeats a pause to no call that may wait it out', async () => {
    const { name, take, limiter, network } = setUp({ whenEmpty: 'wait', maxWait: '2h' });
    await limiter.pause(name, 'k', '1h');
    expect((await take('k', { maxWait: 0 })).reason).toBe('paused');
    const asked = network.batches.length;
    expect((await take('k', { maxWait: '1m' })).reason).toBe('paused');
    expect(network.batches).toHaveLength(asked);
    const waiting = take();
    await server.api.patch(`/policies/${name}`, { mode: 'off' });
    expect((await waiting).reason).toBe('ok');
  });

  it('reports the repeats that met the start of an outage', async () => {
    const { take, reasons, limiter, cut, mend, totals } = setUp({});
    await reasons(3);
    cut();
    await reasons(5);
    await take('other');
    mend();
    await limiter.close();
    await totals().toMatchObject({ admitted: 3, rejected: 6 });
  });

  it('asks again at the time to retry', async () => {
    const { take, network, clock } = setUp(
      { capacity: 1, per: '1m' },
      { rememberRejections: '1d' },
    );
    await take();
    const { retryAfterMs } = await take();
    const asked = async (afterMs: number) => (
      (clock.ms += afterMs),
      await take(),
      network.batches.flatMap(({ calls }) => calls).length
    );
    expect([await asked(retryAfterMs! - 1), await asked(1)]).toEqual([2, 3]);
  });

  it('settles and cancels, also through an outage, and counts each once', async () => {
    const { take, limiter, balance, cut, mend, totals } = setUp({ capacity: 100 });
    const [first, second] = await Promise.all([take('k', { cost: 10 }), take('k', { cost: 10 })]);
    first.settle(30);
    await limiter.flush();
    await balance().toBe(60);
    cut();
    second.cancel();
    await limiter.flush();
    mend();
    await limiter.flush();
    await balance().toBe(70);
    await totals().toMatchObject({ admittedTokens: 30 });
  });

  it('ends on the latest settlement, even if it overtakes an earlier one', async () => {
    const { take, limiter, network, balance, totals } = setUp({ capacity: 100, refill: 0 });
    const decision = await take('k', { cost: 10 });
    const letGo = await new Promise<() => void>((held) => {
      network.before = () => ((network.before = async () => {}), new Promise<void>(held));
      decision.settle(2);
    });
    decision.settle(50);
    await balance().toBe(50);
    letGo();
    await limiter.flush();
    expect(network.batches.at(-1).followUps).toMatchObject([{ cost: 50 }]);
    await balance().toBe(50);
    await totals().toMatchObject({ admittedTokens: 50 });
  });

  it('frees a slot before the next call, even if the release is overtaken', async () => {
    const { take, network } = setUp({ capacity: 100, maxConcurrent: 1 });
    const first = await take();
    expect([first.held, (await take()).reason]).toEqual([true, 'concurrency']);
    network.before = () => ((network.before = async () => {}), new Promise(() => {}));
    first.release();
    await until('the release to leave', () => network.batches.length === 3);
    expect((await take()).allowed).toBe(true);
  });

  it('lets a call that waits hold up no other, and follows its own maxWait', async () => {
    const { name, take } = setUp({ capacity: 1 });
    await take();
    await server.api.patch(`/policies/${name}`, { whenEmpty: 'wait', maxWait: '10h' });
    const waiting = take('k', { priority: 'high' });
    expect((await take('other')).allowed).toBe(true);
    expect((await take('other', { maxWait: 0 })).allowed).toBe(false);
    await server.api.patch(`/policies/${name}`, { per: '10ms' });
    expect((await waiting).allowed).toBe(true);
  });

  it('reserves, and pauses', async () => {
    const { name, limiter, take } = setUp({ capacity: 1 });
    await take();
    const { delayMs } = await limiter.reserve(name, 'k', { horizon: '2h' });
    expect(delayMs! / 3_600_000).toBeCloseTo(1, 1);
    await limiter.pause(name, 'other', '1h');
    expect((await take('other')).reason).toBe('paused');
  });

  it.each([
    ['share', ['ok', 'ok', 'outage']],
    ['allow', ['ok', 'ok', 'ok']],
    ['deny', ['outage', 'outage', 'outage']],
  ])(
    "follows the server's onOutage of %s, and asks once in a while",
    async (onOutage, expected) => {
      const { name, take, reasons, cut, mend, network, limiter, logs } = setUp({});
      await limiter.ready();
      await server.api.patch(`/policies/${name}`, { onOutage });
      await take('other');
      cut();
      expect(await reasons(3)).toEqual(expected);
      expect([limiter.status, network.batches.length, logs.length]).toEqual(['disconnected', 3, 1]);
      mend();
      expect([(await take('third')).remaining, limiter.status]).toEqual([1, 'connected']);
    },
  );

  it("keeps a customer's plan, an override and a pause in an outage", async () => {
    const fields = { perCustomer: true, plans: { pro: { capacity: 6 } } };
    const { name, limiter, take, reasons, cut } = setUp(fields);
    await limiter.ready();
    await server.api.put(`/customers/${name}`, { plan: 'pro' });
    await server.api.post(`/policies/${name}/overrides`, { key: 'raised', capacity: 4 });
    await Promise.all([take(name), take('raised'), limiter.pause(name, 'paused', '1h')]);
    cut();
    const admitted = async (key: string) =>
      (await reasons(8, key)).filter((reason) => reason === 'ok').length;
    expect([await admitted(name), await admitted('raised'), await admitted('k')]).toEqual([
      6, 4, 2,
    ]);
    expect(await take('paused')).toMatchObject({ reason: 'paused', retryAfterMs: 3_600_000 });
  });

  it('starts each outage from what a quota had left', async () => {
    const { name, take, reasons, cut, mend, limiter } = setUp({ capacity: 10, refill: 0 });
    await take('k', { cost: 8 });
    cut();
    expect(await reasons(3)).toEqual(['ok', 'ok', 'outage']);
    mend();
    await limiter.flush();
    await server.api.patch(`/policies/${name}`, { capacity: 12 });
    await until('the raise', async () => (await take('k', { cost: 0 })).remaining === 2);
    cut();
    expect(await reasons(3)).toEqual(['ok', 'ok', 'outage']);
  });

  it('learns of secret keys in ready(), also after a call on another policy', async () => {
    const [plain, secret] = [randomUUID(), randomUUID()];
    const policy = { capacity: 9, refill: 1 };
    await server.api.put(`/policies/${secret}`, { ...policy, secretKeys: true });
    const { limiter, network } = setUp({}, { policies: { [plain]: policy, [secret]: policy } });
    await limiter.take(plain, 'k');
    await limiter.ready();
    expect((await limiter.take(secret, 'hunter2')).allowed).toBe(true);
    expect(JSON.stringify(network.batches)).not.toContain('hunter2');
  });

  it('keeps a spent key refused in an outage', async () => {
    const { reasons, cut, clock } = setUp({ onOutage: 'allow' });
    await reasons(3);
    cut();
    clock.ms += 60_000;
    expect(await reasons(2)).toEqual(['exhausted', 'exhausted']);
  });

  it('gives up at the timeout, and takes back a late admission of a call that it refused', async () => {
    const { take, network, limiter, totals } = setUp({ onOutage: 'deny' }, { timeout: 50 });
    let letGo!: () => void;
    network.before = () => (
      (network.before = async () => {}),
      new Promise<void>((resolve) => (letGo = resolve))
    );
    expect((await take()).reason).toBe('outage');
    letGo();
    await until('the cancellation', () => network.batches.at(-1).followUps[0]?.action === 'cancel');
    await limiter.close();
    await totals().toMatchObject({ admittedTokens: 0 });
  });

  it('says that its token is refused, and goes on limiting', async () => {
    const { reasons, limiter, logs } = setUp({}, { token: 'unknown' });
    expect(await reasons(3)).toEqual(['ok', 'ok', 'outage']);
    expect([limiter.status, logs]).toEqual([
      'unauthorised',
      [expect.stringContaining('token is unknown')],
    ]);
  });

  it('takes no slot that its code would never release', async () => {
    const { name, take, limiter } = setUp({ capacity: 100 });
    await limiter.ready();
    await server.api.patch(`/policies/${name}`, { maxConcurrent: 1 });
    for (const decision of await Promise.all([take(), take()]))
      expect([decision.reason, decision.held]).toEqual(['ok', false]);
  });

  it('goes on asking about the policies that its token may use', async () => {
    const [open, closed] = [randomUUID(), randomUUID()];
    const narrow = { name: 'narrow', role: 'sdk', policies: [open] };
    const policy = { capacity: 9, refill: 1, onOutage: 'deny' } as const;
    const { limiter, logs } = setUp(
      {},
      {
        token: (await server.api.post('/tokens', narrow)).token,
        policies: { [open]: policy, [closed]: policy },
      },
    );
    const decisions = await Promise.all(
      [open, closed, closed].map((name) => limiter.take(name, 'k')),
    );
    expect(decisions.map(({ reason }) => reason)).toEqual(['ok', 'outage', 'outage']);
    expect(logs).toEqual([expect.stringContaining(`may not use the policy "${closed}"`)]);
    expect((await server.api.request('GET', `/policies/${closed}`)).status).toBe(404);
  });

  it('stands alone with no url', async () => {
    const { reasons, limiter, network } = setUp({}, { url: '' });
    expect([await reasons(3), limiter.status, network.batches]).toEqual([
      ['ok', 'ok', 'exhausted'],
      'standalone',
      [],
    ]);
    expect((await setUp({ capacity: 0 }, { url: '' }).take()).reason).toBe('blocked');
  });

  it("hashes an adapter's credentials before they leave, as the server would", async () => {
    const { limiter, name, take, network, cut, mend } = setUp({ capacity: 3 });
    await limiter.ready();
    const limited = rateLimit(limiter, { policy: name, key: { header: 'X-Api-Key' } });
    await limited(() => new Response())(
      new Request('http://shop.test', { headers: { 'x-api-key': 'hunter2' } }),
    );
    const { key, remaining } = await server.api.post('/check', { policy: name, key: 'hunter2' });
    expect([key, remaining]).toEqual([limiter.keyOf(name, 'hunter2'), 1]);
    expect((await take(key)).remaining).toBe(2);
    await limiter.pause(name, 'hunter2', '1h');
    for (let call = 0; call < 2; call++)
      expect(await take('hunter2')).toMatchObject({ reason: 'paused', key });
    cut();
    expect((await take('hunter3')).key).toMatch(/^sha256:/);
    mend();
    await limiter.flush();
    expect(JSON.stringify(network.batches)).not.toContain('hunter');
  });

  it('hashes keys, and a parent’s, once it has heard that the server does', async () => {
    const parent = randomUUID();
    const secret = { capacity: 9, refill: 1, per: '1h', secretKeys: true };
    await server.api.put(`/policies/${parent}`, secret);
    const { name, take, network } = setUp({});
    await server.api.put(`/policies/${name}`, {
      ...secret,
      parent: { policy: parent, key: 'all' },
    });
    const long = 'é'.repeat(600);
    const both = () => take(long, { parentKeys: { [parent]: 'hunter2' } });
    expect([(await both()).remaining, (await both()).remaining]).toEqual([8, 7]);
    expect(JSON.stringify(network.batches[1])).not.toMatch(/hunter2|é/);
    await eventually(() => server.api.get(`/policies/${parent}/balance?key=hunter2`)).toMatchObject(
      { remaining: 7 },
    );
  });
});
