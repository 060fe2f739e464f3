// How to call each route. What a call needs first is made by its function, outside the timing.
import type { Invitation, SavedOverride } from '@spillway/contracts';
import { keyOf, LIMIT, overridesCsv, POLICY } from './installation';
import {
  newChannel,
  newEmail,
  newName,
  newRule,
  newSilence,
  next,
  PASSWORD,
  tokenIn,
  type Site,
} from './site';

export interface Call {
  /** For the path's `{id}` and `{name}`. The name defaults to the busiest policy. */
  id?: string | number;
  name?: string;
  query?: Record<string, string>;
  body?: unknown;
  headers?: Record<string, string>;
}

/** By method and path. A remark may follow the path, which lets a route have several calls. */
export type Calls = Record<string, Call | ((site: Site) => Call | Promise<Call>)>;

const key = keyOf(2);
const hour = { query: { window: '1h' } };
const hourOfKey = { query: { window: '1h', key } };
/** The connected instances only report, and would never confirm a change. */
const query = { waitMs: '0' };
const overrides = `/policies/${POLICY}/overrides`;

const newOverride = (): object => ({ key: `${key}/${next()}`, capacity: 7 });
const savedOverride = ({ api }: Site): Promise<SavedOverride> =>
  api.post(`${overrides}?waitMs=0`, newOverride());
const customer = async ({ api }: Site): Promise<Call> => {
  await api.put(`/customers/${encodeURIComponent(key)}?waitMs=0`, {});
  return { id: key };
};
const idOfNew =
  (path: string, body: (site: Site) => object) =>
  async (site: Site): Promise<Call> => ({
    id: (await site.api.post(path, body(site))).id,
  });
const invite = ({ api }: Site): Promise<Invitation> =>
  api.post('/users', { email: newEmail(), role: 'viewer' });
const invitedUser = async (site: Site): Promise<Call> => ({ id: (await invite(site)).user.id });
const ADMIN = { email: 'admin@shop.test', password: PASSWORD };

async function signInToken({ api }: Site): Promise<string> {
  return tokenIn((await api.post('/sign-in-links', { email: ADMIN.email })).url);
}

async function signedIn(site: Site): Promise<Call> {
  const body = { token: await signInToken(site) };
  const { headers } = await site.api.request('POST', '/session/link', { body });
  return { headers: { cookie: headers.getSetCookie()[0]!.split(';')[0]! } };
}

