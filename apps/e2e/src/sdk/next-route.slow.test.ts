import * as testbed from '@spillway/testbed';
import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { installSdk } from './testing/packed-sdk';

const next = createRequire(import.meta.url).resolve('next/dist/bin/next');
let project: string;
let server: testbed.RunningServer;

beforeAll(async () => {
  // Inside the checkout, to find its Next.js: Turbopack follows no link out of a project.
  project = mkdtempSync(join(testbed.REPOSITORY_ROOT, '.spillway-next-'));
  cpSync(join(import.meta.dirname, 'testing/next-app'), project, { recursive: true });
  [server] = await Promise.all([testbed.startServer(), installSdk(project)]);
  rmSync(join(project, 'package-lock.json'));
  await server.api.put('/policies/api', { capacity: 3, refill: 1, per: '1h', onOutage: 'deny' });
});
afterAll(async () => {
  rmSync(project, { recursive: true });
  await server.kill();
});

it.each(['webpack', 'turbopack'])(
  'connects and limits in a Next.js app that %s has built',
  { timeout: 240_000 },
  async (bundler) => {
    const env = {
      NEXT_TELEMETRY_DISABLED: '1',
      NODE_ENV: 'production',
      SPILLWAY_URL: server.url,
      SPILLWAY_TOKEN: await server.api.createToken('sdk'),
    } as const;
    const options = { cwd: project, env };
    const log = await testbed.run(process.execPath, [next, 'build', `--${bundler}`], options);
    expect(log).not.toMatch(/warning/i);
    const port = await testbed.freePort();
    const app = testbed.startNode(next, ['start', '-H', '127.0.0.1', '-p', String(port)], options);
    onTestFinished(async () => void (await app.kill()));
    await app.until('Next.js to listen', () => testbed.isListening(port));

    const key = `${bundler}-müller`;
    const get = (path: string) =>
      fetch(`http://127.0.0.1:${port}${path}`, {
        headers: { 'x-customer': Buffer.from(key).toString('latin1') },
        redirect: 'manual',
      });

    // The code declares a capacity of 1, so the figures are the server's.
    expect((await get('/required')).headers.get('ratelimit')).toMatch(/^"api";r=2;/);
    const item = await get('/api/7');
    expect(await item.json()).toEqual({ id: '7', path: '/api/7' });
    expect(item.headers.get('ratelimit')).toMatch(/^"api";r=1;/);

    const { status, headers } = await get('/old');
    expect([status, headers.get('location')]).toEqual([308, 'http://shop.test/new']);
    expect(headers.get('ratelimit')).toMatch(/^"api";r=0;/);

    const rejected = await get('/api/7');
    expect(await rejected.json()).toMatchObject({ status: 429, reason: 'exhausted' });
    expect(Number(rejected.headers.get('retry-after'))).toBeGreaterThan(3000);

    const usage = `/policies/api/usage?window=15m&key=${encodeURIComponent(key)}`;
    await app.until('the calls to be reported', async () => {
      const { totals } = await server.api.get(usage);
      return totals.admitted === 3 && totals.rejected === 1;
    });
  },
);
