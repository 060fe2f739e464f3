import { hashSecretKey } from '@spillway/contracts/keys';
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { useTestApi } from '../testing';
import { startMailServer, startReceiver } from './testing/receivers';
import { rejecting, skip, startScenario } from './testing/scenario';

beforeAll(() => void vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true }));
afterAll(() => void vi.useRealTimers());

const api = useTestApi('embedded');

const HOUR = 3600;
const PAUSE = { status: 429, headers: { 'retry-after': '1800' } };

/** A rule whose alerts last as long as their keys are kept firing, and a webhook with these replies. */
async function watch(ruleFields: object = {}, ...replies: Parameters<typeof startReceiver>) {
  const scenario = await startScenario(api);
  const { policy, report, pass, evaluate } = scenario;
  const channel = await scenario.addChannel({}, ...replies);
  const rule = await scenario.addRule({
    name: 'R',
    window: '15s',
    clearAfter: '1s',
    channelIds: [channel.id],
    ...ruleFields,
  });
  const reject = (keys: string[]) => report(keys.map((key) => rejecting(key, 30)));
  return {
    ...scenario,
    channel,
    rule,
    labels: () => channel.titles().map((title) => title.replace(` on ${policy}`, '')),
    silence: (key: string) => api.post('/silences', { policy, key, duration: '1d' }),
    /** Until these keys, and no others, have fired and channels have been told. */
    fire: (...keys: string[]) => pass(40, () => reject(keys)),
    /** A leap of the calendar, with these keys firing at its end. */
    async leap(seconds: number, ...keys: string[]) {
      skip(seconds);
      await reject(keys);
      await evaluate();
    },
  };
}

async function mailTo(to: string[], codes: Record<string, number[]> = {}) {
  const { port, received } = await startMailServer({
    onRcptTo({ address }, _, done) {
      const responseCode = codes[address]?.shift();
      done(responseCode ? Object.assign(new Error('no'), { responseCode }) : undefined);
    },
  });
  const { id } = await api.post('/channels', {
    name: `mail ${port}`,
    type: 'email',
    host: '127.0.0.1',
    port,
    security: 'none',
    from: 'limits@example.com',
    to,
  });
  const mails = () =>
    received.map(({ to, source }) => `[${/^Subject:.*?(Firing|Closed)/m.exec(source)?.[1]}] ${to}`);
  return { id, mails };
}

describe('under a silence', () => {
  it('an incident is resolved as soon as its last audible alert is', async () => {
    const { silence, fire, labels, channel } = await watch();
    await silence('hushed');
    await fire('hushed', 'b');
    await fire('hushed');
    expect(labels()).toEqual(['[Firing] R: key "b"', '[Resolved] R: key "b"']);
    expect(channel.received[1]!.json.data.text).toContain('Still firing under a silence: 1 key.');
    await fire();
    expect(labels()).toHaveLength(2);
  });

  it('a key that ends with the others is not named', async () => {
    const { silence, fire, labels, channel } = await watch();
    await silence('hushed');
    await fire('hushed', 'b');
    await fire();
    expect(labels()).toEqual(['[Firing] R: key "b"', '[Resolved] R: key "b"']);
    expect(channel.received.map(({ body }) => body).join()).not.toContain('hushed');
  });

  it('an incident that was already open is closed when its alerts end, and no sooner', async () => {
    const { policy, silence, fire, labels, channel } = await watch({ groupEvery: '1s' });
    await fire('hushed-1', 'hushed-2');
    await Promise.all([silence('hushed-1'), silence('hushed-2')]);
    await fire('hushed-1');
    expect(labels()).toEqual(['[Firing] R: 2 keys']);
    await fire();
    expect(channel.titles()[1]).toBe(`[Resolved] R: 2 keys on ${policy}`);
    expect(channel.received[1]!.body).not.toContain('hushed');
  });

  it('a message that waits for its retry is written again without the key', async () => {
    const { silence, fire, deliver, labels, channel, rule } = await watch({}, PAUSE, 200);
    await fire('hushed', 'b');
    await silence('hushed');
    await api.post(`/deliveries/${(await rule.deliveries())[0].id}/retry`);
    await deliver();
    await fire('hushed', 'b');
    expect(labels()).toEqual(['[Firing] R: 2 keys', '[Firing] R: key "b"']);
    expect(channel.received[1]!.body).not.toContain('hushed');
  });

  it('an end that waits for its retry still arrives, without the key', async () => {
    const { silence, fire, leap, pass, channel } = await watch({}, 200, PAUSE, 200);
    await fire('hushed');
    await fire();
    await silence('hushed');
    await leap(HOUR);
    await pass(1);
    expect(channel.received.slice(2)).toMatchObject([
      { json: { type: 'alert.resolved', data: { recovered: true, resolvedAlerts: [] } } },
    ]);
  });

  it('a rule that is deleted and rolled back stays quiet', async () => {
    const { policy, fire, labels, rule } = await watch();
    await api.post('/silences', { ruleId: rule.id, duration: '1h' });
    await api.delete(`/alert-rules/${rule.id}`);
    const [entry] = (await api.get(`/audit?policy=${policy}&subjectType=alert-rule`)).items;
    await api.post(`/audit/${entry.id}/rollback`);
    await fire('a');
    const [alert] = (await api.get(`/alerts?policy=${policy}`)).items;
    await api.delete(`/alert-rules/${alert.ruleId}`);
    await api.delete(`/silences/${(await api.get('/silences')).items[0].id}`);
    expect(alert.silenced).toBe(true);
    expect(labels()).toEqual([]);
  });
});

