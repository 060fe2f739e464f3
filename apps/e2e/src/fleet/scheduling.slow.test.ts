import { createLimiter, type Decision, type PolicyDeclaration } from '@spillway/sdk';
import {
  canRun,
  startPostgres,
  startRedis,
  startServer,
  until,
  type RunningServer,
} from '@spillway/testbed';
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { Service } from './testing/service';

const roomy = { capacity: 1e6, refill: 1e6 };
const waits = { whenEmpty: 'wait', maxWait: '1m', maxQueue: 1000 } as const;
const logger = { info() {}, warn() {}, error: console.error };

describe.runIf(canRun('Scheduling across a fleet', 'postgres', 'redis')).each([
  ['one server', 1],
  ['two replicas', 2],
])('on %s', (_, replicas) => {
  const servers: RunningServer[] = [];
  const stores: { stop(): Promise<unknown> }[] = [];
  const token = randomUUID();
  beforeAll(async () => {
    const [postgres, redis] = await Promise.all([startPostgres(), startRedis()]);
    stores.push(postgres, redis);
    const options = { databaseUrl: postgres.url, adminToken: token };
    while (servers.length < replicas) {
      servers.push(await startServer({ ...options, ...(replicas > 1 && { redisUrl: redis.url }) }));
    }
  });
  afterAll(async () => {
    await Promise.all(servers.map((server) => server.kill()));
    await Promise.all(stores.map((store) => store.stop()));
  });

  /** Instances are spread over the replicas. */
  async function fleet(size: number, declaration: PolicyDeclaration) {
    const policy = randomUUID();
    const optionsOf = (at: number) => ({
      url: servers[at % replicas]!.url,
      token,
      policies: { [policy]: declaration },
      timeout: 5000,
    });
    async function join(at: number) {
      const limiter = createLimiter({ ...optionsOf(at), logger });
      onTestFinished(() => limiter.close());
      await until('the limiter to connect', () => limiter.status === 'connected');
      return limiter;
    }
    const limiters = [];
    while (limiters.length < size) limiters.push(await join(limiters.length));
    return { policy, limiters, join, optionsOf };
  }

  it('runs no more than maxConcurrent calls in all, and serves every one that waits', async () => {
    const { policy, limiters } = await fleet(3, { ...roomy, ...waits, maxConcurrent: 2 });
    let [running, peak] = [0, 0];
    const calls = Array.from({ length: 60 }, async (_, call) => {
      using decision = await limiters[call % 3]!.take(policy, 'k');
      peak = Math.max(peak, ++running);
      await sleep(10);
      running--;
      return decision.reason;
    });
    expect(new Set(await Promise.all(calls))).toEqual(new Set(['ok']));
    expect(peak).toBe(2);
    expect(limiters[0]!.stats().policies[0]).toMatchObject({ admitted: 20, remoteDecisions: 20 });
  });

  it('counts in each instance with that concurrencyScope', async () => {
    const declaration = { ...roomy, maxConcurrent: 1, concurrencyScope: 'instance' } as const;
    const { policy, limiters } = await fleet(2, declaration);
    const reasons = [];
    for (const at of [0, 1, 0]) reasons.push((await limiters[at]!.take(policy, 'k')).reason);
    expect(reasons).toEqual(['ok', 'ok', 'concurrency']);
  });

  it("keeps a long call's slot, and frees a dead instance's", async () => {
    const { policy, limiters, optionsOf } = await fleet(1, { ...roomy, maxConcurrent: 1 });
    const service = await Service.start(optionsOf(1));
    onTestFinished(async () => void (await service.child.kill()));
    expect(await service.burst(policy, 'k')).toMatchObject([{ allowed: true }]);
    await sleep(5500);
    expect(await limiters[0]!.take(policy, 'k')).toMatchObject({ reason: 'concurrency' });
    await service.child.kill();
    const isFree = async () => (await limiters[0]!.take(policy, 'k')).allowed;
    await until('the slot to come back', isFree, { timeoutMs: 10_000 });
  });

  it('gives the slot back when the tokens are refused, and counts slots in shadow mode', async () => {
    const { policy, limiters } = await fleet(2, {
      capacity: 2,
      refill: 1,
      per: '1h',
      maxConcurrent: 1,
    });
    const [one, other] = [limiters[0]!, limiters[1]!];
    (await one.take(policy, 'k')).release();
    const refusal = () => other.take(policy, 'k', { cost: 2 });
    await until('a refusal for tokens', async () => (await refusal()).reason === 'exhausted');
    await until('the slot', async () => (await one.take(policy, 'k')).allowed);

    const shadow = await fleet(2, { ...roomy, maxConcurrent: 1, mode: 'shadow' });
    const totals = () => shadow.limiters.map((limiter) => limiter.stats().policies[0]!);
    for (const [at, limiter] of shadow.limiters.entries()) {
      expect((await limiter.take(shadow.policy, 'k')).allowed).toBe(true);
      await until('the call to count', () => totals()[at]!.admitted);
    }
    expect(totals().map(({ shadowRejected }) => shadowRejected)).toEqual([0, 1]);
  });

  it('pauses a key for every instance, for /check, and through a restart', async () => {
    const { policy, limiters, join } = await fleet(2, { ...roomy, secretKeys: true });
    await limiters[0]!.pause(policy, 'k', '1h');
    await limiters[0]!.pause(policy, 'k', '1s');
    const expectPaused = ({ reason, retryAfterMs }: Pick<Decision, 'reason' | 'retryAfterMs'>) =>
      expect([reason, Math.round(retryAfterMs! / 600_000)]).toEqual(['paused', 6]);
    const check = async () =>
      (await servers.at(-1)!.api.request('POST', '/check', { body: { policy, key: 'k' } })).body;
    await until(
      'the pause to spread',
      () => limiters[1]!.takeNow(policy, 'k')?.reason === 'paused',
    );
    expectPaused(await limiters[1]!.take(policy, 'k'));
    expectPaused(await check());
    expect((await limiters[1]!.take(policy, 'another')).allowed).toBe(true);

    await servers.at(-1)!.stop();
    await limiters[1]!.pause(policy, 'in the outage', '1h');
    await servers.at(-1)!.start();
    expectPaused(await check());
    const newcomer = await join(1);
    expectPaused(await newcomer.take(policy, 'k'));
    await until(
      'the later pause',
      () => newcomer.takeNow(policy, 'in the outage')?.reason === 'paused',
    );
  });
});
