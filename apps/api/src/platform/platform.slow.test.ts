import { canRun, query, startProxy, startRedis, startRedisCluster, until } from '@spillway/testbed';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { TokensService } from '../access/tokens.service';
import {
  describeOnEachDatabase,
  emptyDatabase,
  startTestApi,
  TestApi,
  useTestApi,
} from '../testing';
import { Broadcast, Jobs, Locks, Topic } from '.';
import { migrate, shippedMigrations } from './database/migrations';

describeOnEachDatabase('The platform', (kind) => {
  const api = useTestApi(kind);
  const count = async (table: string) => (await api.database.query(`SELECT FROM ${table}`)).length;

  it.each([
    ['broken JSON', '{"name":', 400, 'not valid JSON'],
    ['bytes that are not UTF-8', new Uint8Array([0x22, 0xff, 0x22]), 400, 'not valid JSON'],
    ['deep nesting', `${'['.repeat(100_000)}${']'.repeat(100_000)}`, 400, 'nested more than 32'],
    ['too large a body', `"${'a'.repeat(1024 * 1024)}"`, 413, '1,048,576 bytes'],
    ['no body', undefined, 400, 'name: '],
    ['a member named __proto__', '{"name":"a","role":"sdk","__proto__":{}}', 400, '__proto__'],
  ])('answers %s with a problem document', async (_, body, status, detail) => {
    const reply = await api.request('POST', '/tokens', { body });
    expect(reply.headers.get('content-type')).toContain('application/problem+json');
    expect(reply.body).toMatchObject({ status, detail: expect.stringContaining(detail) });
  });

  it.each([
    ['GET', '/nowhere', 404],
    ['POST', '/nowhere', 404],
    ['DELETE', '/tokens/%ff', 400],
    ['DELETE', '/tokens/%00', 404],
    ['GET', '/tokens?limit=1001', 400],
  ])('answers %s %s with the problem %i', async (method, path, status) => {
    expect((await api.request(method, path)).body).toMatchObject({ status, type: 'about:blank' });
  });

  it.each([
    [{ parent: { key: 'all' } }, 'parent.policy: is required'],
    [{ mode: 'Shadow' }, 'mode: must be one of enforce, shadow, off'],
    [{ overrides: null }, 'overrides: must be a list, and is empty'],
    [{ maxQueue: 2e6 }, 'maxQueue: must be at most 1,000,000'],
    [{ overrides: [{ key: 'k', expiresAt: '2031-02-28' }] }, 'must be a time with its zone'],
  ])('says in plain words what is wrong with %j', async (fields, detail) => {
    const body = { policies: { api: { capacity: 1, refill: 1, ...fields } } };
    expect((await api.request('POST', '/config/apply', { body })).body.detail).toContain(detail);
  });

  it('reads JSON whatever Content-Type says', async () => {
    const headers = { 'content-type': 'application/x-www-form-urlencoded' };
    expect(await api.post('/tokens', '{"name":"curl","role":"sdk"}', headers)).toMatchObject({
      name: 'curl',
    });
  });

  it('keeps the cause of an internal error for the log', async () => {
    vi.spyOn(process.stderr, 'write').mockReturnValueOnce(true);
    vi.spyOn(api.provider(TokensService), 'list').mockRejectedValueOnce(
      new Error('the inner cause'),
    );
    const { body } = await api.request('GET', '/tokens');
    expect(body).toMatchObject({ status: 500, detail: expect.not.stringContaining('inner') });
    const logged = JSON.parse(api.logs.find((line) => line.includes('the inner cause'))!);
    expect(body.detail).toContain(logged.requestId);
  });

  it('loses no commit, and keeps no rolled-back row, among parallel transactions', async () => {
    await api.database.query('CREATE TABLE trial (id int PRIMARY KEY, padding text)');
    await Promise.allSettled(
      Array.from({ length: 60 }, (_, id) =>
        id % 2
          ? api.database.transaction(async (tx) => {
              await tx.$executeRaw`INSERT INTO trial VALUES (${id})`;
              await tx.$queryRaw`SELECT 1 / ${id % 3}::int`;
            })
          : api.database.sqlTransaction(async (sql) => {
              await sql.query('INSERT INTO trial VALUES ($1)', [id]);
              await sql.query('SELECT 1 / $1::int', [id % 3]);
            }),
      ),
    );
    expect(await count('trial')).toBe(40);
  });

  it("does not let a new connection inherit a dead one's transaction", async () => {
    const client = await api.database.pool.connect();
    await client.query('BEGIN; INSERT INTO trial VALUES (100)');
    client.release(true);
    expect(await count('trial')).toBe(40);
  });

  describe.runIf(kind === 'embedded')('the embedded database', () => {
    it('flushes every commit to disk', async () => {
      const before = api.database.embedded!.fsyncs;
      for (let id = 200; id < 220; id++)
        await api.database.query('INSERT INTO trial VALUES ($1)', [id]);
      expect(api.database.embedded!.fsyncs - before).toBeGreaterThanOrEqual(20);
    });

    it('reuses the space of rewritten rows', async () => {
      const sizes = [];
      await api.database.query(
        `INSERT INTO trial SELECT generate_series(1000, 5000), repeat('x', 100)`,
      );
      for (let round = 0; round < 5; round++) {
        await api.database.query('UPDATE trial SET id = -id');
        await api.runJob('database-upkeep');
        const [row] = await api.database.query(`SELECT pg_relation_size('trial')::int AS bytes`);
        sizes.push(row!.bytes as number);
      }
      expect(sizes[4]).toBeLessThan(1.2 * sizes[0]!);
    });

    it('refuses a second server on its folder', async () => {
      await expect(api.startReplica()).rejects.toThrow('Another Spillway process is using');
    });
  });

  describe('migrations', () => {
    const apply = (migrations = shippedMigrations()) =>
      api.database.sqlTransaction((sql) => migrate(sql, migrations));
    const later = (name: string, script: string) => ({ name, script, checksum: name });

    it('apply once, and all or not at all', async () => {
      const batch = [later('9001_a', 'DELETE FROM trial'), later('9002_b', 'nonsense')];
      await expect(apply([...shippedMigrations(), ...batch])).rejects.toThrow(
        'Migration 9002_b failed',
      );
      expect(await count('trial')).toBeGreaterThan(0);
      expect(await apply()).toEqual([]);
    });

    it('refuse a database from a newer version, or with another history', async () => {
      await expect(apply(shippedMigrations().slice(0, -1))).rejects.toThrow(
        'newer version of Spillway',
      );
      const edited = shippedMigrations().map((migration) => ({ ...migration, checksum: 'edited' }));
      await expect(apply(edited)).rejects.toThrow('different migration 0001_platform');
    });
  });

  it('finishes a request in flight before it stops', async () => {
    const list = vi.spyOn(api.provider(TokensService), 'list');
    list.mockImplementationOnce(async (page) => {
      void api.stop();
      await sleep(100);
      return api.provider(TokensService).list(page);
    });
    expect((await api.get('/tokens')).items).toHaveLength(1);
    await api.stop();
    await expect(api.get('/tokens')).rejects.toThrow('fetch failed');
  });
});