describe('a pause that a receiver asks for', () => {
  it('is shown, on the channel and its message', async () => {
    const { fire, channel, rule } = await watch({}, PAUSE);
    await fire('a');
    const { health, pausedUntil } = await channel.read();
    expect(health).toBe('paused');
    expect(Date.parse(pausedUntil) - Date.now()).toBeGreaterThan(1_700_000);
    expect(await rule.deliveries()).toMatchObject([{ nextAttemptAt: pausedUntil }]);
  });

  it.each([
    ['Retry', (_: string, message: string) => api.post(`/deliveries/${message}/retry`)],
    ['a test that passes', (id: string) => api.post(`/channels/${id}/test`)],
    ['an edit', (id: string) => api.patch(`/channels/${id}`, { authorization: 'Bearer paid' })],
  ])('is lifted by %s', async (_, lift) => {
    const { fire, deliver, channel, rule } = await watch({}, PAUSE, 200);
    await fire('a');
    await lift(channel.id, (await rule.deliveries())[0].id);
    await deliver();
    expect(await rule.deliveries()).toMatchObject([{ state: 'delivered' }]);
    expect(await channel.read()).toMatchObject({ health: 'ok', pausedUntil: null });
  });

  it('does not follow the channel to a new URL', async () => {
    const { fire, channel } = await watch({}, PAUSE, 200);
    await fire('a');
    const { url, received } = await startReceiver();
    expect(await api.patch(`/channels/${channel.id}`, { url })).toMatchObject({
      health: 'untried',
    });
    await fire('a');
    expect(received.map(({ json }) => json.type)).toEqual(['alert.firing']);
    expect(channel.received, 'the former address keeps its pause').toHaveLength(1);
  });
});

