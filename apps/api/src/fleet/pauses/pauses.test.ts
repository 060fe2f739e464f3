import { hashSecretKey } from '@spillway/contracts/keys';
import { expect, it } from 'vitest';
import { Jobs } from '../../platform';
import { describeOnEachDatabase, useTestApi } from '../../testing';
import { WireClient, freshName, hourly } from '../testing/wire-client';

describeOnEachDatabase('scheduling on the server', (kind) => {
  const api = useTestApi(kind);

  it('shows a pause, hashes it with its key, and lets an operator lift it on record', async () => {
    const policy = freshName();
    const client = await WireClient.join(api, { [policy]: hourly(5) });
    const check = async () =>
      (await api.request('POST', '/check', { body: { policy, key: 'k' } })).body.reason;
    const shown = () => api.get(`/policies/${policy}/keys/pause?key=k`);
    await api.post('/check/pause', { policy, key: 'k', duration: '1h' });
    await api.post('/check/pause', { policy, key: 'k', duration: 0 });
    expect(Math.round((Date.parse((await shown()).until) - Date.now()) / 600_000)).toBe(6);
    expect(await check()).toBe('paused');
    expect((await api.get(`/policies/${policy}/balance?key=k`)).nextTokenInMs).toBeGreaterThan(3e6);

    const key = hashSecretKey('k');
    await api.patch(`/policies/${policy}`, { secretKeys: true });
    await expect.poll(shown, { timeout: 20_000 }).toMatchObject({ key, until: expect.any(String) });

    await api.post(`/policies/${policy}/keys/resume?reason=recovered`, { key: 'k' });
    await client.next('pauses', ({ pauses }) => pauses[0]?.[1] === key && pauses[0][2] === 0);
    expect([await check(), (await shown()).until]).toEqual(['ok', null]);
    expect((await api.get(`/audit?policy=${policy}`)).items[0]).toMatchObject({
      action: 'key.resume',
      key,
      reason: 'recovered',
    });
  });

  it('hashes a long paused key, and one that an instance sends before it knows to', async () => {
    const policy = freshName();
    const client = await WireClient.join(api, { [policy]: hourly(5) });
    const long = 'x'.repeat(600);
    await api.post('/check/pause', { policy, key: long, duration: '2h' });
    await api.patch(`/policies/${policy}`, { secretKeys: true });
    client.send({ type: 'pause', seq: 1, policy, key: 'late', forMs: 3_600_000 });
    await expect
      .poll(async () => (await api.get(`/policies/${policy}/pauses`)).items, { timeout: 20_000 })
      .toMatchObject([{ key: hashSecretKey(long) }, { key: hashSecretKey('late') }]);
  });

  it('does not call a key exhausted whose calls waited for slots or for a pause', async () => {
    const policy = freshName();
    const client = await WireClient.join(api, { [policy]: hourly(50) });
    const limit = { capacity: 50, refill: 1, perMs: 3_600_000 };
    const row = {
      capacity: 50,
      lowest: 4,
      limit,
      admitted: 9,
      waited: 5,
      rejected: { deadline: 2 },
    };
    const notForTokens = { 'waited paused': 4, 'waited concurrency': 1, 'deadline concurrency': 2 };
    const keys = [
      { ...row, key: 'held up', notForTokens },
      { ...row, key: 'dry', notForTokens: { 'waited paused': 4 } },
    ];
    client.send({ type: 'report', seq: 1, clockMs: 1000, frames: [{ policy, atMs: 0, keys }] });
    await client.next('reported');
    const usageOf = (key: string) => api.get(`/policies/${policy}/usage?window=15m&key=${key}`);
    expect(await usageOf('held up')).toMatchObject({
      totals: { waited: 5, rejected: 2, exhausted: 0, exhaustedSeconds: 0 },
      causes: [
        { reason: 'waited', because: 'paused', calls: 4 },
        { reason: 'deadline', because: 'concurrency', calls: 2 },
        { reason: 'waited', because: 'concurrency', calls: 1 },
      ],
    });
    expect((await usageOf('dry')).totals).toMatchObject({ exhausted: 3, exhaustedSeconds: 1 });
    const { verdict } = await api.get(`/policies/${policy}/diagnosis?window=15m&key=held up`);
    expect(verdict).toBe('concurrency');
    expect(
      await api.get(`/policies/${policy}/diagnosis?window=15m&key=dry&rejectionShare=0.5`),
    ).toMatchObject({
      verdict: 'delayed',
      summary: expect.stringContaining(
        '5 of 11 calls had to wait, most of them for a pause to end.',
      ),
    });
  });

  it("keeps the slots of /check's callers through a restart", async () => {
    const policy = freshName();
    await api.put(`/policies/${policy}`, { ...hourly(100), maxConcurrent: 1 });
    const check = async (key: string) =>
      (await api.request('POST', '/check', { body: { policy, key, hold: '1h' } })).body;
    const [running, ended] = [await check('running'), await check('ended')];
    await api.provider(Jobs).runNow('save-slots');
    await api.post('/check/release', { receipt: ended.receipt });

    await api.restart();
    const reasonOf = async (key: string) => (await check(key)).reason;
    expect([await reasonOf('running'), await reasonOf('ended')]).toEqual(['concurrency', 'ok']);
    await api.post('/check/release', { receipt: running.receipt });
    expect(await reasonOf('running')).toBe('ok');
  });

  it('gives waits, queues and running calls by priority, in usage and in metrics', async () => {
    const policy = freshName();
    const client = await WireClient.join(api, { [policy]: hourly(5) });
    const byPriority = {
      high: { waited: 2, waits: [0, 0, 0, 2], waitedMs: 16, running: 3 },
      low: { waiting: 900 },
      unheardOf: { waited: 1 },
    };
    client.send({
      type: 'report',
      seq: 1,
      clockMs: 1000,
      frames: [{ policy, atMs: 0, keys: [], byPriority }],
    });
    await client.next('reported');
    const { priorities } = await api.get(`/policies/${policy}/usage/sources?window=15m`);
    expect(priorities).toMatchObject([
      { priority: 'high', waited: 2, waitMs: { p50: 7.5, mean: 8 }, meanWaiting: 0 },
      { priority: 'low', waited: 0, waitMs: null, meanWaiting: expect.closeTo(1, 0) },
    ]);
    const metrics = await fetch(`${api.serverUrl}/metrics`, {
      headers: { authorization: `Bearer ${api.token}` },
    });
    expect(await metrics.text()).toContain(
      `spillway_fleet_priority_running_seconds_total{policy="${policy}",priority="high"} 3`,
    );
  });
});
