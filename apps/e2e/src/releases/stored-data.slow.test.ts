import { createLimiter } from '@spillway/sdk';
import * as testbed from '@spillway/testbed';
import { execFileSync } from 'node:child_process';
import { copyFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, it, onTestFinished } from 'vitest';
import { command } from '../operations/testing/commands';
import { fixturePath, recordingOf, RELEASES, unpack, type Recording } from './testing/fixtures';
import * as sample from './testing/sample-data';

const SET_CLOCK = pathToFileURL(join(import.meta.dirname, 'testing/set-clock.js')).href;
const hasServers = testbed.canRun('Upgrades on servers', 'postgres', 'redis');

async function startOn(options: testbed.ServerOptions, { recordedAtMs }: Recording) {
  const server = await testbed.startServer({
    ...options,
    env: { ...sample.SAMPLE_ENVIRONMENT, CLOCK_STARTS_AT_MS: String(recordedAtMs) },
    nodeArgs: ['--import', SET_CLOCK],
  });
  onTestFinished(async () => void (await server.kill()));
  return server;
}

async function expectWhole({ url, api }: testbed.RunningServer, recording: Recording) {
  const { answers, viewerToken } = recording;
  expect(await sample.readAnswers(api, Object.keys(answers))).toMatchObject(answers);
  expect((await new testbed.ApiClient(url, viewerToken).get('/session')).role).toBe('viewer');
  const session = await new testbed.ApiClient(url).post('/session', sample.SAMPLE_USER);
  expect(session.role).toBe('admin');

  await testbed.until('the ledger', async () => !(await api.get('/fleet')).ledger.problem);
  const check = async (body: object) => (await api.request('POST', '/check', { body })).body;
  for (const key of ['acme', ...sample.AWKWARD_KEYS]) {
    expect(await check({ policy: 'credits', key }), key).toMatchObject({ remaining: 69 });
  }
  expect(await check({ policy: 'api', key: 'scraper' })).toMatchObject({ reason: 'blocked' });
  const secret = await api.post('/policies/secret/keys/lookup', { key: sample.SAMPLE_SECRET });
  expect(secret.limit.capacity).toBe(50);
  await api.patch('/policies/api', { capacity: 4 });
}

function unpackToFile(version: string, name: string) {
  const file = join(testbed.tempFolder('release'), name);
  writeFileSync(file, unpack(version, name));
  return file;
}

describe.each(RELEASES)('What version %s stored opens whole', (version) => {
  const oneServer = recordingOf(version, 'one-server');

  it('its data folder, where its YAML and CSV exports then change nothing', async () => {
    const dataDir = testbed.tempFolder('data');
    execFileSync('tar', ['--extract', '--no-same-owner', '--directory', dataDir], {
      input: unpack(version, 'data-folder.tar'),
    });
    const server = await startOn({ dataDir }, oneServer);
    const spillway = (...args: string[]) =>
      testbed.run(process.execPath, ['dist/cli/main.js', ...args, '--dry-run', '--json'], {
        env: { SPILLWAY_URL: server.url, SPILLWAY_TOKEN: server.adminToken },
      });
    const replies = await Promise.all([
      spillway('apply', unpackToFile(version, 'export.yaml')),
      spillway('overrides', 'import', 'api', unpackToFile(version, 'overrides.csv')),
    ]);
    for (const reply of replies) expect(reply).toContain('"changed":false');
    await expectWhole(server, oneServer);
  });

  it.runIf(hasServers)('its backup, restored into PostgreSQL', async () => {
    const databaseUrl = await testbed.freshDatabase();
    const restored = await command(['restore', fixturePath(version, 'backup.gz')], {
      DATABASE_URL: databaseUrl,
      ...sample.SAMPLE_ENVIRONMENT,
    });
    expect(restored).toMatchObject({ code: 0, output: expect.stringContaining('Restored') });
    await expectWhole(await startOn({ databaseUrl }, oneServer), oneServer);
  });

  it.runIf(hasServers)('its PostgreSQL database and its ledger in Redis', async () => {
    const [databaseUrl, redis] = await Promise.all([testbed.freshDatabase(), testbed.startRedis()]);
    onTestFinished(() => redis.stop({ keepData: false }));
    await testbed.query(databaseUrl, String(unpack(version, 'database.sql')));
    await redis.stop({ keepData: false });
    copyFileSync(fixturePath(version, 'redis.rdb'), redis.dumpFile);
    await redis.start();
    const recording = recordingOf(version, 'replicas');
    await expectWhole(await startOn({ databaseUrl, redisUrl: redis.url }, recording), recording);
  });

  it('its SDK’s snapshot file, at a start with no server', async () => {
    const limiter = createLimiter({
      url: `http://${testbed.LOOPBACK}:${await testbed.freePort()}`,
      token: 'unused',
      snapshotFile: unpackToFile(version, 'sdk-snapshot.json'),
      policies: { api: { capacity: 1, refill: 1 } },
      logger: { warn() {}, error() {}, info() {} },
    });
    onTestFinished(() => limiter.close());
    await limiter.ready();
    expect(await limiter.take('api', 'scraper')).toMatchObject({ reason: 'blocked' });
    for (const [key, capacity] of [
      ['big-co', 40],
      ['launch', 900],
      ['a\u0000b', 9],
      ['any', 3],
    ] as const) {
      expect((await limiter.take('api', key)).limit, key).toBe(capacity);
    }
  });
});