describe('a channel', () => {
  it('that was gone hears, after a passing test, what began and ended meanwhile', async () => {
    const { fire, channel } = await watch({ groupEvery: '1s' }, 200, 410, 200);
    await fire('a');
    await fire('b');
    await fire('c');
    expect((await channel.read()).health).toBe('off');
    await api.post(`/channels/${channel.id}/test`);
    await fire('c');
    expect(channel.received.slice(3).map(({ json }) => json.data)).toMatchObject([
      { alerts: [{ key: 'c' }], resolvedAlerts: expect.arrayContaining([endOf('a')]) },
    ]);
  });
  const endOf = (key: string) => expect.objectContaining({ key, resolution: 'recovered' });

  it('that is renamed, or given a new credential, hears nothing twice', async () => {
    const { fire, channel, labels } = await watch({ groupEvery: '1s' });
    await fire('a');
    await api.patch(`/channels/${channel.id}`, { name: 'Renamed', authorization: 'Bearer two' });
    await fire('a');
    expect(labels()).toHaveLength(1);
  });

  it('that is deleted with its end undelivered still closes its incident, and is then gone', async () => {
    const { fire, channel, rule, labels } = await watch({}, 200, 503, 200);
    await fire('a');
    await rule.replace({ channelIds: [] });
    await api.delete(`/channels/${channel.id}`);
    expect((await api.request('GET', `/channels/${channel.id}`)).status).toBe(404);
    const { url } = await startReceiver();
    await api.post('/channels', { name: channel.name, type: 'slack', url });
    await fire('a');
    expect(labels().map((label) => label.split(' ')[0])).toEqual([
      '[Firing]',
      '[Closed]',
      '[Closed]',
    ]);
    expect(
      await api.database.query('SELECT FROM alert_channels WHERE id = $1', [channel.id]),
    ).toEqual([]);
  });

  it('of PagerDuty with a new key resolves under the old one first', async () => {
    const { url, received } = await startReceiver(202);
    const [before, after] = ['a'.repeat(32), 'b'.repeat(32)];
    const { id } = await api.post('/channels', {
      name: 'pager',
      type: 'pagerduty',
      url,
      routingKey: before,
    });
    const { fire, rule } = await watch({ channelIds: [id] });
    await fire('a');
    skip(1);
    await api.patch(`/channels/${id}`, { routingKey: after });
    await fire('a');
    expect(received.map(({ json }) => [json.event_action, json.routing_key])).toEqual([
      ['trigger', before],
      ['resolve', before],
      ['trigger', after],
    ]);
    expect((await rule.deliveries()).map(({ channelId }) => channelId)).toEqual([id, id, id]);
  });

  it('of e-mail closes the incident for a recipient who leaves, and opens it for one who joins', async () => {
    const { id, mails } = await mailTo(['stays@example.com', 'leaves@example.com']);
    const { fire } = await watch({ channelIds: [id] });
    await fire('a');
    await api.patch(`/channels/${id}`, { to: ['stays@example.com'] });
    await fire('a');
    await api.patch(`/channels/${id}`, { to: ['stays@example.com', 'joins@example.com'] });
    await fire('a');
    expect(mails()).toEqual([
      '[Firing] stays@example.com,leaves@example.com',
      '[Closed] leaves@example.com',
      '[Firing] stays@example.com,joins@example.com',
    ]);
  });

  it.each([
    ['at once', [550]],
    ['after putting it off', [451, 550]],
  ])('of e-mail names a recipient that is refused %s', async (_, codes) => {
    const { id, mails } = await mailTo(['ops@example.com', 'gone@example.com'], {
      'gone@example.com': codes,
    });
    const { fire, rule } = await watch({ channelIds: [id] });
    await fire('a');
    await fire('a');
    expect(mails()).toEqual(['[Firing] ops@example.com']);
    expect((await rule.deliveries())[0].attempts.at(-1).refused).toEqual(['gone@example.com']);
    expect(await api.get(`/channels/${id}`)).toMatchObject({
      health: 'partial',
      lastAttempt: {
        detail: 'Accepted for 1 of 2 recipients; refused: gone@example.com (SMTP 550)',
      },
    });
  });

  it('that is retrying is listed with those that failed', async () => {
    const { fire, addChannel, channel, rule } = await watch({}, 500);
    const [refusing, sound] = [await addChannel({ type: 'slack' }, 404), await addChannel({})];
    await rule.replace({ channelIds: [channel.id, refusing.id, sound.id] });
    await fire('a');
    const { items } = await api.get(`/deliveries?ruleId=${rule.id}&failing=true`);
    expect(items.map(({ state }: any) => state).sort()).toEqual(['failed', 'pending']);
    expect(await Promise.all([channel, refusing, sound].map(({ read }) => read()))).toMatchObject([
      { health: 'retrying', retrying: 1 },
      { health: 'failed' },
      { health: 'ok' },
    ]);
  });
});