const policies: Calls = {
  'GET /policies': {},
  'GET /policies search': { query: { search: 'y-7' } },
  'GET /policies/{name}': {},
  'PUT /policies/{name}': () => ({ name: 'policy-9', query, body: { ...LIMIT, refill: next() } }),
  'PATCH /policies/{name}': () => ({ query, body: { protects: newName() } }),
  'DELETE /policies/{name}': async ({ api }) => {
    await api.put('/policies/passing', LIMIT);
    return { name: 'passing', query };
  },
  'GET /overrides': {},
  'GET /overrides contains': { query: { contains: '東京支店/ab' } },
  'GET /policies/{name}/overrides': {},
  'GET /policies/{name}/overrides blocked': { query: { blocked: 'true' } },
  'POST /policies/{name}/overrides': () => ({ query, body: newOverride() }),
  'GET /policies/{name}/overrides/{id}': async ({ api }) => ({
    id: (await api.get(`${overrides}?limit=1`)).items[0].id,
  }),
  'DELETE /policies/{name}/overrides/{id}': async (site) => ({
    id: (await savedOverride(site)).id,
    query,
  }),
  'POST /policies/{name}/overrides/bulk of 100': () => ({
    query,
    body: { set: Array.from({ length: 100 }, (_, n) => ({ key: keyOf(n), capacity: next() })) },
  }),
  'POST /policies/{name}/overrides/import of 100': () => ({
    query,
    body: overridesCsv(100, next()),
  }),
  'GET /policies/{name}/overrides/export': {},
  'GET /policies/{name}/keys/lookup': { query: { key } },
  'POST /policies/{name}/keys/lookup': { body: { key } },
  'POST /policies/{name}/keys/block': () => ({ query, body: { key: keyOf(1e6 + next()) } }),
  'POST /policies/{name}/keys/unblock': async ({ api }) => {
    await api.post(`/policies/${POLICY}/keys/block?waitMs=0`, { key });
    return { query, body: { key } };
  },
  'POST /policies/{name}/keys/refill': { query, body: { key } },
  'GET /policies/{name}/keys/pause': { query: { key } },
  'GET /policies/{name}/pauses': {},
  'POST /policies/{name}/keys/resume': { body: { key } },
  'POST /check/pause': () => ({
    body: { policy: 'policy-9', key: `paused-${next() % 100}`, duration: '1s' },
  }),
  'POST /policies/{name}/keys/erase': () => ({ query, body: { key: keyOf(10 + (next() % 90)) } }),
  'PUT /customers/{id}': () => ({ id: 'cus_timed', query, body: { name: newName() } }),
  'PATCH /customers/{id}': () => ({ id: 'cus_timed', query, body: { note: newName() } }),
  'GET /customers': { query: { search: 'timed' } },
  'POST /customers/search': { body: { q: 'timed' } },
  'POST /customers/lookup': { body: { keys: [{ policy: POLICY, key: 'cus_timed' }] } },
  'GET /customers/{id}': { id: 'cus_timed' },
  'GET /customers/{id}/limits': { id: 'cus_timed' },
  'GET /customers/{id}/history': { id: 'cus_timed' },
  'DELETE /customers/{id}': async ({ api }) => ({
    id: (await api.put('/customers/passing?waitMs=0', {})).id,
    query,
  }),
  'POST /customers/{id}/erase': () => ({ id: newName(), query }),
  'POST /customers/import': () => ({ query, body: `id,name\ncus_imported,${newName()}` }),
  'GET /customers/export': {},
  'GET /audit/{id}/customers': async ({ api }) => ({
    id: (await api.put('/customers/audited?waitMs=0', { name: newName() })).change.auditId,
  }),
  'GET /plans': {},
  'PATCH /plans': async ({ api }) => {
    await api.put('/policies/planned?waitMs=0', { ...LIMIT, perCustomer: true });
    return {
      query,
      body: { edits: [{ policy: 'planned', plan: 'pro', fields: { capacity: next() } }] },
    };
  },
  'GET /config/managed': {},
  'DELETE /config/managed/{id}': async ({ api }) => {
    await api.post('/config/apply?waitMs=0&source=https://git.example/limits', {
      policies: { managed: LIMIT },
    });
    return { id: 'policies.managed' };
  },
  'GET /config': {},
  'GET /config/schema': {},
  'POST /config/apply': () => ({
    query,
    body: { policies: { 'policy-9': { ...LIMIT, refill: next() } } },
  }),
  'GET /audit': {},
  'GET /audit/filters': {},
  'GET /audit of a key': { query: { key } },
  'GET /audit/{id}': ({ importId }) => ({ id: importId }),
  'GET /audit/{id}/overrides': ({ importId }) => ({ id: importId }),
  'POST /audit/{id}/rollback': async (site) => ({
    id: (await savedOverride(site)).change.auditId!,
    query,
  }),
};

const usage: Calls = {
  'GET /usage': hour,
  'GET /usage/policies': hour,
  'GET /usage/sources': hour,
  'GET /usage/heatmap': hour,
  'POST /usage/search': { body: { q: 'müller+a' } },
  'GET /exhausted': hour,
  'GET /policies/{name}/usage': hour,
  'GET /policies/{name}/usage of a key': hourOfKey,
  'GET /policies/{name}/usage/keys': hour,
  'GET /policies/{name}/usage/sources': hour,
  'GET /policies/{name}/diagnosis': hour,
  'GET /policies/{name}/diagnosis of a key': hourOfKey,
  'POST /policies/{name}/what-if': { body: { window: '1h', change: { capacity: 80 } } },
  'GET /statements': {},
  'GET /usage/outgrown': {},
  'GET /customers/{id}/usage': customer,
  'GET /customers/{id}/plan-fit': customer,
  'GET /live': {},
  'GET /metrics': {},
};

const withReceipt =
  (more: object = {}) =>
  async ({ api }: Site): Promise<Call> => {
    const { receipt } = await api.post('/check', { policy: 'policy-9', key: `k${next()}` });
    return { body: { receipt, ...more } };
  };

