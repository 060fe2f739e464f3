import { credentials, status } from '@grpc/grpc-js';
import * as testbed from '@spillway/testbed';
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { emptyDatabase, TestApi } from '../../testing';
import { Ledger } from '../ledger/ledger';
import { freshName, hourly, WireClient } from '../testing/wire-client';

const { descriptorOf, until } = testbed;
const portOf = async (api: TestApi): Promise<number> => (await api.get('/envoy')).port;
const codesOf = ({ overallCode, statuses }: testbed.EnvoyAnswer) => [
  overallCode,
  ...statuses.map(({ code }) => code),
];
const headersOf = ({ responseHeadersToAdd }: testbed.EnvoyAnswer) =>
  Object.fromEntries(responseHeadersToAdd.map(({ key, value }) => [key, value]));

describe.runIf(testbed.canRun('Envoy', 'postgres', 'redis', 'openssl'))(
  "Envoy's service, on two replicas",
  () => {
    const [api, other] = [new TestApi(), new TestApi()];
    let redis: testbed.RedisServer;
    let envoy: testbed.EnvoyClient;
    beforeAll(async () => {
      redis = await testbed.startRedis();
      await api.start({
        ...(await emptyDatabase('postgres')),
        REDIS_URL: redis.url,
        SPILLWAY_ENVOY_PORT: '0',
      });
      await other.start(api.environment);
      envoy = await testbed.connectAsEnvoy(await portOf(api), (await api.as('sdk')).token);
    });
    afterAll(async () => {
      envoy.channel.close();
      await Promise.all([api.stop(), other.stop()]);
      await redis.stop();
    });

    async function connect(server: TestApi, token?: string) {
      const client = await testbed.connectAsEnvoy(await portOf(server), token);
      onTestFinished(() => client.channel.close());
      return client;
    }

    /** A new domain, with a policy for each pattern. */
    async function domainOf(policies: Record<string, object>) {
      const domain = freshName();
      const names = [];
      for (const [pattern, policy] of Object.entries(policies)) {
        names.push(freshName());
        await api.put(`/policies/${names.at(-1)}`, {
          ...policy,
          envoy: { domain, ...descriptorOf(pattern) },
        });
      }
      const question = (...texts: string[]) => ({ domain, descriptors: texts.map(descriptorOf) });
      return {
        domain,
        names,
        question,
        ask: (...texts: string[]) => envoy.ask(question(...texts)),
      };
    }

    it('states each limit, and refuses with the headers and the problem document', async () => {
      const { ask, names, domain } = await domainOf({ ip: hourly(1) });
      const admitted = await ask('ip=müller');
      expect(admitted.statuses).toEqual([
        {
          code: 'OK',
          currentLimit: { name: names[0], requestsPerUnit: 1, unit: 'HOUR' },
          limitRemaining: 0,
          durationUntilReset: { seconds: expect.closeTo(3600, -2), nanos: 0 },
        },
      ]);
      expect(headersOf(admitted)).toEqual({
        ratelimit: expect.stringMatching(/;r=0;t=\d+$/),
        'ratelimit-policy': `"${names[0]}";q=1;w=3600`,
      });
      const refused = await ask('ip=müller');
      expect(codesOf(refused)).toEqual(['OVER_LIMIT', 'OVER_LIMIT']);
      expect(Number(headersOf(refused)['retry-after'])).toBeCloseTo(3600, -2);
      expect(JSON.parse(`${refused.rawBody}`)).toMatchObject({ status: 429, reason: 'exhausted' });
      await expect
        .poll(async () => (await other.get(`/policies/${names[0]}/usage?key=müller`)).totals, {
          timeout: 30_000,
        })
        .toMatchObject({ admitted: 1, rejected: 1 });
      const { services } = await api.get(`/policies/${names[0]}/usage/sources`);
      expect(services).toMatchObject([{ service: `envoy:${domain}`, roundTripMs: null }]);
    });

    it('marks a descriptor that is paused, or whose parent is empty, though another refused', async () => {
      const parent = { policy: freshName(), key: 'all' };
      await api.put(`/policies/${parent.policy}`, hourly(1));
      const { ask, names } = await domainOf({
        ip: hourly(5),
        team: { ...hourly(5), parent },
        user: { ...hourly(1), per: '24h' },
      });
      await ask('ip=1', 'team=a', 'user=ada');
      await api.post('/check/pause', { policy: names[0], key: '1', duration: '10m' });
      const { statuses } = await ask('ip=1', 'team=a', 'user=ada');
      expect(statuses).toMatchObject([
        { code: 'OVER_LIMIT', durationUntilReset: { seconds: expect.closeTo(600, -2) } },
        { code: 'OVER_LIMIT', currentLimit: { name: parent.policy } },
        { code: 'OVER_LIMIT', currentLimit: { name: names[2] } },
      ]);
    });

    it('charges all descriptors or none, and marks each that is over', async () => {
      const { ask } = await domainOf({
        ip: hourly(5),
        user: hourly(1),
        'to=shop': { capacity: 1, resets: 'month' },
      });
      const all = ['ip=1', 'unknown=x', 'user=ada', 'to=shop'];
      expect(codesOf(await ask(...all))).toEqual(['OK', 'OK', 'OK', 'OK', 'OK']);
      const refused = await ask(...all);
      expect(codesOf(refused)).toEqual(['OVER_LIMIT', 'OK', 'OK', 'OVER_LIMIT', 'OVER_LIMIT']);
      expect(refused.statuses.map(({ currentLimit }) => currentLimit?.unit)).toEqual([
        'DAY',
        undefined,
        'HOUR',
        'MONTH',
      ]);
      expect((await ask('ip=1')).statuses[0]!.limitRemaining).toBe(3);
    });

    it("charges hits_addend, and a descriptor's own in its place", async () => {
      const { question } = await domainOf({ ip: hourly(10) });
      const { domain, descriptors } = question('ip=a', 'ip=b', 'ip=c');
      descriptors[1]!.hitsAddend = { value: 7 };
      descriptors[2]!.hitsAddend = { value: 0 };
      const { statuses } = await envoy.ask({ domain, descriptors, hitsAddend: 4 });
      expect(statuses.map(({ limitRemaining }) => limitRemaining)).toEqual([6, 3, 10]);
      descriptors[2]!.hitsAddend = { value: 2 ** 63 };
      expect(codesOf(await envoy.ask({ domain, descriptors: descriptors.slice(2) }))[0]).toBe(
        'OVER_LIMIT',
      );
    });

    it("takes a descriptor's own limit as the plan that has it, and lists any other", async () => {
      const plans = { gold: { capacity: 50, refill: 120, per: '2m' } };
      const { domain, names } = await domainOf({ ip: hourly(10, { plans }) });
      const remaining = async (ip: string, requestsPerUnit: number, unit: string) => {
        const descriptors = [{ ...descriptorOf(`ip=${ip}`), limit: { requestsPerUnit, unit } }];
        return (await envoy.ask({ domain, descriptors })).statuses[0]!.limitRemaining;
      };
      expect(await remaining('a', 1, 'SECOND')).toBe(49);
      expect(await remaining('b', 1, 'HOUR')).toBe(9);
      expect(await remaining('c', 7, 'DAY')).toBe(9);
      await expect
        .poll(async () => (await other.get('/envoy')).ignoredLimits, { timeout: 30_000 })
        .toMatchObject([{ policy: names[0], requests: 7, unit: 'day', calls: 1 }]);
    });

    it('charges a cost that comes afterwards into debt, and refunds negative hits', async () => {
      const [domain, policy] = [freshName(), freshName()];
      const match = { domain, entries: [{ key: 'user' }], costsAfterwards: true };
      await api.put(`/policies/${policy}`, { capacity: 100, refill: 0, envoy: match });
      const send = async (value: number, isNegativeHits = false) => {
        const descriptors = [
          { ...descriptorOf('user=ada'), hitsAddend: { value }, isNegativeHits },
        ];
        return (await envoy.ask({ domain, descriptors })).overallCode;
      };
      expect([await send(0), await send(70), await send(0), await send(70)]).toEqual(
        Array(4).fill('OK'),
      );
      expect(await send(0)).toBe('OVER_LIMIT');
      await send(55, true);
      await expect
        .poll(async () => (await other.get(`/policies/${policy}/balance?key=ada`)).remaining)
        .toBe(15);
      expect(await send(0)).toBe('OK');
    });

    it('speaks TLS, asks for a client certificate, and names a file that it cannot use', async () => {
      const cwd = testbed.tempFolder('envoy-tls');
      const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem
        -out cert.pem -subj /CN=spillway -addext subjectAltName=DNS:localhost`;
      execFileSync('openssl', request.split(/\s+/), { cwd, stdio: 'ignore' });
      const [cert, key] = [join(cwd, 'cert.pem'), join(cwd, 'key.pem')];
      const files = { SPILLWAY_ENVOY_TLS_CERT: cert, SPILLWAY_ENVOY_TLS_KEY: key };
      await expect(api.startReplica({ ...files, SPILLWAY_ENVOY_TLS_KEY: cert })).rejects.toThrow(
        'Cannot use SPILLWAY_ENVOY_TLS_CERT and SPILLWAY_ENVOY_TLS_KEY',
      );
      const third = await api.startReplica({ ...files, SPILLWAY_ENVOY_TLS_CLIENT_CA: cert });
      onTestFinished(() => third.stop());
      const outcome = async (tls?: ReturnType<typeof credentials.createSsl>) => {
        const client = await testbed.connectAsEnvoy(await portOf(third), third.token, tls);
        onTestFinished(() => client.channel.close());
        return client.ask({ domain: 'none', descriptors: [descriptorOf('a=1')] }).then(
          ({ overallCode }) => overallCode,
          ({ code }) => status[code],
        );
      };
      const [ca, own] = [readFileSync(cert), readFileSync(key)];
      expect(await outcome(credentials.createSsl(ca, own, ca))).toBe('OK');
      expect(await outcome(credentials.createSsl(ca))).toBe('UNAVAILABLE');
      expect(await outcome()).toBe('UNAVAILABLE');
    });

    it('counts no call towards maxConcurrent', async () => {
      const { ask } = await domainOf({ ip: hourly(100, { maxConcurrent: 1 }) });
      const answers = await Promise.all(Array.from({ length: 20 }, () => ask('ip=1')));
      expect(answers.map(({ overallCode }) => overallCode)).toEqual(Array(20).fill('OK'));
    });

    it('admits in shadow mode and tells the client nothing, beside a limit in force', async () => {
      const { ask, names } = await domainOf({ ip: hourly(1, { mode: 'shadow' }), user: hourly(9) });
      await ask('ip=1');
      expect(await ask('ip=1')).toMatchObject({
        overallCode: 'OK',
        statuses: [{ currentLimit: null }],
        responseHeadersToAdd: [],
      });
      expect(headersOf(await ask('ip=1', 'user=ada')).ratelimit).toContain(`"${names[1]}";r=8`);
    });

    it('shares buckets with the other replica, and marks the descriptor whose parent refused', async () => {
      const parent = freshName();
      await api.put(`/policies/${parent}`, hourly(1));
      const { ask, question } = await domainOf({
        user: hourly(5, { parent: { policy: parent, key: 'all' } }),
        ip: hourly(5),
      });
      await ask('user=ada');
      const second = await connect(other, other.token);
      const { statuses } = await until('the policy to arrive', async () => {
        const answer = await second.ask(question('ip=1', 'user=bob'));
        return answer.overallCode === 'OVER_LIMIT' && answer;
      });
      expect(statuses).toMatchObject([
        { code: 'OK' },
        { code: 'OVER_LIMIT', currentLimit: { name: parent } },
      ]);
    });

    it('lists what matched nothing on every replica, without values, until a policy takes it', async () => {
      const { ask, domain } = await domainOf({});
      for (const secret of ['one', 'two'])
        expect((await ask(`to=shop token=${secret}`)).overallCode).toBe('OK');
      const listed = async () =>
        (await other.get('/envoy')).unmatched.filter((shape: any) => shape.domain === domain);
      await expect
        .poll(listed, { timeout: 30_000 })
        .toEqual([{ domain, keys: ['to', 'token'], calls: 2, lastSeenAt: expect.any(String) }]);
      await api.put(
        `/policies/${freshName()}`,
        hourly(0, { envoy: { domain, ...descriptorOf('to token') } }),
      );
      expect((await ask('to=shop token=one')).overallCode).toBe('OVER_LIMIT');
      await expect.poll(listed, { timeout: 30_000 }).toEqual([]);
    });

    it('gives a descriptor to one policy only, and keeps the field from SDKs', async () => {
      const { domain, names } = await domainOf({ ip: hourly(1) });
      const body = hourly(1, { envoy: { domain, ...descriptorOf('ip=*') } });
      expect(await api.request('PUT', `/policies/${freshName()}`, { body })).toMatchObject({
        status: 409,
        body: { detail: `envoy: matches the same descriptors as the policy "${names[0]}"` },
      });
      const client = await WireClient.join(api, { [names[0]!]: hourly(1) });
      await api.patch(`/policies/${names[0]}`, { capacity: 2 });
      expect(JSON.stringify(await client.nextSync('change'))).not.toContain('envoy');
    });

    it('refuses a caller without the right, and a request past the limits', async () => {
      const { question, domain } = await domainOf({ ip: hourly(1) });
      const codeOf = (client: testbed.EnvoyClient, asked = question('ip=1')) =>
        client.ask(asked).then(
          () => status.OK,
          ({ code }) => code,
        );
      expect(await codeOf(await connect(api))).toBe(status.UNAUTHENTICATED);
      for (const caller of [await api.as('viewer'), await api.as('sdk', ['another'])]) {
        expect(await codeOf(await connect(api, caller.token))).toBe(status.PERMISSION_DENIED);
      }
      for (const asked of [
        { domain, descriptors: [] },
        { ...question('ip=1'), domain: '' },
        question(...Array(101).fill('a=1')),
      ]) {
        expect(await codeOf(envoy, asked)).toBe(status.INVALID_ARGUMENT);
      }
      expect(await codeOf(envoy, question(`ip=${'x'.repeat(300_000)}`))).toBe(
        status.RESOURCE_EXHAUSTED,
      );
      expect(await codeOf(envoy, question(`ip=${'x'.repeat(60_000)}`))).toBe(status.OK);
    });

    it('says that it serves, with no token, and that it stops', async () => {
      const third = await api.startReplica();
      onTestFinished(() => third.stop());
      const { channel } = await connect(third);
      const ledger = third.provider(Ledger);
      const same = (bytes: Buffer) => bytes;
      const check = (service: string) =>
        new Promise((resolve) => {
          const request = Buffer.from(`\n${String.fromCharCode(service.length)}${service}`);
          channel.makeUnaryRequest(
            '/grpc.health.v1.Health/Check',
            same,
            same,
            request,
            (error, bytes) => resolve(error?.code ?? bytes!.toString('hex')),
          );
        });
      expect([await check(''), await check('ratelimit'), await check('other')]).toEqual([
        '0801',
        '0801',
        status.NOT_FOUND,
      ]);
      const watch = channel.makeServerStreamRequest(
        '/grpc.health.v1.Health/Watch',
        same,
        same,
        Buffer.of(),
      );
      const heard: string[] = [];
      watch.on('data', (bytes) => heard.push(bytes.toString('hex')));
      await once(watch, 'data');
      await Promise.all([third.stop(), once(watch, 'end')]);
      expect(heard).toEqual(['0801', '0802']);
      expect(() => ledger.requireStore()).toThrow('The server is stopping');
    });

    it('names a port that is taken', async () => {
      await expect(
        api.startReplica({ SPILLWAY_ENVOY_PORT: String(await portOf(api)) }),
      ).rejects.toThrow(/Cannot listen on SPILLWAY_ENVOY_PORT \d+.*EADDRINUSE/);
    });
  },
);
