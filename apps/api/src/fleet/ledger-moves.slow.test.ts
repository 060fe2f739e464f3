import { nextResetEpochUs } from '@spillway/bucket';
import { canRun, query, startRedis, tempFolder, until, withinOneMonth } from '@spillway/testbed';
import { createWriteStream, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { Database, Settings } from '../platform';
import { restoreBackup } from '../platform/backup/restore-backup';
import { writeBackup } from '../platform/backup/write-backup';
import type { Environment } from '../platform/settings';
import { TestApi, emptyDatabase, type DatabaseKind } from '../testing';
import { WireClient } from './testing/wire-client';

const QUOTA = { api: { capacity: 100, resets: 'month' } };

let redis: Awaited<ReturnType<typeof startRedis>>;
const test = (title: string, run: () => Promise<void>) => it(title, withinOneMonth(run), 180_000);

async function start(environment: Environment) {
  const api = await new TestApi().start(environment);
  onTestFinished(() => api.stop());
  return api;
}

async function spend(api: TestApi, tokens: number, key = 'k') {
  const client = await until('the ledger', () => WireClient.join(api, QUOTA));
  return until('a grant', async () => [await client.served('api', key, tokens)]).then(([n]) => n);
}

/** Replicas keep their claim on the ledger when they stop. This saves waiting for it to run out. */
async function stopReplicas(api: TestApi) {
  await api.stop();
  await query(api.environment.DATABASE_URL!, `UPDATE ledger_owner SET renewed_at = 'epoch'`);
}

async function backUp(api: TestApi) {
  const file = join(tempFolder('backup'), 'backup.gz');
  await writeBackup(api.database, createWriteStream(file));
  return file;
}

async function restore(file: string, kind: DatabaseKind, then?: (database: Database) => unknown) {
  const environment = await emptyDatabase(kind);
  const database = await Database.open(new Settings(environment));
  await restoreBackup(database, file);
  await then?.(database);
  await database.close();
  return environment;
}

describe.runIf(canRun('Moves of the ledger', 'postgres', 'redis'))('a quota', () => {
  beforeAll(async () => void (redis = await startRedis()));
  afterAll(() => redis.stop());
  const onRedis = async () => ({ ...(await emptyDatabase('postgres')), REDIS_URL: redis.url });

  test('outlives a Redis that restarts empty, is down, or restarts from an older file', async () => {
    const api = await start(await onRedis());
    expect(await spend(api, 10)).toBe(10);
    await redis.restart({ keepData: false });
    expect(await spend(api, 10)).toBe(10);
    await until('Redis', async () => !(await api.get('/fleet')).ledger.problem);
    await spend(api, 10);
    await until('a copy in Redis', async () =>
      String(await redis.call('KEYS', '*')).includes('"k"'),
    );
    await redis.call('SAVE');
    expect(await spend(api, 10)).toBe(10);
    await redis.child.kill();
    expect(await spend(api, 10)).toBe(10);
    await redis.start();
    await until('Redis', async () => !(await api.get('/fleet')).ledger.problem);
    expect(await spend(api, 100)).toBe(50);
  });

  test('is in a backup of replicas, and goes with them to one server and back', async () => {
    const replica = await start(await onRedis());
    await spend(replica, 30);
    const file = await backUp(replica);
    await stopReplicas(replica);
    expect(await spend(await start(await restore(file, 'embedded')), 100)).toBe(70);

    const single = await start({ ...replica.environment, REDIS_URL: undefined });
    expect(await spend(single, 30)).toBe(30);
    await single.stop();
    expect(await spend(await start(replica.environment), 100)).toBe(40);
  });

  test('keeps its newer balance when an old backup is restored beside a live Redis', async () => {
    const single = await start(await emptyDatabase('postgres'));
    await spend(single, 10);
    await spend(single, 20, 'only in the backup');
    const file = await backUp(single);
    await single.stop();
    const replica = await start({ ...single.environment, REDIS_URL: redis.url });
    await spend(replica, 80);
    await spend(replica, 40, 'only in Redis');
    await until('a copy', async () =>
      String(await redis.call('KEYS', '*')).includes('only in Redis'),
    );

    const restored = await start({ ...(await restore(file, 'postgres')), REDIS_URL: redis.url });
    expect(await spend(restored, 100)).toBe(10);
    expect(await spend(restored, 100, 'only in the backup')).toBe(80);
    expect(await spend(restored, 100, 'only in Redis')).toBe(60);
    // The copy spends nothing of the original's.
    expect(await spend(replica, 100)).toBe(10);
  });

  /*
   * Version 0.1.0 made these files. In each of three policies of capacity 100, every key but the
   * last took 30 tokens; then each had done to it what its name says. `replicas` went on from there.
   */
  describe('that version 0.1.0 stored', () => {
    const fixture = (name: string) => join(import.meta.dirname, 'fixtures', `0.1.0-${name}`);
    const MADE_AT_MS = Date.UTC(2027, 0, 1);
    const LEFT = {
      a: 70,
      b: 70,
      'a\0': 70,
      '\ud800': 70,
      ['x'.repeat(512)]: 70,
      twice: 30,
      refilled: 100,
      refunded: 80,
      blocked: 70,
      unseen: 100,
    };
    /** So that the month in which they were made is this one. */
    const redated = (text: string) =>
      text.replaceAll(
        String(nextResetEpochUs({ resets: 'month' }, MADE_AT_MS * 1000)),
        String(nextResetEpochUs({ resets: 'month' }, Date.now() * 1000)),
      );

    async function redateJournal(database: Database) {
      const rows = await database.query<any>('SELECT id, accounts FROM ledger_segments');
      expect(rows.length).toBeGreaterThan(1);
      for (const { id, accounts } of rows) {
        const text = gzipSync(redated(String(gunzipSync(accounts))));
        await database.query('UPDATE ledger_segments SET accounts = $2 WHERE id = $1', [id, text]);
      }
    }

    async function expectLeft(api: TestApi, left: Record<string, number>, policies: string[]) {
      const client = await until('the ledger', () => WireClient.join(api, {}));
      const years = Math.floor((Date.now() - MADE_AT_MS) / (366 * 86_400_000));
      for (const policy of policies) {
        await api.post(`/policies/${policy}/keys/unblock`, { key: 'blocked' });
        const answers = await client.askAll(Object.keys(left).map((key) => ({ policy, key })));
        const refilled = policy === 'slow' ? Math.max(0, years) : 0;
        expect(answers.map(({ spent }) => 100 - spent!)).toEqual(
          Object.values(left).map((tokens) => Math.min(100, tokens + refilled)),
        );
        // Its lease of 5 is written off or given back, and its 30 stay spent.
        expect((await client.ask({ policy, key: 'leased' })).spent).toBeGreaterThanOrEqual(
          30 - refilled,
        );
      }
      expect(await api.get('/policies/monthly/balance?key=pro')).toMatchObject({
        capacity: 500,
        remaining: 200,
      });
    }
    const ALL = ['monthly', 'lifetime', 'slow'];
    const QUOTAS = ['monthly', 'lifetime'];

    test('in its journal moves to the database whole, and its rates stay', async () => {
      const api = await start(
        await restore(fixture('one-server.backup.gz'), 'embedded', redateJournal),
      );
      const withoutJournal = await restore(await backUp(api), 'postgres', (database) =>
        database.query('DELETE FROM ledger_segments'),
      );
      await api.restart();
      await expectLeft(api, LEFT, ALL);
      await expectLeft(await start(withoutJournal), LEFT, QUOTAS);
    });

    test('in its journal moves straight to replicas', async () => {
      const environment = await restore(fixture('one-server.backup.gz'), 'postgres', redateJournal);
      await expectLeft(await start({ ...environment, REDIS_URL: redis.url }), LEFT, ALL);
    });

    test('in Redis moves to the database whole, before any key is asked for', async () => {
      const { installationId, keys } = JSON.parse(readFileSync(fixture('redis.json'), 'utf8'));
      await redis.call('FLUSHALL');
      await redis.call('MSET', ...Object.entries<string>(keys).flat().map(redated));
      const environment = await restore(fixture('replicas.backup.gz'), 'postgres', (database) =>
        database.prisma.installation.create({ data: { id: installationId } }),
      );
      const api = await start({ ...environment, REDIS_URL: redis.url });
      const file = await backUp(api);
      const left = { ...LEFT, 'on Redis': 45 };
      await expectLeft(api, left, ALL);
      await expectLeft(await start(await restore(file, 'postgres')), left, QUOTAS);
    });
  });
});
