import { gunzipSync, inflateRawSync } from 'node:zlib';
import { until } from '@spillway/testbed';
import { expect, it, onTestFinished, vi } from 'vitest';
import { useTestApi } from '../../testing';

const api = useTestApi('postgres');
const [ID, NAME] = ['cus_forget_me', 'Forgotten Ltd'];

/** A column's bytes as they are, and as each packing in use would give them back. */
function readingsOf(value: unknown): string[] {
  if (!(value instanceof Uint8Array)) return [JSON.stringify(value) ?? ''];
  return [Buffer.from, gunzipSync, inflateRawSync].flatMap((unpack) => {
    try {
      return String(unpack(value as Buffer));
    } catch {
      return [];
    }
  });
}

async function tablesNamingCustomer() {
  await api.runJob('checkpoint');
  const tables = await api.database.query<{ name: string }>(
    `SELECT tablename AS name FROM pg_tables WHERE schemaname = 'public' ORDER BY 1`,
  );
  const naming = [];
  for (const { name } of tables) {
    const rows = await api.database.query<object>(`SELECT * FROM "${name}"`);
    const text = rows.flatMap(Object.values).flatMap(readingsOf).join();
    // Receipts are in base64.
    const encoded = text.match(/[\w-]{40,}/g) ?? [];
    const whole = text + encoded.map((part) => Buffer.from(part, 'base64url')).join();
    if (whole.includes(ID) || whole.includes(NAME)) naming.push(name);
  }
  return naming;
}

it('erases a customer from every table, also under policies that have ceased to be perCustomer', async () => {
  vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  const policies = ['still', 'former', 'deleted'];
  await api.put('/policies/shared', { capacity: 100, refill: 1 });
  await api.put(`/customers/${ID}`, { name: NAME });
  const channel = await api.post('/channels', {
    name: 'Nowhere',
    type: 'webhook',
    url: `${api.serverUrl}/healthz`,
  });
  for (const policy of policies) {
    const path = `/policies/${policy}`;
    await api.put(path, { capacity: 9, refill: 1, per: '1h', perCustomer: true });
    await api.post(`${path}/overrides`, { key: ID, capacity: 2, note: NAME });
    const limits = [
      { policy: 'shared', key: 'all' },
      { policy, key: ID },
    ];
    for (const attempt of [1, 2, 3, 4]) {
      const headers = { 'idempotency-key': `${policy} ${attempt}` };
      await api.request('POST', '/check', { body: { limits }, headers });
    }
    await api.post(`${path}/keys/refill`, { key: ID });
    await api.post('/check/pause', { policy, key: ID, duration: '10m' });
  }
  const rule = { name: 'Rejections', kind: 'rejections', threshold: 1, window: '5m', per: 'key' };
  await api.post('/alert-rules', { ...rule, channelIds: [channel.id] });
  await until('the calls to be counted', async () => {
    const { totals } = await api.get('/policies/deleted/usage');
    return totals.rejected === 2;
  });
  for (const seconds of [5, 20, 20]) {
    vi.setSystemTime(Date.now() + seconds * 1000);
    await api.runJob('alert-rules');
  }
  await api.post('/silences', { policy: 'former', key: ID, duration: '1h', note: NAME });
  await api.get('/statements');
  await api.patch('/policies/former', { perCustomer: false });
  await api.delete('/policies/deleted');
  expect(await tablesNamingCustomer()).toEqual(
    expect.arrayContaining(['alert_deliveries', 'alerts', 'check_replies', 'pauses', 'statements']),
  );

  await api.post(`/customers/${ID}/erase`);
  await api.runJob('alert-rules');
  expect(await tablesNamingCustomer()).toEqual([]);
});
