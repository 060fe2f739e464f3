import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import {
  canRun,
  Child,
  freePort,
  programPath,
  startRedis,
  tempFolder,
  until,
} from '@spillway/testbed';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { startTestApi } from '../testing';
import { startWatched } from './testing/alert-cases';
import { AWKWARD_KEYS } from './testing/notices';
import { rejecting, startScenario } from './testing/scenario';

async function startAlertmanager(port: number) {
  const folder = tempFolder('alertmanager');
  const config = join(folder, 'config.yml');
  await writeFile(
    config,
    JSON.stringify({ route: { receiver: 'none' }, receivers: [{ name: 'none' }] }),
  );
  const child = new Child(programPath('alertmanager'), [
    `--config.file=${config}`,
    `--storage.path=${folder}`,
    `--web.listen-address=127.0.0.1:${port}`,
    '--cluster.listen-address=',
  ]);
  onTestFinished(async () => void (await child.kill()));
  const alerts = async () =>
    (await fetch(`http://127.0.0.1:${port}/api/v2/alerts`)).json() as Promise<any[]>;
  await until('Alertmanager to listen', alerts);
  return { child, alerts };
}

describe.runIf(canRun('Alerts in Alertmanager', 'alertmanager'))('a real Alertmanager', () => {
  it('shows an alert, gets it again after losing its memory, follows its rule, and sees it end', async () => {
    // Starting behind, the server's calendar can skip ahead and still not pass Alertmanager's.
    vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true, now: Date.now() - 150_000 });
    onTestFinished(() => void vi.useRealTimers());
    const port = await freePort();
    const first = await startAlertmanager(port);
    const api = await startTestApi('embedded');
    onTestFinished(() => api.stop());
    const { policy, addRule, report, pass } = await startScenario(api);
    const { id } = await api.post('/channels', {
      name: 'am',
      type: 'alertmanager',
      url: `http://127.0.0.1:${port}/`,
    });
    const rule = await addRule({
      name: 'Too many "429"s',
      severity: 'critical',
      window: '10m',
      channelIds: [id],
    });
    await report(AWKWARD_KEYS.map((key) => rejecting(key, 30)));
    await pass(1);

    const [alert, ...others] = await first.alerts();
    expect(others).toEqual([]);
    expect(alert.labels).toEqual({
      alertname: 'Too many "429"s',
      kind: 'rejections',
      policy,
      severity: 'critical',
      source: 'spillway',
    });
    expect(alert.annotations.description).toContain('Key "nul\\u0000": 30 of 40 calls rejected');

    await first.child.kill();
    const second = await startAlertmanager(port);
    await pass(125);
    expect(await second.alerts()).toMatchObject([{ startsAt: alert.startsAt }]);
    expect(await rule.deliveries(), 'only the latest renewal is logged').toHaveLength(2);

    const labelsNow = async () =>
      (await second.alerts()).map(({ labels }) => [labels.alertname, labels.severity]);
    await rule.replace({ name: 'Renamed' });
    await pass(0);
    expect(await labelsNow()).toEqual([['Renamed', 'critical']]);
    await rule.replace({ name: 'Renamed', severity: 'info' });
    await pass(0);
    expect(await labelsNow()).toEqual([['Renamed', 'info']]);

    await rule.replace({ enabled: false });
    await pass(0);
    expect(await second.alerts()).toEqual([]);
    expect((await api.post(`/channels/${id}/test`)).state).toBe('delivered');
    expect(await second.alerts()).toMatchObject([{ labels: { alertname: 'Spillway test' } }]);
  });
});

describe.runIf(canRun('Alerts on replicas', 'postgres', 'redis'))('two replicas', () => {
  it('send each message once, by themselves, also when the evaluating one stops', async () => {
    const redis = await startRedis();
    onTestFinished(async () => void (await redis.stop()));
    const first = await startTestApi('postgres', { REDIS_URL: redis.url });
    const second = await first.startReplica();
    onTestFinished(() => second.stop());
    const { report, rule, labels } = await startWatched(second, {
      window: '10m',
      groupEvery: '1s',
    });

    await report([rejecting('a', 30)]);
    await until('the first message', () => labels().length > 0);
    await first.stop();
    await report([rejecting('b', 30)]);
    await until('the second message', () => labels().length > 1);
    expect(labels()).toEqual(['[Firing] R: key "a"', '[Firing] R: 2 keys']);
    expect(await rule.deliveries()).toHaveLength(2);
  });

  it('take over a message that waits, and close its incident for a channel that is deleted', async () => {
    const redis = await startRedis();
    onTestFinished(async () => void (await redis.stop()));
    const first = await startTestApi('postgres', { REDIS_URL: redis.url });
    const second = await first.startReplica();
    onTestFinished(() => second.stop());
    const { addChannel, addRule, report } = await startScenario(second);
    const channel = await addChannel({}, { status: 429, headers: { 'retry-after': '1800' } }, 200);
    const rule = await addRule({ channelIds: [channel.id], window: '10m' });

    await report([rejecting('a', 30)]);
    await until('the pause', async () => (await first.get(`/channels/${channel.id}`)).pausedUntil);
    await first.stop();
    await second.post(`/deliveries/${(await rule.deliveries())[0].id}/retry`);
    await until('the second attempt', () => channel.received.length > 1);
    await rule.replace({ channelIds: [] });
    await second.delete(`/channels/${channel.id}`);
    await until('the channel to go', async () => (await rule.deliveries()).length === 0);
    expect(channel.received.map(({ json }) => json.type)).toEqual([
      'alert.firing',
      'alert.firing',
      'alert.resolved',
    ]);
  });
});
