import { createClient as generate } from '@hey-api/openapi-ts';
import * as testbed from '@spillway/testbed';
import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';

const project = testbed.tempFolder('client');
const documentFile = join(project, 'openapi.json');
let server: testbed.RunningServer;
let document: any;

beforeAll(async () => {
  server = await testbed.startServer();
  document = await (await fetch(`${server.url}/api/openapi.json`)).json();
  writeFileSync(documentFile, JSON.stringify(document));
});
afterAll(() => server.kill());

const objectsIn = (value: any): any[] =>
  value && typeof value === 'object' ? [value, ...Object.values(value).flatMap(objectsIn)] : [];
const withPatterns = () => objectsIn(document).filter(({ pattern }) => typeof pattern === 'string');

it.runIf(testbed.canRun('The OpenAPI document in Python', 'python'))(
  "has only patterns that Python's re compiles",
  async () => {
    const patterns = [...new Set(withPatterns().map(({ pattern }) => pattern))];
    expect(patterns).not.toEqual([]);
    const script = 'import re, sys; print(len([re.compile(text) for text in sys.argv[1:]]))';
    const args = ['-W', 'error', '-c', script, ...patterns];
    expect(await testbed.run(testbed.programPath('python'), args)).toBe(`${patterns.length}\n`);
  },
);

it('holds nothing else that generators are known to get wrong', () => {
  const schemas = objectsIn(document);
  const replies = schemas.flatMap(({ responses }) => objectsIn(responses));
  expect({
    lookArounds: withPatterns().filter(({ pattern }) => /\(\?[=!<]/.test(pattern)),
    patternsOnDates: withPatterns().filter(({ format }) => format),
    narrowIntegers: schemas.filter(({ type, format }) => type === 'integer' && format !== 'int64'),
    closedReplies: replies.filter(({ additionalProperties }) => additionalProperties === false),
  }).toEqual({ lookArounds: [], patternsOnDates: [], narrowIntegers: [], closedReplies: [] });
});

it('gives a client that works, checking each request and reply against the document', async () => {
  symlinkSync(join(testbed.REPOSITORY_ROOT, 'node_modules'), join(project, 'node_modules'));
  await generate({
    input: documentFile,
    output: join(project, 'client'),
    logs: { level: 'silent', file: false },
    plugins: ['@hey-api/client-fetch', 'zod', { name: '@hey-api/sdk', validator: true }],
  });
  const api = await import(join(project, 'client/sdk.gen.ts'));
  const call = async (operation: string, options = {}) => {
    const connection = { baseUrl: server.url, auth: server.adminToken, throwOnError: true };
    return (await api[operation]({ ...connection, ...options })).data;
  };

  const path = { name: 'api' };
  const plans = { größer: { capacity: 10 ** 12 } };
  await call('policiesPut', { path, body: { capacity: 1, refill: 1, per: '1h', plans } });
  await call('overridesSave', { path, body: { key: 'müller', plan: 'größer', expiresIn: '1h' } });
  await call('tokensCreate', { body: { name: 'Zoë’s', role: 'sdk' } });
  await call('usersInvite', { body: { email: 'zoë@example.com', role: 'viewer' } });
  const check = (key: string) => call('checkCheck', { body: { policy: 'api', key } });
  expect(await check('müller')).toMatchObject({ allowed: true, limit: 10 ** 12 });
  await check('acme');
  await expect(check('acme')).rejects.toMatchObject({ reason: 'exhausted' });
  await testbed.until('the calls to be reported', async () => {
    return (await call('policyUsageUsage', { path })).totals.rejected === 1;
  });

  // Every read that needs no more than a policy and a key.
  const reads = Object.values<any>(document.paths).flatMap(({ get }) => {
    const needs = get?.parameters.filter(({ required }: any) => required);
    const isSimple = needs?.every(({ name }: any) => name === 'name' || name === 'key');
    return isSimple && get.responses[200]?.content?.['application/json'] ? [get] : [];
  });
  expect(reads.length).toBeGreaterThan(25);
  for (const { operationId, parameters } of reads) {
    const operation = Object.keys(api).find(
      (name) => name.toLowerCase() === operationId.replace('_', '').toLowerCase(),
    )!;
    const has = (wanted: string) =>
      parameters.some(({ name, required }: any) => name === wanted && (required || name === 'key'));
    const options = { ...(has('name') && { path }), ...(has('key') && { query: { key: 'acme' } }) };
    await expect(call(operation, options), operationId).resolves.toBeDefined();
  }
});
