import { startNode, startServer, tempFolder, type RunningServer } from '@spillway/testbed';
import * as esbuild from 'esbuild';
import { writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import * as rolldown from 'rolldown';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import webpack from 'webpack';
import { installSdk } from './testing/packed-sdk';

type Format = 'esm' | 'cjs';
const EXTENSIONS = { esm: 'mjs', cjs: 'cjs' };

/** Each is told only that the bundle is for Node, and in which format. It returns its warnings. */
const BUNDLERS: Record<string, (entry: string, file: string, format: Format) => Promise<unknown>> =
  {
    async esbuild(entry, outfile, format) {
      const options = { bundle: true, minify: true, platform: 'node', format, outfile } as const;
      return (await esbuild.build({ entryPoints: [entry], ...options })).warnings;
    },
    async webpack(entry, file, format) {
      const module = format === 'esm';
      const stats = await promisify<webpack.Configuration, webpack.Stats | undefined>(webpack)({
        entry,
        mode: 'production',
        target: 'node20',
        output: { path: dirname(file), filename: basename(file), module },
        experiments: { outputModule: module },
        // It takes most of the time, and esbuild's case covers it.
        optimization: { minimize: false },
      });
      return [...stats!.compilation.errors, ...stats!.compilation.warnings];
    },
    async rolldown(input, file, format) {
      const warnings: unknown[] = [];
      const onwarn = (warning: unknown) => warnings.push(warning);
      await rolldown.build({ input, platform: 'node', onwarn, output: { file, format } });
      return warnings;
    },
  };

const SERVICE = `
const limiter = createLimiter({
  service: process.argv[2],
  timeout: '30s',
  policies: { api: { capacity: 1, refill: 1, per: '1h', onOutage: 'deny' } },
});
const handler = rateLimit(limiter, { policy: 'api', key: { header: 'X-Customer' } })(() => new Response());
const call = async () =>
  (await handler(new Request('http://shop.test/', { headers: { 'x-customer': process.argv[2] } }))).status;
limiter.ready().then(async () => {
  const statuses = [await call(), await call(), await call()];
  console.log(limiter.status, ...statuses);
  await limiter.close();
});`;

const SOURCES = {
  esm: `import { createLimiter } from '@spillway/sdk'; import { rateLimit } from '@spillway/sdk/fetch';`,
  cjs: `const { createLimiter } = require('@spillway/sdk'), { rateLimit } = require('@spillway/sdk/fetch');`,
};

const project = tempFolder('bundlers');
let server: RunningServer;
let token: string;

beforeAll(async () => {
  [server] = await Promise.all([startServer(), installSdk(project)]);
  await server.api.put('/policies/api', { capacity: 2, refill: 1, per: '1h', onOutage: 'deny' });
  token = await server.api.createToken('sdk');
});
afterAll(() => server.kill());

/** The second call passes only by the server's policy, and the report has to get back there. */
async function expectToConnect(script: string, name: string) {
  const env = { SPILLWAY_URL: server.url, SPILLWAY_TOKEN: token };
  const service = startNode(script, [name], { cwd: dirname(script), env });
  onTestFinished(async () => void (await service.kill()));
  expect((await service.exited).code, service.output).toBe(0);
  expect(service.output).toContain('connected 200 200 429\n');
  const { totals } = await server.api.get(`/policies/api/usage?window=15m&key=${name}`);
  expect(totals).toMatchObject({ admitted: 2, rejected: 1 });
}

describe.each(['esm', 'cjs'] as const)('a service written as %s', (source) => {
  const entry = join(project, `service.${EXTENSIONS[source]}`);
  beforeAll(() => writeFileSync(entry, SOURCES[source] + SERVICE));

  it('connects as it is', () => expectToConnect(entry, source));

  describe.each(Object.entries(BUNDLERS))('bundled by %s', (bundler, bundle) => {
    it.each(['esm', 'cjs'] as const)('connects as %s', async (format) => {
      // Far from any node_modules, as on Lambda.
      const file = join(tempFolder('bundle'), `service.${EXTENSIONS[format]}`);
      expect(await bundle(entry, file, format)).toEqual([]);
      await expectToConnect(file, `${source}-${bundler}-${format}`);
    });
  });
});