describe('an alert whose last instance leaves', () => {
  it('resolves if that called close()', async () => {
    const { connect, fire, labels } = await watch();
    const job = await connect();
    await fire('a');
    await job.close();
    await fire();
    expect(labels()).toEqual(['[Firing] R: key "a"', '[Resolved] R: key "a"']);
  });

  it('resolves though another instance was lost well before it began', async () => {
    const { connect, fire, pass, rule } = await watch();
    await (await connect()).drop();
    await pass(40);
    const job = await connect();
    await fire('a');
    await job.close();
    await fire();
    expect(await rule.history()).toMatchObject([{ resolution: 'recovered' }]);
  });

  it('is held if that was lost, and closed after a day', async () => {
    const { connect, fire, pass, evaluate, rule, labels } = await watch({ repeatEvery: '30d' });
    const instance = await connect();
    await fire('a');
    await instance.drop();
    await pass(100);
    skip(HOUR);
    await api.runJob('roster-forget');
    await pass(80);
    // A leap of the calendar would count as time that nobody watched, so the alert is aged instead.
    const blindFor = async (seconds: number) => {
      await api.database.query(
        `UPDATE alerts SET record = record || jsonb_build_object('blindSinceMs', $2::bigint) WHERE rule_id = $1`,
        [rule.id, Date.now() - seconds * 1000],
      );
      await api.database.query('UPDATE alert_rules SET round = round + 1');
      await evaluate();
    };
    await blindFor(24 * HOUR - 60);
    expect(await rule.alerts()).toMatchObject([{ state: 'no-data' }]);
    await blindFor(24 * HOUR);
    expect(await rule.history()).toMatchObject([{ resolution: 'no-data' }]);
    expect(labels().map((label) => label.split(' R')[0])).toEqual([
      '[Firing]',
      '[No data]',
      '[Closed]',
    ]);
  });
});

describe('over hours', () => {
  it('a channel is reminded every four', async () => {
    const { fire, leap, labels } = await watch();
    await fire('a');
    const counts = [];
    for (const seconds of [4 * HOUR - 120, 120, 4 * HOUR - 120, 120]) {
      await leap(seconds, 'a');
      counts.push(labels().length);
    }
    expect(counts).toEqual([1, 2, 2, 3]);
  });

  it('an end is tried for a day, and again once its channel works', async () => {
    const { fire, leap, pass, channel, rule } = await watch({}, 200, 500, 500, 500, 200);
    await fire('a');
    await fire();
    await leap(24 * HOUR - 120);
    expect((await rule.deliveries())[0].state).toBe('pending');
    await leap(HOUR);
    await leap(HOUR);
    expect((await rule.deliveries())[0]).toMatchObject({
      state: 'failed',
      attempts: { length: 3 },
    });
    await api.post(`/channels/${channel.id}/test`);
    await pass(1);
    expect(channel.titles().slice(5)).toEqual([expect.stringMatching(/^\[Resolved\] R: key "a"/)]);
  });
});

describe('turning secretKeys on', () => {
  it('hashes the keys in alerts, rules, silences and messages, and all carry on', async () => {
    const { policy, addRule, fire, channel, rule } = await watch({ groupEvery: '1s' });
    const keys = ['sk_live_open', 'sk_live_hushed'];
    const keyed = await addRule({ key: keys[0], window: '10m' });
    await api.post('/silences', { policy, key: keys[1], duration: '1d', note: `for ${keys[1]}` });
    await fire(...keys, 'sk_live_ended');
    await fire(...keys);
    const [before, told] = [await rule.alerts(), channel.received.length];

    await api.patch(`/policies/${policy}`, { secretKeys: true });
    await fire(...keys.map(hashSecretKey), keys[0]!);
    for (const table of [
      'alerts',
      'alert_rules',
      'alert_silences',
      'alert_deliveries',
      'alert_threads',
    ]) {
      const plain = await api.database.query(
        `SELECT * FROM ${table} t WHERE t::text LIKE '%sk_live%'`,
      );
      expect(plain, table).toEqual([]);
    }
    expect(await rule.alerts()).toMatchObject(
      before.map(({ id, key, silenced }) => ({ id, key: hashSecretKey(key), silenced })),
    );
    expect(await keyed.alerts()).toMatchObject([{ key: hashSecretKey(keys[0]!) }]);
    expect(channel.received).toHaveLength(told);

    const off = await api.request('PATCH', `/policies/${policy}`, { body: { secretKeys: false } });
    expect(off.body.detail).toContain('picks a key by its hash');
  });

  it('is refused while a rule or a silence picks keys by a prefix', async () => {
    const { policy, rule } = await watch({ keyPrefix: 'sk_test' });
    const turnOn = () =>
      api.request('PATCH', `/policies/${policy}`, { body: { secretKeys: true } });
    expect((await turnOn()).body.detail).toContain('the alert rule "R" picks keys by a prefix');
    await rule.replace({ keyPrefix: undefined });
    const silence = await api.post('/silences', {
      policy,
      key: 'sk_',
      match: 'prefix',
      duration: '1h',
    });
    expect((await turnOn()).body.detail).toContain('a silence picks keys by a prefix');
    await api.delete(`/silences/${silence.id}`);
    expect((await turnOn()).status).toBe(200);
  });
});
