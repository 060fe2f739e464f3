import { LIVE_PATH } from '@spillway/contracts';
import { createLimiter } from '@spillway/sdk';
import {
  ApiClient,
  canRun,
  freshDatabase,
  startProxy,
  startRedis,
  startServer,
  until,
  type FaultProxy,
  type RunningServer,
} from '@spillway/testbed';
import { beforeAll, describe, expect, it, onTestFinished } from 'vitest';

const QUIET = { info() {}, warn() {}, error() {} };

describe.runIf(canRun('Revocation on replicas', 'postgres', 'redis'))('On two replicas', () => {
  /** Each credential is ended on `near`, and is in use on `far`. */
  let near: RunningServer;
  let far: RunningServer;
  let farToRedis: FaultProxy;

  beforeAll(async () => {
    const [databaseUrl, redis] = await Promise.all([freshDatabase(), startRedis()]);
    farToRedis = await startProxy(redis.port);
    [near, far] = await Promise.all([
      startServer({ databaseUrl, redisUrl: redis.url }),
      startServer({ databaseUrl, redisUrl: farToRedis.reroute(redis.url) }),
    ]);
    return async () => {
      await Promise.all([near.kill(), far.kill(), farToRedis.stop()]);
      await redis.stop({ keepData: false });
    };
  }, 180_000);

  async function signedInFar() {
    const email = `${crypto.randomUUID()}@example.com`;
    const { url } = await near.api.post('/sign-in-links', { email, role: 'operator' });
    const { body, headers: replied } = await new ApiClient(far.url).request(
      'POST',
      '/session/link',
      {
        body: { token: url.split('#token=')[1] },
      },
    );
    const headers = { cookie: replied.get('set-cookie')!.split(';')[0]! };
    const stream = await fetch(far.url + LIVE_PATH, { headers });
    expect(stream.status).toBe(200);
    return { path: `/users/${body.user.id}`, headers, events: stream.text() };
  }
  type SignedIn = Awaited<ReturnType<typeof signedInFar>>;

  describe.each(['through Redis', 'with Redis out of reach'])('%s', (how) => {
    beforeAll(() => void (how === 'through Redis' || farToRedis.stall()));

    it('a revoked token loses its socket and its calls on the other replica', async () => {
      const { id, token } = await near.api.post('/tokens', { name: 'shop', role: 'sdk' });
      const policies = { api: { capacity: 5, refill: 1, scope: 'instance' } } as const;
      const limiter = createLimiter({ url: far.url, token, policies, logger: QUIET });
      onTestFinished(() => limiter.close());
      await until('the instance to connect', () => limiter.status === 'connected');

      await near.api.delete(`/tokens/${id}`);
      await until('the instance to be turned away', () => limiter.status === 'unauthorised');
      const body = { policy: 'api', key: 'k' };
      const check = await new ApiClient(far.url, token).request('POST', '/check', { body });
      expect(check.status).toBe(401);
    });

    it.each([
      ['removing a user', ({ path }: SignedIn) => near.api.delete(path), 401],
      ['a password reset', ({ path }: SignedIn) => near.api.post(`${path}/password-reset`), 401],
      ['a lower role', ({ path }: SignedIn) => near.api.patch(path, { role: 'viewer' }), 403],
      [
        'signing out',
        ({ headers }: SignedIn) =>
          new ApiClient(near.url).request('DELETE', '/session', { headers }),
        401,
      ],
    ])('%s ends the stream and the changes on the other replica', async (_, revoke, status) => {
      const user = await signedInFar();
      await revoke(user);
      expect(await user.events).toContain('"reason":"revoked"');
      const change = await new ApiClient(far.url).request('PUT', '/policies/late', {
        headers: user.headers,
        body: { capacity: 1, refill: 1 },
      });
      expect(change.status).toBe(status);
    });
  });
});
