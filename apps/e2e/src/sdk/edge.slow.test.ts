import * as testbed from '@spillway/testbed';
import { build } from 'esbuild';
import { Miniflare } from 'miniflare';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { codeBlocks } from './testing/code-blocks';
import { buildAndStart, createNextProject } from './testing/next-project';

const [WORKER, MIDDLEWARE] = codeBlocks('docs/remote.md', 'ts').map(({ code }) => code);
let project: string;
let server: testbed.RunningServer;
let variables: Record<string, string>;

beforeAll(async () => {
  [server, project] = await Promise.all([testbed.startServer(), createNextProject()]);
  await server.api.put('/policies/api', { capacity: 5, refill: 1, per: '1h', onOutage: 'deny' });
  variables = { SPILLWAY_URL: server.url, SPILLWAY_TOKEN: await server.api.createToken('sdk') };
});
afterAll(async () => {
  rmSync(project, { recursive: true });
  await server.kill();
});

/** With no module of Node's to be had, in the bundler or in workerd. */
async function startWorker(contents: string) {
  const { outputFiles } = await build({
    // A loaded test machine must not look like an outage.
    stdin: {
      contents: contents.replace('policies:', `timeout: '30s', $&`),
      resolveDir: project,
      loader: 'ts',
    },
    bundle: true,
    format: 'esm',
    platform: 'neutral',
    tsconfigRaw: {},
    write: false,
  });
  const script = outputFiles[0]!.text;
  const worker = new Miniflare({
    script,
    modules: true,
    bindings: variables,
    compatibilityDate: '2026-01-01',
    cf: false,
  });
  onTestFinished(() => worker.dispose());
  return String(await worker.ready);
}

async function expectToLimit(url: string, key: string) {
  const get = () => fetch(url, { headers: { 'x-customer': Buffer.from(key).toString('latin1') } });
  expect((await get()).headers.get('ratelimit')).toMatch(/^"api";r=4;/);
  const replies = await Promise.all(Array.from({ length: 10 }, get));
  expect(replies.filter(({ status }) => status === 200)).toHaveLength(4);
  expect(await (await get()).json()).toMatchObject({ status: 429, reason: 'exhausted' });
  expect(
    (await server.api.get(`/policies/api/balance?key=${encodeURIComponent(key)}`)).remaining,
  ).toBe(0);
}

it('limits in workerd, as the documented Worker', async () => {
  await expectToLimit(await startWorker(WORKER!), 'worker-müller');
});

it("settles in workerd after the response, with or without the request's waitUntil", async () => {
  const url = await startWorker(`
    import { createRemoteLimiter } from '@spillway/sdk/remote';
    const limiter = createRemoteLimiter({
      url: '${server.url}',
      token: '${variables['SPILLWAY_TOKEN']}',
      policies: { tokens: { capacity: 1000, refill: 1, per: '1h' } },
    });
    export default {
      async fetch(request, env, context) {
        (await limiter.take('tokens', 'k', { cost: 10 })).settle(100);
        if (request.url.endsWith('flush')) context.waitUntil(limiter.flush());
        return new Response();
      },
    };`);
  for (const path of ['', 'flush']) expect((await fetch(url + path)).status).toBe(200);
  await testbed.until(
    'both settlements',
    async () => (await server.api.get('/policies/tokens/balance?key=k')).remaining === 800,
  );
});

it('limits in Next.js middleware, on the edge runtime', { timeout: 240_000 }, async () => {
  mkdirSync(join(project, 'app'));
  writeFileSync(join(project, 'app/route.js'), 'export const GET = () => new Response("Hello");');
  const source = MIDDLEWARE!.replace('policies:', `timeout: '30s', $&`);
  writeFileSync(
    join(project, 'middleware.js'),
    `${source}\nif (typeof EdgeRuntime !== 'string') throw new Error('Not the edge');`,
  );
  const { log, url } = await buildAndStart(project, 'turbopack', variables);
  expect(log).not.toMatch(/Node\.js (API|module)/);
  await expectToLimit(url, 'next-müller');
});
