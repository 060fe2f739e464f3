import * as testbed from '@spillway/testbed';
import fc from 'fast-check';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { parse, stringify } from 'yaml';

const SAMPLE = readFileSync(join(import.meta.dirname, 'testing/ratelimit.yaml'), 'utf8');
const cwd = testbed.tempFolder('envoy');
let server: testbed.RunningServer;
let envoy: testbed.EnvoyClient;

beforeAll(async () => {
  server = await testbed.startServer({ env: { SPILLWAY_ENVOY_PORT: '0' } });
  envoy = await testbed.connectAsEnvoy((await server.api.get('/envoy')).port, server.adminToken);
});
afterAll(() => (envoy.channel.close(), server.kill()));

const spillway = (...args: string[]) =>
  testbed.run(process.execPath, [join(testbed.REPOSITORY_ROOT, 'dist/cli/main.js'), ...args], {
    cwd,
    env: { SPILLWAY_URL: server.url, SPILLWAY_TOKEN: server.adminToken },
  });

async function importOf(...texts: string[]) {
  const files = texts.map(
    (text, at) => (writeFileSync(join(cwd, `${at}.yaml`), text), `${at}.yaml`),
  );
  const output = await spillway('import-envoy', ...files, '-o', 'limits.yaml');
  return { output, policies: parse(readFileSync(join(cwd, 'limits.yaml'), 'utf8')).policies };
}

it('makes a file that applies, and names what it cannot carry over', async () => {
  const { output, policies } = await importOf(SAMPLE);
  expect(policies).toMatchObject({
    'edge.remote_address': {
      capacity: 3,
      resets: 'day',
      overrides: [{ key: '192.0.2.66', capacity: 0 }],
    },
    'edge.remote_address-10.0.0.1': { mode: 'off' },
    'edge.agents': {
      refill: 1,
      mode: 'shadow',
      envoy: { entries: [{ key: 'tier', value: '007' }, { key: 'user' }] },
    },
    'edge.path-files': { capacity: 1000, resets: 'week' },
  });
  expect(
    [...output.matchAll(/^warning: 0.yaml:(\d+): \S+\.(\w+) /gm)].map(
      ([, line, field]) => `${line} ${field}`,
    ),
  ).toEqual(['23 replaces', '27 share_threshold', '29 unit']);
  await spillway('apply', 'limits.yaml');
  const ask = (text: string) =>
    envoy.ask({ domain: 'edge', descriptors: [testbed.descriptorOf(text)] });
  expect((await ask('remote_address=192.0.2.66')).overallCode).toBe('OVER_LIMIT');
  expect((await ask('remote_address=192.0.2.1')).statuses[0]!.currentLimit).toMatchObject({
    requestsPerUnit: 3,
    unit: 'DAY',
  });
});

it('reads a ConfigMap as the file in it, alone or among other resources', async () => {
  const configMap = stringify({
    apiVersion: 'v1',
    kind: 'ConfigMap',
    data: { 'config.yaml': SAMPLE, LOG_LEVEL: 'debug' },
  });
  const list = stringify({ kind: 'List', items: [{ kind: 'Service' }, parse(configMap)] });
  const { policies } = await importOf(SAMPLE);
  for (const file of [configMap, list, `---\nkind: Service\n---\n${configMap}---\n# Empty\n`])
    expect((await importOf(file)).policies).toEqual(policies);
});

it.each([
  [
    [SAMPLE.replace('unit: day', 'unit: fortnight')],
    '0.yaml:5: descriptors.0.rate_limit.unit: must be one of',
  ],
  [[`domain: a\n---\n${SAMPLE.replace('unit: day', 'unit: days')}`], '0.yaml:7: descriptors.0'],
  [['kind: Service\n'], 'No ConfigMap here'],
  [[SAMPLE.replace('domain: edge', '')], 'domain: is required'],
  [[SAMPLE, SAMPLE], '1.yaml:3: descriptors.0: repeats a descriptor of an earlier file'],
])('refuses a file with a fault, by its line (%#)', async (files, message) => {
  await expect(importOf(...files)).rejects.toThrow(message);
});

/** The limit that envoyproxy/ratelimit documents: the most specific rule at each level, with no going back. */
function limitIn(rules: any[] = [], [{ key, value }, ...rest]: any[]): number | undefined {
  const ofKey = rules.filter((rule) => rule.key === key);
  const rule =
    ofKey.find((rule) => rule.value === value) ??
    ofKey.find((rule) => rule.value?.endsWith('*') && value.startsWith(rule.value.slice(0, -1))) ??
    ofKey.find((rule) => !rule.value);
  return (
    rule && (rest.length > 0 ? limitIn(rule.descriptors, rest) : rule.rate_limit?.requests_per_unit)
  );
}

it('gives every descriptor the limit that it had, in random files', async () => {
  const rulesOf = (depth: number): fc.Arbitrary<object[]> =>
    fc.uniqueArray(
      fc.record({
        key: fc.constant('k'),
        value: fc.constantFrom(undefined, 'a', 'ab', 'a*'),
        rate_limit: fc.option(
          fc.record({
            unit: fc.constantFrom('hour', 'day'),
            requests_per_unit: fc.integer({ min: 100, max: 9999 }),
          }),
          { nil: undefined, freq: 2 },
        ),
        descriptors: depth > 1 ? rulesOf(depth - 1) : fc.constant(undefined),
      }),
      { selector: ({ value }) => value, maxLength: 4 },
    );
  const files = fc
    .sample(rulesOf(3), { seed: 7, numRuns: 30 })
    .map((descriptors, at) => ({ domain: `d${at}`, descriptors }));
  await importOf(...files.map((file) => stringify(file)));
  await spillway('apply', 'limits.yaml');

  const pathsOf = (depth: number): any[][] =>
    depth === 0
      ? [[]]
      : pathsOf(depth - 1).flatMap((path) =>
          ['a', 'ab', 'ac', 'x'].map((value) => [...path, { key: 'k', value }]),
        );
  const paths = [1, 2, 3].flatMap(pathsOf);
  let limited = 0;
  for (const { domain, descriptors } of files) {
    const { statuses } = await envoy.ask({
      domain,
      descriptors: paths.map((entries) => ({ entries, hitsAddend: { value: 0 } })),
    });
    const expected = paths.map((entries) => limitIn(descriptors, entries));
    expect(
      statuses.map(({ currentLimit }) => currentLimit?.requestsPerUnit),
      stringify(descriptors),
    ).toEqual(expected);
    limited += expected.filter(Boolean).length;
  }
  expect(limited).toBeGreaterThan(300);
});
