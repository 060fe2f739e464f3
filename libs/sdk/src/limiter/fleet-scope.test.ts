import { hashSecretKey } from '@spillway/contracts/keys';
import { until } from '@spillway/testbed';
import { describe, expect, it, vi } from 'vitest';
import type { Decision, LimiterOptions, PolicyDeclaration } from '..';
import { MockServer } from '../testing/mock-server';

const slow = { refill: 1, per: '1h' } as const;
const soon = (probe: () => unknown) => until(String(probe), probe, { intervalMs: 5 });
const times = <T>(count: number, call: (index: number) => Promise<T>) =>
  Promise.all(Array.from({ length: count }, (_, index) => call(index)));
const allowed = (decisions: Decision[]) => decisions.filter((decision) => decision.allowed).length;

async function fleet<Name extends string>(
  policies: Record<Name, PolicyDeclaration>,
  options?: Partial<LimiterOptions>,
) {
  const server = await MockServer.start();
  const pair = [server.limiter(policies, options), server.limiter(policies, options)] as const;
  await Promise.all(pair.map((limiter) => limiter.ready()));
  return { server, pair, one: pair[0], other: pair[1] };
}

describe('fleet scope', () => {
  it('shares one bucket, and reports where it decided', async () => {
    const { server, pair, one } = await fleet({ api: { capacity: 4, ...slow } });
    expect(allowed(await times(40, (call) => pair[call % 2]!.take('api', 'k')))).toBe(4);
    expect(await one.take('api', 'k')).toMatchObject({
      reason: 'exhausted',
      remaining: 0,
      limit: 4,
    });
    await Promise.all(pair.map((limiter) => limiter.close()));
    expect(server.total(({ rejected }) => rejected?.exhausted)).toBe(37);
    expect(server.total(({ remoteDecisions }) => remoteDecisions)).toBeGreaterThanOrEqual(40);
    expect(
      server.total(({ roundTrips }) => roundTrips?.reduce((a: number, b: number) => a + b)),
    ).toBeGreaterThan(1);
  });

  it('gives the reason for asking under the limit that it is true of', async () => {
    const { server, one } = await fleet({
      small: { capacity: 2, ...slow },
      large: { capacity: 20_000, ...slow },
    });
    await one.takeAll([
      { policy: 'small', key: 'k' },
      { policy: 'large', key: 'k' },
    ]);
    await one.close();
    const asked = (policy: string, reason: string) =>
      server.total(({ askReasons }) => askReasons?.[reason], policy);
    expect([asked('small', 'smallLimit'), asked('large', 'smallLimit')]).toEqual([1, 0]);
    expect(asked('large', 'otherLimit')).toBe(1);
  });

  it('warns once of a settling that comes after close', async () => {
    const logger = { info() {}, warn: vi.fn(), error() {} };
    const { one } = await fleet({ api: { capacity: 100, resets: 'day' } }, { logger });
    const decision = await one.take('api', 'k', { cost: 40 });
    await one.close();
    expect(logger.warn).not.toHaveBeenCalled();
    for (const cost of [5, 6]) decision.settle(cost);
    expect(logger.warn.mock.calls).toEqual([[expect.stringContaining('after close()')]]);
  });

  it('moves waiting calls, pauses and settlings to the hash when keys become secret', async () => {
    const fields = { capacity: 5, ...slow, whenEmpty: 'wait', maxWait: '1m' } as const;
    const { server, one } = await fleet({ api: fields });
    const running = await one.take('api', 'sk-running');
    await one.pause('api', 'sk-paused', '50s');
    const decided: number[] = [];
    const waiting = times(3, (call) =>
      one.take('api', 'sk-paused').finally(() => decided.push(call)),
    );
    server.put('api', { ...fields, secretKeys: true });
    await soon(() => server.applied === server.version);
    server.broadcast({ type: 'pauses', pauses: [['api', 'sk-paused', 0]] });
    expect(await one.take('api', 'sk-paused', { maxWait: 0 })).toMatchObject({ reason: 'paused' });
    await one.take('api', 'a round trip');
    expect(decided).toEqual([]);

    const key = hashSecretKey('sk-paused');
    server.broadcast({ type: 'pauses', pauses: [['api', key, 0]] });
    expect(await waiting).toMatchObject(Array(3).fill({ allowed: true, key }));
    expect(decided).toEqual([0, 1, 2]);
    running.settle(5);
    expect(await one.take('api', 'sk-running')).toMatchObject({ remaining: 0 });
  });

  it('serves a caller that only ever uses takeNow, and returns its lease at close', async () => {
    const { one, other } = await fleet({ api: { capacity: 1000, ...slow } });
    expect(one.takeNow('api', 'k')).toBeUndefined();
    await soon(() => one.takeNow('api', 'k')?.allowed);
    await one.close();
    expect((await other.take('api', 'k', { cost: 999 })).allowed).toBe(true);
    expect((await other.take('api', 'k')).allowed).toBe(false);
  });

  it.each(['fleet', 'instance'] as const)(
    'charges a user in %s scope and a shared parent all or nothing',
    async (scope) => {
      const { pair, one } = await fleet({
        org: { capacity: 5, ...slow },
        user: { capacity: 2, ...slow, scope, parent: { policy: 'org', key: 'acme' } },
      });
      expect(allowed(await times(10, () => one.take('user', 'ann')))).toBe(2);
      const others = await times(10, (call) => pair[call % 2]!.take('user', `user${call}`));
      expect(allowed(others)).toBe(3);
      const refused = others.findIndex((decision) => !decision.allowed);
      expect(others[refused]).toMatchObject({ policy: 'org', key: 'acme' });
      const options = { cost: 2, parentKeys: { org: 'elsewhere' } };
      expect((await pair[refused % 2]!.take('user', `user${refused}`, options)).allowed).toBe(true);
    },
  );

  it('serves waiters in order in each process, and starves neither', async () => {
    const { pair } = await fleet({
      api: { capacity: 3, refill: 50, whenEmpty: 'wait', maxWait: '1m' },
    });
    const served: number[] = [];
    const startedMs = performance.now();
    const decisions = await times(20, async (call) => {
      const decision = await pair[call % 2]!.take('api', 'k', { cost: call % 3 === 0 ? 3 : 1 });
      served.push(call);
      return decision;
    });
    expect(allowed(decisions)).toBe(20);
    expect(performance.now() - startedMs).toBeGreaterThanOrEqual((34 - 3) * 20);
    for (const instance of [0, 1]) {
      const own = served.filter((call) => call % 2 === instance);
      expect(own).toEqual(own.toSorted((a, b) => a - b));
      expect(served.slice(0, 8).some((call) => call % 2 === instance)).toBe(true);
    }
  });

  it('refuses a hopeless wait, and wakes a waiter for a raise', async () => {
    const { server, one } = await fleet({
      api: { capacity: 2, ...slow, whenEmpty: 'wait', maxWait: '90m' },
    });
    await one.take('api', 'k', { cost: 2 });
    const waiter = one.take('api', 'k');
    await soon(() => one.stats().policies[0]!.waiting === 1);
    expect(one.takeNow('api', 'k')!.reason).toBe('deadline');
    server.put('api', { capacity: 3 });
    expect(await waiter).toMatchObject({ allowed: true, limit: 3 });
  });

  it('gives back what a call that was cancelled in flight got', async () => {
    const { one, other } = await fleet({ api: { capacity: 5, ...slow } });
    const cancel = new AbortController();
    const call = one.take('api', 'k', { cost: 5, signal: cancel.signal });
    cancel.abort('gone');
    await expect(call).rejects.toBe('gone');
    await one.close();
    expect((await other.take('api', 'k', { cost: 5 })).allowed).toBe(true);
  });

  it('settles across instances', async () => {
    const { one, other } = await fleet({ api: { capacity: 100, ...slow } });
    (await one.take('api', 'less', { cost: 90 })).settle(10);
    (await one.take('api', 'more', { cost: 10 })).settle(110);
    await one.close();
    expect((await other.take('api', 'less', { cost: 90 })).allowed).toBe(true);
    expect((await other.take('api', 'more')).retryAfterMs! / 3_600_000).toBeCloseTo(11, 1);
  });

  it.each(['fleet', 'instance'] as const)('refunds a blocked key in %s scope', async (scope) => {
    const { server, one } = await fleet({ api: { capacity: 100, refill: 0, scope } });
    const setCapacity = async (capacity: number) => {
      server.put('api', { capacity });
      await soon(
        () =>
          server.applied === server.version &&
          one.takeNow('api', 'other', { cost: 101 })?.limit === capacity,
      );
    };
    const decision = await one.take('api', 'k', { cost: 60 });
    await setCapacity(0);
    decision.settle(10);
    await soon(() => scope === 'instance' || server.transcript.join().includes('"refund"'));
    await setCapacity(100);
    expect(await one.take('api', 'k', { cost: 90 })).toMatchObject({ reason: 'ok', remaining: 0 });
  });

  it('reserves in turn across instances, and undoes a reservation that a parent refuses', async () => {
    const { one, other } = await fleet({
      total: { capacity: 3, refill: 0 },
      api: { capacity: 1, ...slow, parent: { policy: 'total', key: 'k' } },
    });
    const hours = [];
    for (const limiter of [one, other, one]) {
      hours.push(
        Math.round((await limiter.reserve('api', 'k', { horizon: '10h' })).delayMs! / 3_600_000),
      );
    }
    expect(hours).toEqual([0, 1, 2]);
    expect(await one.reserve('api', 'new', { horizon: '10h' })).toMatchObject({
      policy: 'total',
      reason: 'deadline',
    });
    expect((await one.take('api', 'new', { parentKeys: { total: 'other' } })).allowed).toBe(true);
  });

  it('holds maxConcurrent for calls that are in flight together', async () => {
    const { one, other } = await fleet({
      api: { capacity: 10, ...slow, maxConcurrent: 2, concurrencyScope: 'instance' },
    });
    expect(allowed(await times(6, () => one.take('api', 'k')))).toBe(2);
    await one.close();
    expect((await other.take('api', 'k', { cost: 8 })).allowed).toBe(true);
  });

  it('admits at once in shadow mode, and counts fleet-wide what it would not have', async () => {
    const { server, pair } = await fleet({ api: { capacity: 4, ...slow, mode: 'shadow' } });
    for (let call = 0; call < 20; call++)
      expect(pair[call % 2]!.takeNow('api', 'k')!.allowed).toBe(true);
    await Promise.all(pair.map((limiter) => limiter.close()));
    expect(server.total(({ admitted }) => admitted)).toBe(20);
    expect(server.total(({ shadowRejected }) => shadowRejected)).toBe(16);
  });

  it('settles in shadow mode only once the ledger has charged the call, or not', async () => {
    const { server, one, other } = await fleet({
      api: { capacity: 100, refill: 0, mode: 'shadow' },
    });
    one.takeNow('api', 'settled', { cost: 60 })!.settle(10);
    one.takeNow('api', 'cancelled', { cost: 60 })!.cancel();
    one.takeNow('api', 'refused', { cost: 60 });
    one.takeNow('api', 'refused', { cost: 60 })!.settle(70);
    await one.close();
    expect(server.total(({ admitted }) => admitted)).toBe(3);
    server.put('api', { mode: 'enforce' });
    await soon(() => other.takeNow('api', 'other', { cost: 101 })?.allowed === false);
    const left = async (key: string) => (await other.take('api', key)).remaining + 1;
    expect(await Promise.all(['settled', 'cancelled', 'refused'].map(left))).toEqual([90, 100, 40]);
  });

  it('stops using a lease when its key is blocked', async () => {
    const { server, one } = await fleet({ api: { capacity: 1000, ...slow } });
    await soon(() => one.takeNow('api', 'k')?.allowed);
    server.change({
      op: 'overrides',
      policy: 'api',
      set: [{ key: 'k', match: 'exact', capacity: 0 }],
      remove: [],
    });
    await soon(() => one.takeNow('api', 'k', { cost: 0 })?.limit === 0);
    expect(one.takeNow('api', 'k')!.reason).toBe('blocked');
  });

  it('shares a parent that only the server names by the count that came before it', async () => {
    const { server, one } = await fleet(
      { api: { capacity: 99, ...slow, scope: 'instance' } },
      { timeout: 100 },
    );
    server.broadcast({ type: 'peers', counts: [['org', 5]] });
    server.put('org', { capacity: 10, ...slow });
    server.put('api', { parent: { policy: 'org', key: 'k' } });
    server.ignored.add('ask');
    await soon(
      () =>
        one.stats().policies.length === 2 &&
        one.takeNow('api', 'k', { cost: 11 })?.policy === 'org',
    );
    expect(allowed(await times(10, () => one.take('api', 'k')))).toBe(2);
  });

  it.each([
    ['share', 5],
    ['allow', 20],
    ['deny', 0],
  ] as const)('applies %s after one time-out', async (onOutage, passing) => {
    const { server, one } = await fleet(
      { api: { capacity: 10, ...slow, onOutage } },
      { timeout: 100 },
    );
    server.broadcast({ type: 'peers', counts: [['api', 2]] });
    server.ignored.add('ask');
    const decisions = [await one.take('api', 'k')];
    while (decisions.length < 20) decisions.push(one.takeNow('api', 'k')!);
    expect(allowed(decisions)).toBe(passing);
    expect(one.stats().policies[0]).toMatchObject({
      outageDecisions: 20,
      rejected: { outage: 20 - passing },
    });
  });
});

it('admits a free call beside other limits, asking once for each', async () => {
  const server = await MockServer.start();
  const small = { capacity: 3, refill: 1, per: '1h', onOutage: 'deny' } as const;
  const limiter = server.limiter({
    org: small,
    user: { ...small, parent: { policy: 'org', key: 'all' } },
  });
  expect(await limiter.take('user', 'a', { cost: 0 })).toMatchObject({
    reason: 'ok',
    remaining: 3,
  });
  const both = [
    { policy: 'org', key: 'b', cost: 2 },
    { policy: 'org', key: 'c', cost: 0 },
  ] as const;
  expect(await limiter.takeAll(both)).toMatchObject({ reason: 'ok', remaining: 1 });
  expect(server.transcript.filter((text) => text.includes('"calls"'))).toHaveLength(2);
});
