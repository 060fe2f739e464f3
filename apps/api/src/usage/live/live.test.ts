import * as testbed from '@spillway/testbed';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Writable } from 'node:stream';
import { describe, expect, it, onTestFinished } from 'vitest';
import { SYSTEM_ACTOR } from '../../access';
import { startTestApi, useTestApi } from '../../testing';
import { frame, newPolicy, Reporter, row, thisSecond } from '../testing/reporter';
import { LiveStream } from './live-stream';

async function listen(serverUrl: string, token: string) {
  const leaving = new AbortController();
  onTestFinished(() => leaving.abort());
  const response = await fetch(`${serverUrl}/api/v1/live`, {
    headers: { authorization: `Bearer ${token}` },
    signal: leaving.signal,
  });
  let text = '';
  const ended = response
    .body!.pipeThrough(new TextDecoderStream())
    .pipeTo(new WritableStream({ write: (part) => void (text += part) }))
    .catch(() => {});
  const events = () => [...text.matchAll(/^data: (.*)\n\n/gm)].map(([, json]) => JSON.parse(json!));
  const next = (type: string) =>
    testbed.until(`a ${type} event`, () => events().find((event) => event.type === type));
  await next('hello');
  return { events, next, ended };
}

async function expectNewsOfUsage(
  stream: Awaited<ReturnType<typeof listen>>,
  reporter: Reporter,
  policy: string,
) {
  const news = () => stream.events().filter(({ type }) => type === 'usage').length;
  await stream.next('usage');
  const before = news();
  await reporter.send(frame(policy, thisSecond(), [row('a', 1)]));
  await testbed.until('news of the report', () => news() > before);
}

describe('The live stream', () => {
  const api = useTestApi('embedded');

  it('carries usage, changes and heartbeats, and to a restricted token only its own policies', async () => {
    const [own, foreign] = [await newPolicy(api), await newPolicy(api)];
    const all = await listen(api.serverUrl, api.token);
    const restricted = await listen(api.serverUrl, (await api.as('viewer', [own])).token!);
    await expectNewsOfUsage(restricted, new Reporter(api), own);

    for (const policy of [foreign, own]) await api.patch(`/policies/${policy}`, { capacity: 11 });
    for (const policy of [foreign, own]) api.provider(LiveStream).announce('alerts', policy);
    expect(await all.next('policies')).toMatchObject({ policies: [foreign] });
    await testbed.until('the announcement', () =>
      restricted.events().some(({ topic }) => topic === 'alerts'),
    );
    await api.runJob('live-heartbeat');
    await restricted.next('heartbeat');
    expect(await restricted.next('policies')).toMatchObject({ policies: [own] });
    expect(JSON.stringify(restricted.events())).not.toContain(foreign);
  });

  it('tells admins alone of a change to access', async () => {
    const viewer = await listen(api.serverUrl, (await api.as('viewer')).token!);
    const admin = await listen(api.serverUrl, api.token);
    await api.runJob('live-audit');
    await api.createToken('sdk');
    await testbed.until('the change', () => admin.events().some(({ topic }) => topic === 'access'));
    await api.runJob('live-heartbeat');
    await testbed.until('a later event', () => viewer.events().at(-1).type === 'heartbeat');
    expect(viewer.events().map(({ topic }) => topic)).not.toContain('access');
  });

  it('ends when its token is revoked, and when the server stops', async () => {
    const { id, token } = await api.post('/tokens', { name: 'wall screen', role: 'viewer' });
    const [revoked, other] = [
      await listen(api.serverUrl, token),
      await listen(api.serverUrl, api.token),
    ];
    await api.delete(`/tokens/${id}`);
    await revoked.ended;
    expect(revoked.events().at(-1)).toEqual({ type: 'end', reason: 'revoked' });
    await api.restart();
    await other.ended;
    expect(other.events().at(-1)).toEqual({ type: 'end', reason: 'shutdown' });
  });

  it('cuts off a reader that has stopped reading', () => {
    const stalled = new Writable({ write: () => {} });
    const live = api.provider(LiveStream);
    live.open(stalled, SYSTEM_ACTOR);
    let maxBuffered = 0;
    for (let version = 0; version < 2000; version++) {
      live.send({ type: 'policies', version, policies: ['p'.repeat(1000)] });
      maxBuffered = Math.max(maxBuffered, stalled.writableLength);
    }
    expect(stalled.destroyed).toBe(true);
    expect(maxBuffered).toBeLessThan(1.01 * 2 ** 20);
  });

  describe.runIf(testbed.canRun('The live stream through nginx', 'nginx'))('through nginx', () => {
    it('is not held back by default settings', async () => {
      const owner = testbed.unprivilegedFolder('nginx');
      const port = await testbed.freePort();
      const folders = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi']
        .map((name) => `${name}_temp_path ${name};`)
        .join('');
      const site = `server { listen 127.0.0.1:${port}; location / { proxy_pass ${api.serverUrl}; } }`;
      writeFileSync(
        join(owner.cwd, 'nginx.conf'),
        `daemon off; pid pid; events {} http { access_log off; ${folders} ${site} }`,
      );
      const nginx = new testbed.Child(
        testbed.programPath('nginx'),
        ['-p', owner.cwd, '-c', 'nginx.conf', '-e', 'stderr'],
        owner,
      );
      onTestFinished(async () => void (await nginx.stop()));
      await nginx.until('nginx to listen', () => testbed.isListening(port));
      const stream = await listen(`http://127.0.0.1:${port}`, api.token);
      const policy = await newPolicy(api);
      expect(await stream.next('policies')).toMatchObject({ policies: [policy] });
    });
  });
});

describe.runIf(testbed.canRun('The live stream across replicas', 'postgres', 'redis'))(
  'The live stream across replicas',
  () => {
    it('has the usage, changes and announcements of the other', async () => {
      const redis = await testbed.startRedis();
      const first = await startTestApi('postgres', { REDIS_URL: redis.url });
      const second = await first.startReplica();
      onTestFinished(async () => {
        await Promise.all([first.stop(), second.stop()]);
        await redis.stop();
      });
      const stream = await listen(second.serverUrl, second.token);
      const policy = await newPolicy(first);
      expect(await stream.next('policies')).toMatchObject({ policies: [policy] });
      await expectNewsOfUsage(stream, new Reporter(first), policy);
      first.provider(LiveStream).announce('alerts');
      await testbed.until('the announcement', () =>
        stream.events().some(({ topic }) => topic === 'alerts'),
      );
    });
  },
);
