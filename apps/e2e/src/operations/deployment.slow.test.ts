import {
  canRun,
  freePort,
  freshDatabase,
  programPath,
  query,
  REPOSITORY_ROOT,
  run,
  startRedis,
  startServer,
  tempFolder,
  until,
  type Child,
  type RunningServer,
} from '@spillway/testbed';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { request } from 'node:https';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { command } from './testing/commands';
import { startNginx, startPgBouncer, startPrometheus } from './testing/topology';

const SECRETS = {
  POSTGRES_PASSWORD: 'postgres-secret',
  REDIS_PASSWORD: 'redis-secret',
  SPILLWAY_ADMIN_TOKEN: 'the-secret-of-the-admin',
  SPILLWAY_VIEWER_TOKEN: 'the-secret-of-prometheus',
  SPILLWAY_SECRET_KEY: 'the-key-of-the-channels',
};

describe.runIf(canRun('docker-compose.yml', 'docker-compose'))('docker-compose.yml', () => {
  // In place of a developer's own .env.
  const noVariables = join(tempFolder(), 'empty.env');
  beforeAll(() => writeFileSync(noVariables, ''));
  const resolve = (env: NodeJS.ProcessEnv) =>
    run(programPath('docker-compose'), ['--env-file', noVariables, 'config'], { env });

  it('is valid, mounts files that exist, and publishes ports on loopback only', async () => {
    const services = Object.values<any>(parse(await resolve(SECRETS)).services);
    expect(services).toHaveLength(6);
    const mounts = services.flatMap(({ volumes = [] }) =>
      volumes.map((volume: any) => volume.source ?? volume.split(':')[0]),
    );
    expect(mounts.filter((path) => path.startsWith('/')).map(existsSync)).toEqual([true, true]);
    for (const port of services.flatMap(({ ports = [] }) => ports))
      expect(JSON.stringify(port)).toContain('127.0.0.1');
  });

  it.each(Object.keys(SECRETS))('has no default for %s', async (name) => {
    await expect(resolve({ ...SECRETS, [name]: undefined })).rejects.toThrow('set it in .env');
  });
});

describe.runIf(
  canRun(
    'The deployment from native processes',
    'postgres',
    'pgbouncer',
    'redis',
    'nginx',
    'openssl',
    'prometheus',
  ),
)('Two replicas behind nginx with TLS, on Redis and PgBouncer', () => {
  const children: Child[] = [];
  let replicas: RunningServer[];
  let url: string;
  let certificate: string;
  let prometheusUrl: string;
  let databaseUrl: string;

  const mainLoop = (policy: string) =>
    run(
      process.execPath,
      [
        join(REPOSITORY_ROOT, 'apps/e2e/src/operations/testing/main-loop.js'),
        url,
        SECRETS.SPILLWAY_ADMIN_TOKEN,
        policy,
      ],
      {
        env: { NODE_EXTRA_CA_CERTS: certificate },
      },
    );

  beforeAll(async () => {
    const directUrl = await freshDatabase();
    await query(
      directUrl,
      `ALTER DATABASE ${new URL(directUrl).pathname.slice(1)} SET timezone = 'Pacific/Auckland'`,
    );
    const [pgBouncer, redis, port] = await Promise.all([
      startPgBouncer(directUrl),
      startRedis(['--requirepass', SECRETS.REDIS_PASSWORD]),
      freePort(),
    ]);
    url = `https://127.0.0.1:${port}`;
    databaseUrl = pgBouncer.url;
    const options = {
      databaseUrl,
      redisUrl: redis.url.replace('//', `//:${SECRETS.REDIS_PASSWORD}@`),
      adminToken: SECRETS.SPILLWAY_ADMIN_TOKEN,
      env: {
        SPILLWAY_VIEWER_TOKEN: SECRETS.SPILLWAY_VIEWER_TOKEN,
        SPILLWAY_PUBLIC_URL: url,
        SPILLWAY_TRUSTED_PROXIES: '127.0.0.1',
      },
    };
    replicas = await Promise.all([startServer(options), startServer(options)]);
    const ports = replicas.map((replica) => replica.port);
    const [nginx, prometheus] = await Promise.all([
      startNginx(port, ports),
      startPrometheus(ports, SECRETS.SPILLWAY_VIEWER_TOKEN),
    ]);
    certificate = nginx.certificate;
    prometheusUrl = prometheus.url;
    children.push(
      nginx.child,
      prometheus.child,
      ...replicas.map(({ child }) => child),
      redis.child,
      pgBouncer.child,
    );
  });
  afterAll(async () => {
    for (const child of children) await child.stop();
  });

  it('run the main loop, with its WebSockets and event stream', async () => {
    expect(await mainLoop('both')).toContain('The main loop works');
  });

  it('sign a browser in with a cookie that is kept to HTTPS', async () => {
    const link = await replicas[0]!.api.post('/sign-in-links', {
      email: 'a@example.com',
      role: 'viewer',
    });
    const [page, token] = link.url.split('#token=');
    expect(page).toBe(`${url}/sign-in/`);
    const options = {
      method: 'POST',
      ca: readFileSync(certificate),
      headers: { origin: url, 'content-type': 'application/json' },
    };
    const [reply] = await once(
      request(`${url}/api/v1/session/link`, options).end(JSON.stringify({ token })),
      'response',
    );
    expect(reply.resume().headers['set-cookie']).toEqual([expect.stringContaining('; Secure')]);
  });

  it('are both scraped by Prometheus', async () => {
    const scraped = await until('two targets to be up', async () => {
      const { data } = (await (
        await fetch(`${prometheusUrl}/api/v1/query?query=up==1`)
      ).json()) as any;
      return data.result.length === 2 && data.result;
    });
    expect(scraped[0].metric.job).toBe('spillway');
  });

  it('store true times, and can be backed up, through PgBouncer', async () => {
    const ages = await query(
      databaseUrl,
      'SELECT abs(extract(epoch FROM now() - at)) AS seconds FROM audit_entries',
    );
    expect(Math.max(...ages.map(({ seconds }) => Number(seconds)))).toBeLessThan(3600);
    expect(
      await command(['backup', join(tempFolder(), 'backup.gz')], { DATABASE_URL: databaseUrl }),
    ).toMatchObject({ code: 0 });
  });

  it('carry on when one of them stops', async () => {
    expect(await replicas[0]!.stop()).toMatchObject({ code: 0 });
    expect(await mainLoop('one')).toContain('The main loop works');
    for (const { child } of replicas) expect(child.output).not.toContain('"level":"error"');
  });
});
