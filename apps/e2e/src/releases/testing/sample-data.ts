import { createLimiter } from '@spillway/sdk';
import { ApiClient, until } from '@spillway/testbed';
import type { Recording } from './fixtures';

export const SAMPLE_USER = { email: 'ada@example.com', password: 'the sample password' };
export const SAMPLE_SECRET = 'sk-the-sample-secret';
export const SAMPLE_ENVIRONMENT = { SPILLWAY_SECRET_KEY: '5a'.repeat(32) };
export const AWKWARD_KEYS = [
  '007',
  '__proto__',
  'a\u0000b',
  '\ud800',
  'tab\tand\nline',
  '"\\N" 😀',
];
const DAY_MS = 86_400_000;

export const SAMPLE_POLICIES = {
  org: { capacity: 1000, resets: 'month' },
  api: {
    capacity: 3,
    refill: 1,
    per: '1h',
    plans: { pro: { capacity: 40, refill: 2 } },
    parent: { policy: 'org', key: 'all' },
  },
  // It never refills, so what is left does not depend on the day of the test.
  credits: { capacity: 100, refill: 0, plans: { pro: { capacity: 500 } } },
  secret: { capacity: 5, refill: 1, secretKeys: true, mode: 'shadow', maxConcurrent: 2 },
} as const;

async function addPeople(api: ApiClient) {
  const { link } = await api.post('/users', { email: SAMPLE_USER.email, role: 'admin' });
  await new ApiClient(api.serverUrl).post('/session/invite', {
    token: link.url.split('#token=')[1],
    password: SAMPLE_USER.password,
  });
}

async function addPolicies(api: ApiClient) {
  for (const [name, policy] of Object.entries(SAMPLE_POLICIES))
    await api.put(`/policies/${name}`, policy);
  for (const key of AWKWARD_KEYS)
    await api.post('/policies/api/overrides', { key, capacity: 9, note: key });
  await api.post('/policies/api/overrides/import', 'key,match,plan\nbig-,prefix,pro\n', {
    'content-type': 'text/csv',
  });
  const raise = { key: 'launch', capacity: 900, expiresAt: '2999-01-01T00:00:00Z' };
  await api.post('/policies/api/overrides', raise);
  await api.post('/policies/api/keys/block', { key: 'scraper' });
  await api.post('/policies/secret/overrides', { key: SAMPLE_SECRET, capacity: 50 });
  await api.put('/policies/gone', { capacity: 1, refill: 1 });
  await api.delete('/policies/gone');
}

async function addAlerts(api: ApiClient) {
  const url = `${api.serverUrl}/nowhere`;
  const channel = await api.post('/channels', { name: 'hook', type: 'webhook', url });
  await api.post('/alert-rules', {
    name: 'Many rejections',
    policy: 'api',
    kind: 'rejections',
    threshold: 1000,
    window: '5m',
    channelIds: [channel.id],
  });
  const silence = { policy: 'api', key: 'acme', startsAt: '2999-01-01T00:00:00Z', duration: '1h' };
  await api.post('/silences', silence);
}

/** Returns the paths that show them. */
async function addFeaturesSinceFirstRelease(api: ApiClient) {
  await api.patch('/policies/credits', { perCustomer: true });
  const customer = { name: 'Initech', plan: 'pro', billingAnchor: '2026-01-31T09:30:00Z' };
  await api.put('/customers/initech', customer);
  const weekly = { capacity: 7, resets: 'week', timeZone: 'Europe/Paris' };
  await api.post('/config/apply?source=https://git.example.com/limits.yaml', {
    policies: { weekly },
  });
  const today = new Date().toISOString().slice(0, 10);
  return [
    '/customers',
    '/policies/weekly',
    '/config/managed',
    `/statements?from=${today}&to=${today}`,
  ];
}

async function addTraffic(api: ApiClient, sdk: typeof createLimiter, snapshotFile?: string) {
  const limiter = sdk({
    service: 'sample',
    url: api.serverUrl,
    token: await api.createToken('sdk', 'sample'),
    timeout: 30_000,
    snapshotFile,
    policies: SAMPLE_POLICIES,
  });
  await limiter.ready();
  for (const key of ['acme', ...AWKWARD_KEYS])
    await Promise.all(Array.from({ length: 30 }, () => limiter.take('credits', key)));
  for (let call = 0; call < 5; call++) await limiter.take('api', 'acme');
  await limiter.close();
  await until(
    'the usage to be stored',
    async () => (await api.get('/policies/api/usage?window=1h')).totals.rejected === 2,
  );
}

/** Without what depends on the moment of asking, such as a rule's latest evaluation. */
export async function readAnswers(api: ApiClient, paths: string[]): Promise<Recording['answers']> {
  const FLEETING = ['status', 'from', 'to', 'series', 'sparkline', 'stepMs', 'step'];
  const answers = await Promise.all(paths.map(async (path) => [path, await api.get(path)]));
  return JSON.parse(JSON.stringify(Object.fromEntries(answers)), (name, value) =>
    FLEETING.includes(name) ? undefined : value,
  );
}

/** Puts something in every feature's tables, and records what people would check after an upgrade. */
export async function addSampleData(
  api: ApiClient,
  sdk = createLimiter,
  snapshotFile?: string,
): Promise<Recording> {
  await addPeople(api);
  await addPolicies(api);
  await addAlerts(api);
  const { version } = await api.get('/session');
  const newerPaths = version === '0.1.0' ? [] : await addFeaturesSinceFirstRelease(api);
  await addTraffic(api, sdk, snapshotFile);
  const viewerToken = await api.createToken('viewer', 'dashboard');

  const range = `from=${Date.now() - DAY_MS}`;
  const answers = await readAnswers(api, [
    ...Object.keys(SAMPLE_POLICIES).flatMap((name) => [
      `/policies/${name}`,
      `/policies/${name}/overrides`,
    ]),
    `/policies/api/usage?${range}&key=acme`,
    `/policies/credits/usage?${range}`,
    '/alert-rules',
    '/silences',
    '/channels',
    '/users',
    '/audit',
    ...newerPaths,
  ]);
  return { recordedAtMs: Date.now(), viewerToken, answers };
}
