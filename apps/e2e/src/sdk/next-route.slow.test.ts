import { freePort, isListening, run, startNode } from '@spillway/testbed';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';

const next = createRequire(import.meta.url).resolve('next/dist/bin/next');
const options = {
  cwd: join(import.meta.dirname, 'testing/next-app'),
  env: { NEXT_TELEMETRY_DISABLED: '1', NODE_ENV: 'production', SPILLWAY_URL: '' },
} as const;

it('limits the routes of a built Next.js app', { timeout: 240_000 }, async () => {
  await run(process.execPath, [next, 'build'], options);
  const port = await freePort();
  const app = startNode(next, ['start', '-H', '127.0.0.1', '-p', String(port)], options);
  onTestFinished(async () => void (await app.kill()));
  await app.until('Next.js to listen', () => isListening(port));
  const get = (path: string) =>
    fetch(`http://127.0.0.1:${port}${path}`, {
      headers: { 'x-customer': 'acme' },
      redirect: 'manual',
    });

  const item = await get('/api/7');
  expect(await item.json()).toEqual({ id: '7', path: '/api/7' });
  expect(item.headers.get('ratelimit')).toBe('"api";r=1;t=3600');

  const redirect = await get('/old');
  expect([redirect.status, redirect.headers.get('location')]).toEqual([
    308,
    'http://shop.test/new',
  ]);
  expect(redirect.headers.get('ratelimit')).toMatch(/^"api";r=0;/);

  const rejected = await get('/api/7');
  expect(await rejected.json()).toMatchObject({ status: 429, reason: 'exhausted' });
  expect(Number(rejected.headers.get('retry-after'))).toBeGreaterThan(3000);
});
