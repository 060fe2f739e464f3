import {
  ApiClient,
  canRun,
  Child,
  freePort,
  freshDatabase,
  query,
  startServer,
  tempFolder,
  until,
  type RunningServer,
} from '@spillway/testbed';
import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import type { Recording } from '../releases/testing/fixtures';
import { addSampleData, readAnswers, SAMPLE_USER } from '../releases/testing/sample-data';
import { command, SERVER_SCRIPT, startCommand } from './testing/commands';

const dataDir = tempFolder('data');
const embedded = { SPILLWAY_DATA_DIR: dataDir, PORT: '0' };
let server: RunningServer;

const oneLine = (text: string) => ({
  code: 1,
  output: expect.stringMatching(new RegExp(`^spillway: .*${text}.*\\n$`)),
});

beforeAll(async () => {
  const first = startCommand([], embedded);
  await until(
    'the first start to be under way',
    () => existsSync(join(dataDir, 'postgres.initialising/base')),
    { intervalMs: 2 },
  );
  await first.kill();
  server = await startServer({ dataDir });
});
afterAll(() => server.stop());

describe('A server', () => {
  it('starts after a first start that was killed, and prints the set-up link outside its log', async () => {
    const [, token] = await server.child.untilOutput(/^http:.*\/setup\/#token=(.*)$/m);
    expect(await new ApiClient(server.url).post('/links/inspect', { token })).toMatchObject({
      purpose: 'setup',
    });
    const logged = server.child.output.split('\n').filter((line) => line.startsWith('{'));
    expect(logged.map((line) => JSON.parse(line).msg)).toContain('Listening');
    expect(logged.join()).not.toContain(token);
  });

  it('says in one line why it cannot start', async () => {
    expect(await command([], { PORT: 'eighty' })).toEqual(oneLine('PORT must be a whole number'));
    expect(await command([], { ...embedded, PORT: String(server.port) })).toEqual(
      oneLine('already in use'),
    );
    expect(await command([], embedded)).toEqual(oneLine('Another Spillway process is using'));
    const DATABASE_URL = `postgresql://user:hunter2@127.0.0.1:${await freePort()}/spillway`;
    const unreachable = await command([], { PORT: '0', DATABASE_URL });
    expect(unreachable).toEqual(oneLine('DATABASE_URL: connect ECONNREFUSED'));
    expect(unreachable.output).not.toContain('hunter2');
  });

  it('keeps every acknowledged change through kill -9', async () => {
    const acknowledged: string[] = [];
    const writers = Array.from({ length: 4 }, async () => {
      for (;;)
        acknowledged.push((await server.api.post('/tokens', { name: 'kept', role: 'sdk' })).id);
    });
    const ended = Promise.allSettled(writers);
    await until('some changes', () => acknowledged.length >= 30);
    await server.kill();
    await ended;
    await server.start();
    const { items } = await server.api.get('/tokens?limit=1000');
    expect(items.map(({ id }: any) => id)).toEqual(expect.arrayContaining(acknowledged));
  });
});

describe('With data in it', () => {
  const folder = tempFolder('backups');
  const backup = join(folder, 'whole.gz');
  const monthOfSample = new Date().getUTCMonth();
  let recording: Recording;
  beforeAll(async () => void (recording = await addSampleData(server.api)));

  it('a backup is taken while it runs, for its owner alone to read', async () => {
    expect(await command(['backup', backup], embedded)).toMatchObject({ code: 0 });
    expect(statSync(backup).mode & 0o777).toBe(0o600);
  });

  it('a backup that fails leaves the earlier one alone', async () => {
    const before = readFileSync(backup);
    const mistyped = { SPILLWAY_DATA_DIR: `${dataDir}-typo` };
    expect(await command(['backup', backup], mistyped)).toEqual(oneLine('no Spillway data'));
    expect(readFileSync(backup)).toEqual(before);
    expect(readdirSync(folder)).toEqual(['whole.gz']);
  });

  describe.runIf(canRun('Restoring to a server', 'postgres'))('restoring', () => {
    it('moves the installation to a PostgreSQL server, once', async () => {
      const databaseUrl = await freshDatabase();
      const restore = () => command(['restore', backup], { DATABASE_URL: databaseUrl });
      expect(await restore()).toMatchObject({ code: 0 });
      expect(await restore()).toEqual(oneLine('already used this database'));

      const moved = await startServer({ databaseUrl });
      onTestFinished(async () => void (await moved.stop()));
      const { answers, viewerToken } = recording;
      expect(await readAnswers(moved.api, Object.keys(answers))).toEqual(answers);
      const viewer = new ApiClient(moved.url, viewerToken);
      expect((await viewer.get('/policies/api/usage?window=1h')).totals).toMatchObject({
        admitted: 3,
        rejected: 2,
      });
      await moved.api.patch('/policies/api', { capacity: 4 });
      const { body } = await moved.api.request('POST', '/check', {
        body: { policy: 'org', key: 'all' },
      });
      // The sample's three calls count against a monthly quota, until the month turns.
      const isSameMonth = new Date().getUTCMonth() === monthOfSample;
      expect(body.remaining, "a quota's spending moves too").toBeOneOf(
        isSameMonth ? [996] : [996, 997, 998, 999],
      );
    });

    it('refuses a damaged or newer backup, and changes nothing', async () => {
      const bytes = readFileSync(backup);
      const text = gunzipSync(bytes).toString();
      const DATABASE_URL = await freshDatabase();
      for (const [content, cause] of [
        ['key,capacity\n', 'not a whole Spillway backup'],
        [bytes.subarray(0, -20), '(unexpected end of file|not a whole)'],
        [gzipSync(text.replace(/^\[.*\n/m, '')), 'part of it is missing'],
        [
          gzipSync(text.replace('"migrations":[', '$&{"name":"9999_next","checksum":""},')),
          'newer version',
        ],
      ] as const) {
        const damaged = join(tempFolder(), 'damaged.gz');
        writeFileSync(damaged, content);
        expect(await command(['restore', damaged], { DATABASE_URL })).toEqual(oneLine(cause));
      }
      expect(
        await query(DATABASE_URL, `SELECT FROM pg_tables WHERE schemaname = 'public'`),
      ).toEqual([]);
    });
  });

  it("a lost admin password is reset from the server's machine", async () => {
    const { output } = await command(['reset-password', SAMPLE_USER.email], embedded);
    const [url, token] = output.trim().split('\n').at(-1)!.split('#token=');
    expect(url).toBe(`${server.url}/invite/`);
    const browser = new ApiClient(server.url);
    expect((await browser.request('POST', '/session', { body: SAMPLE_USER })).status).toBe(401);
    expect(
      (await browser.post('/session/invite', { token, password: 'a better password' })).role,
    ).toBe('admin');
  });

  it('it stops cleanly on SIGTERM', async () => {
    expect(await server.stop()).toEqual({ code: 0, signal: null });
    expect(server.child.output).not.toContain('"level":"error"');
  });

  it('it ends, and loses nothing, when the disk refuses its log', async () => {
    // The log's next write is far beyond this limit on the size of files.
    const limited = [
      '-c',
      'ulimit -f 1024; exec "$@"',
      'sh',
      process.execPath,
      SERVER_SCRIPT,
      'reset-password',
      SAMPLE_USER.email,
    ];
    const failing = new Child('sh', limited, { env: embedded });
    expect((await failing.exited).code).toBe(1);
    expect(failing.output).toContain('could not write to log file');
    await server.start();
    expect((await server.api.get('/policies/api')).capacity).toBe(3);
    expect((await server.api.get('/users')).items[0].hasPassword).toBe(true);
  });
});