const fleet: Calls = {
  'POST /check/settle': withReceipt({ cost: 2 }),
  'POST /check/release': withReceipt(),
  'POST /check/cancel': withReceipt(),
  'POST /check/batch': () => ({ body: { calls: [{ policy: 'policy-9', key: `k${next()}` }] } }),
  'POST /check': () => ({ body: { policy: 'policy-9', key: keyOf(next()) } }),
  'POST /check with parents': () => ({ body: { policy: POLICY, key: `${key}/${next()}` } }),
  'GET /check': () => ({
    headers: { 'spillway-policy': 'policy-9', 'spillway-key': `k${next()}` },
  }),
  'GET /instances': {},
  'GET /fleet': {},
  'GET /envoy': {},
  'GET /policies/{name}/rollout': {},
  'GET /policies/{name}/declarations': {},
  'GET /policies/{name}/balance': { query: { key } },
  'GET /healthz': {},
  'GET /readyz': {},
};

const alerts: Calls = {
  'GET /alerts': {},
  'GET /alerts/groups': {},
  'GET /alerts/history': {},
  'GET /deliveries': {},
  'POST /deliveries/{id}/retry': async ({ api, ruleId }) => ({
    id: (await api.get(`/deliveries?ruleId=${ruleId}`)).items[0].id,
  }),
  'GET /alert-rules': {},
  'GET /alert-rules/{id}': ({ ruleId }) => ({ id: ruleId }),
  'POST /alert-rules': () => ({ body: newRule({ enabled: false }) }),
  'PUT /alert-rules/{id}': async ({ api }) => ({
    id: (await api.get('/alert-rules')).items.find((rule: { enabled: boolean }) => !rule.enabled)
      .id,
    body: newRule({ enabled: false }),
  }),
  'DELETE /alert-rules/{id}': idOfNew('/alert-rules', () => newRule()),
  'GET /silences': {},
  'POST /silences': () => ({ body: newSilence() }),
  'DELETE /silences/{id}': idOfNew('/silences', newSilence),
  'GET /channels': {},
  'GET /channels/{id}': ({ channelId }) => ({ id: channelId }),
  'POST /channels': ({ receiverUrl }) => ({ body: newChannel(receiverUrl) }),
  'PATCH /channels/{id}': ({ channelId }) => ({ id: channelId, body: { name: newName() } }),
  'POST /channels/{id}/test': ({ channelId }) => ({ id: channelId }),
  'DELETE /channels/{id}': idOfNew('/channels', ({ receiverUrl }) => newChannel(receiverUrl)),
};

/** Slow on purpose: each hashes a password. */
const passwords: Calls = {
  'POST /session/setup once': ({ server }) => ({
    body: { ...ADMIN, token: tokenIn(server.child.output) },
  }),
  'POST /session': { body: ADMIN },
  'POST /session/invite': async (site) => ({
    body: { token: tokenIn((await invite(site)).link.url), password: PASSWORD },
  }),
  'PUT /session/password': async (site) => ({
    ...(await signedIn(site)),
    body: { currentPassword: PASSWORD, newPassword: PASSWORD },
  }),
};

const access: Calls = {
  'GET /session': signedIn,
  'DELETE /session': signedIn,
  'POST /session/link': async (site) => ({ body: { token: await signInToken(site) } }),
  'POST /links/inspect': async (site) => ({ body: { token: await signInToken(site) } }),
  'POST /sign-in-links': { body: { email: ADMIN.email } },
  'GET /tokens': {},
  'POST /tokens': () => ({ body: { name: newName(), role: 'sdk' } }),
  'DELETE /tokens/{id}': idOfNew('/tokens', () => ({ name: newName(), role: 'sdk' })),
  'GET /users': {},
  'POST /users': () => ({ body: { email: newEmail(), role: 'viewer' } }),
  'PATCH /users/{id}': async (site) => ({
    ...(await invitedUser(site)),
    body: { name: newName() },
  }),
  'POST /users/{id}/password-reset': invitedUser,
  'DELETE /users/{id}': invitedUser,
};

/** In the order of running: reads of usage come before the changes to it, and an admin before sessions. */
export const ROUTE_GROUPS: Record<string, Calls> = {
  Usage: usage,
  Fleet: fleet,
  Alerts: alerts,
  Policies: policies,
  Passwords: passwords,
  Access: access,
};
