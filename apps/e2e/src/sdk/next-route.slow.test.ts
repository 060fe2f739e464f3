import * as testbed from '@spillway/testbed';
import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { buildAndStart, createNextProject } from './testing/next-project';

let project: string;
let server: testbed.RunningServer;

beforeAll(async () => {
  [server, project] = await Promise.all([testbed.startServer(), createNextProject()]);
  cpSync(join(import.meta.dirname, 'testing/next-app'), project, { recursive: true });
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
    const variables = {
      SPILLWAY_URL: server.url,
      SPILLWAY_TOKEN: await server.api.createToken('sdk'),
    };
    const { app, log, url } = await buildAndStart(project, bundler, variables);
    expect(log).not.toMatch(/warning/i);

    const key = `${bundler}-müller`;
    const get = (path: string) =>
      fetch(url + path, {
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