describe.runIf(canRun('The platform on several replicas', 'postgres', 'redis'))('Replicas', () => {
  const stopAfterTest = <Stoppable extends { stop(): Promise<unknown> }>(thing: Stoppable) => {
    onTestFinished(async () => void (await thing.stop()));
    return thing;
  };

  it.each([
    ['Redis', startRedis],
    ['Redis Cluster', startRedisCluster],
  ])(
    'start together, share hints through %s, and run a single job on one of them',
    async (_, startStore) => {
      const redis = stopAfterTest(await startStore());
      const environment = { ...(await emptyDatabase('postgres')), REDIS_URL: redis.url };
      const replicas = (await Promise.all([0, 1].map(() => new TestApi().start(environment)))).map(
        stopAfterTest,
      );

      const topic = new Topic<string>('trial');
      const heard = replicas.map((): string[] => []);
      for (const [index, replica] of replicas.entries()) {
        replica.provider(Broadcast).subscribe(topic, (word) => heard[index]!.push(word));
        await replica.provider(Broadcast).subscribed();
      }
      replicas[0]!.provider(Broadcast).publish(topic, 'once');
      await expect.poll(() => heard, { timeout: 30_000 }).toEqual([['once'], ['once']]);
      await redis.restart();
      await until('hints to flow again', () => {
        replicas[0]!.provider(Broadcast).publish(topic, 'again');
        return heard[1]!.includes('again');
      });

      expect(await replicas[0]!.provider(Locks).claim('trial', 60_000)).toBe(true);
      expect(await replicas[1]!.provider(Locks).claim('trial', 60_000)).toBe(false);
      expect(await replicas[0]!.provider(Locks).claim('trial', -1)).toBe(true);
      expect(await replicas[1]!.provider(Locks).claim('trial', 60_000)).toBe(true);

      const ranOn: TestApi[] = [];
      const jobs = replicas.map((replica) =>
        replica.provider(Jobs).everyOnOneReplica('trial', 3_600_000, () => ranOn.push(replica)),
      );
      const runBoth = () => Promise.all(jobs.map((job) => job.runNow()));
      await runBoth();
      expect(ranOn).toHaveLength(1);
      await ranOn[0]!.stop();
      await until(
        'the other replica to take over',
        async () => (await runBoth()) && ranOn.length > 1,
      );
      expect(ranOn[1]).not.toBe(ranOn[0]);
    },
  );

  it('answer 503 while the database is away, and recover by themselves', async () => {
    const url = (await emptyDatabase('postgres')).DATABASE_URL!;
    await query(
      url,
      `ALTER DATABASE ${new URL(url).pathname.slice(1)} SET timezone = 'Asia/Tokyo'`,
    );
    const proxy = stopAfterTest(await startProxy(Number(new URL(url).port)));
    const api = stopAfterTest(await startTestApi('postgres', { DATABASE_URL: proxy.reroute(url) }));
    const statusOf = async (path: string) => (await fetch(api.serverUrl + path)).status;
    const viewer = await api.as('viewer');
    await viewer.get('/session');
    const [stored] = await query(
      url,
      'SELECT abs(extract(epoch FROM now() - created_at)) AS age FROM api_tokens',
    );
    expect(Number(stored!.age)).toBeLessThan(3600);

    const quiet = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
    onTestFinished(() => quiet.mockRestore());
    proxy.refuse();
    expect([await statusOf('/healthz'), await statusOf('/readyz')]).toEqual([200, 503]);
    expect((await api.request('GET', '/tokens')).status).toBe(503);
    expect(
      (await api.request('POST', '/tokens', { body: { name: 'a', role: 'sdk' } })).status,
    ).toBe(503);
    expect((await viewer.request('GET', '/tokens')).status, 'a known token is still known').toBe(
      403,
    );
    proxy.heal();
    await until('readiness', async () => (await statusOf('/readyz')) === 200);
    expect((await api.get('/tokens')).items).toHaveLength(1);

    api.database.dropSilentConnections(200);
    const silenced = api.database.sqlTransaction((sql) => {
      proxy.drop();
      return sql.query('DELETE FROM api_tokens');
    });
    await expect(silenced).rejects.toThrow('The database did not answer');
    proxy.heal();
    proxy.cut();
  });
});
