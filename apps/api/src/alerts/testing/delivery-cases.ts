import { until } from '@spillway/testbed';
import { describe, expect, it } from 'vitest';
import { Lifecycle } from '../../platform';
import type { TestApi } from '../../testing';
import { startWatched } from './alert-cases';
import { startMailServer, startReceiver } from './receivers';
import { rejecting, skip, startScenario } from './scenario';

export function describeDelivery(api: TestApi) {
  /** An alert that fires, and one channel that answers with these replies. */
  async function fireAt(...replies: Parameters<typeof startReceiver>) {
    const scenario = await startScenario(api);
    const channel = await scenario.addChannel({}, ...replies);
    const rule = await scenario.addRule({ channelIds: [channel.id], window: '10m' });
    await scenario.report([rejecting('acme', 30)]);
    await scenario.pass(1);
    return { ...scenario, channel, rule };
  }

  describe('a message', () => {
    it('goes once to a channel that answers 200, and three times to one that answers 500, 500, 200', async () => {
      const { addChannel, addRule, report, pass } = await startScenario(api);
      const [sound, shaky] = [await addChannel({}, 200), await addChannel({}, 500, 500, 200)];
      await addRule({ channelIds: [sound.id, shaky.id], window: '10m' });
      await report([rejecting('acme', 30)]);
      await pass(120);
      expect([sound.received.length, shaky.received.length]).toEqual([1, 3]);
      expect(new Set(shaky.received.map(({ headers }) => headers['webhook-id'])).size).toBe(1);
      expect((await api.get(`/deliveries?channelId=${shaky.id}`)).items).toMatchObject([
        { state: 'delivered', attempts: [{ ok: false }, { ok: false }, { detail: 'HTTP 200 OK' }] },
      ]);
    });

    it('waits as long as Retry-After asks', async () => {
      const { channel, pass } = await fireAt(
        { status: 429, headers: { 'retry-after': '90' } },
        200,
      );
      await pass(40);
      expect(channel.received).toHaveLength(1);
      await pass(60);
      expect(channel.received).toHaveLength(2);
    });

    it('is mailed again only to the recipient that was put off', async () => {
      const { addRule, report, pass } = await startScenario(api);
      const codes: Record<string, number[]> = {
        'grey@example.com': [451],
        'gone@example.com': [550],
      };
      const { port, received } = await startMailServer({
        onRcptTo({ address }, _, done) {
          const responseCode = codes[address]?.pop();
          done(responseCode ? Object.assign(new Error('no'), { responseCode }) : undefined);
        },
      });
      const { id } = await api.post('/channels', {
        name: 'greylisting',
        type: 'email',
        host: '127.0.0.1',
        port,
        security: 'none',
        from: 'limits@example.com',
        to: ['ops@example.com', ...Object.keys(codes)],
      });
      const rule = await addRule({ channelIds: [id], window: '10m' });
      await report([rejecting('acme', 30)]);
      await pass(40);
      expect(received.map(({ to }) => to)).toEqual([['ops@example.com'], ['grey@example.com']]);
      expect(await rule.deliveries()).toMatchObject([{ state: 'delivered' }]);
    });

    it('is not held up by a channel that never answers', async () => {
      const { addChannel, addRule, report } = await startScenario(api);
      const [dead, sound] = [await addChannel({}, 'silence', 200), await addChannel({})];
      await addRule({ channelIds: [dead.id, sound.id] });
      await report([rejecting('acme', 30)]);
      await api.runJob('alert-rules');
      skip(1);
      await api.runJob('alert-rules');
      await until('both to be called', () => sound.received.length + dead.received.length === 2);
      expect((await api.get(`/deliveries?channelId=${dead.id}`)).items).toMatchObject([
        { attempts: [] },
      ]);
      dead.hangUp();
    });

    it('is forgotten after 30 days, with its alert and silence, unless it still waits', async () => {
      const { policy, channel, rule, evaluate } = await fireAt(200, {
        status: 503,
        headers: { 'retry-after': '60' },
      });
      await api.post('/silences', { policy, key: 'other', duration: '1m' });
      await rule.replace({ enabled: false });
      await evaluate();
      const kept = async () => {
        await api.runJob('alert-history');
        const silences = (await api.get('/silences?state=all')).items.filter(
          (each: any) => each.policy === policy,
        );
        return [await rule.history(), silences, await rule.deliveries()].map(
          ({ length }) => length,
        );
      };
      expect(await kept()).toEqual([1, 1, 2]);
      for (const [table, column] of Object.entries({
        alerts: 'resolved_at',
        alert_silences: 'ends_at',
        alert_deliveries: 'created_at',
      })) {
        await api.database.query(
          `UPDATE ${table} SET ${column} = ${column} - interval '31 days' WHERE policy = $1`,
          [policy],
        );
      }
      expect(await kept()).toEqual([0, 0, 1]);
      await rule.replace({ enabled: false, channelIds: [] });
      await api.delete(`/channels/${channel.id}`);
    });

    it('never arrives after the one that ends its alert', async () => {
      const { channel, rule, pass } = await fireAt(
        { status: 503, headers: { 'retry-after': '60' } },
        200,
      );
      const [stale] = await rule.deliveries();
      await rule.replace({ enabled: false });
      await pass(80);
      expect(channel.received.map(({ json }) => json.type)).toEqual([
        'alert.firing',
        'alert.resolved',
      ]);
      expect((await rule.deliveries()).map(({ state }) => state)).toEqual([
        'delivered',
        'superseded',
      ]);
      expect((await api.request('POST', `/deliveries/${stale.id}/retry`)).status).toBe(409);
    });

    it('is not sent to a webhook that is gone, until that passes a test', async () => {
      const { channel, rule, deliver, evaluate } = await fireAt(410, 200);
      const [{ id }] = await rule.deliveries();
      await api.post(`/deliveries/${id}/retry`);
      await deliver();
      expect(channel.received).toHaveLength(1);
      expect((await api.get(`/channels/${channel.id}`)).disabled).toBe(true);

      expect(await api.post(`/channels/${channel.id}/test`)).toMatchObject({
        event: 'test',
        state: 'delivered',
      });
      await evaluate();
      await evaluate();
      expect(channel.received.map(({ json }) => json.type)).toEqual([
        'alert.firing',
        'alert.test',
        'alert.firing',
      ]);
    });

    it('goes to a channel that joins a firing rule, and closes on one that leaves', async () => {
      const { addChannel, channel: leaving, rule, pass } = await fireAt(200);
      const joining = await addChannel({});
      expect((await api.request('DELETE', `/channels/${leaving.id}`)).status).toBe(409);
      await rule.replace({ channelIds: [joining.id] });
      await pass(1);
      expect(joining.titles()).toEqual([expect.stringMatching(/^\[Firing\]/)]);
      expect(leaving.titles()[1]).toMatch(/^\[Closed\]/);
      await api.delete(`/channels/${leaving.id}`);
    });

    it('survives a restart, as do pending and firing alerts, and nothing is said twice', async () => {
      const { addChannel, addRule, report, pass, rule, channel, labels } = await startWatched(api, {
        window: '10m',
      });
      const down = await addChannel({}, { status: 503, headers: { 'retry-after': '60' } }, 200);
      const late = await addChannel(
        {},
        new Promise((answer) => api.provider(Lifecycle).onShutdown('flush', () => answer(200))),
      );
      await rule.replace({ channelIds: [channel.id, down.id] });
      const slow = await addRule({ window: '10m', for: '1m' });
      await report([rejecting('acme', 30)]);
      await pass(5);
      const before = [...(await rule.alerts()), ...(await slow.alerts())];
      await rule.replace({ channelIds: [channel.id, down.id, late.id] });
      await api.runJob('alert-rules');
      await until('the receiver that answers only during the stop', () => late.received.length);

      await api.restart();
      skip(70);
      await pass(1);
      const after = [...(await rule.alerts()), ...(await slow.alerts())];
      expect(after).toMatchObject(
        before.map(({ id, startedAt }) => ({ id, startedAt, state: 'firing' })),
      );
      expect([labels().length, down.received.length, late.received.length]).toEqual([1, 2, 1]);
      expect((await api.get(`/deliveries?channelId=${late.id}`)).items).toMatchObject([
        { state: 'delivered', attempts: [{ ok: true }] },
      ]);
      expect((await api.get('/alert-rules')).items, 'a deleted default rule stays so').toHaveLength(
        2,
      );
    });
  });

  describe('a channel', () => {
    it('of any type sends a test, and gives away none of its secrets', async () => {
      const { url } = await startReceiver(200, 200, 200, 200, { status: 500, body: 'SECRET' });
      const { port } = await startMailServer({
        onAuth: (_, __, done) => done(null, { user: 'me' }),
      });
      const secret = `whsec_SECRET${'A'.repeat(26)}`;
      const mail = {
        host: '127.0.0.1',
        port,
        security: 'none',
        from: 'a@example.com',
        to: ['b@example.com'],
      };
      const configs = [
        { type: 'webhook', url: `${url}/SECRET?SECRET`, secret, authorization: 'Bearer SECRET' },
        { type: 'slack', url: `${url}/services/SECRET` },
        { type: 'pagerduty', url, routingKey: 'SECRET'.padEnd(32, '0') },
        { type: 'alertmanager', url: url.replace('//', '//me:SECRET@') },
        { type: 'email', ...mail, username: 'me', password: 'SECRET' },
      ];
      const replies = [];
      for (const config of configs) {
        const channel = await api.post('/channels', { name: config.type, ...config });
        const test = await api.post(`/channels/${channel.id}/test`);
        expect(test.state).toBe('delivered');
        replies.push(channel, test);
      }
      const path = `/channels/${replies[0].id}`;
      replies.push(
        await api.post(`${path}/test`),
        await api.patch(path, { authorization: 'Bearer SECRET2' }),
        await api.request('PATCH', path, { body: { secret: 'SECRET' } }),
        await api.request('PATCH', path, { body: {}, headers: { 'if-match': '"1"' } }),
        await api.delete(path),
      );
      for (const list of ['/channels', '/deliveries', '/audit?subjectType=channel', '/config']) {
        replies.push(await api.get(list));
      }
      expect(JSON.stringify(replies)).toContain('(hidden, new)');
      expect(JSON.stringify(replies) + api.logs.join('')).not.toContain('SECRET');
    });

    it('keeps its secrets through an edit, but does not take them to another host', async () => {
      const { addChannel } = await startScenario(api);
      const { id, received } = await addChannel({ authorization: 'Bearer one' });
      await api.patch(`/channels/${id}`, { name: 'renamed' });
      await api.post(`/channels/${id}/test`);
      expect(received[0]!.headers.authorization).toBe('Bearer one');

      const { url } = await startReceiver();
      const refusal = await api.request('PATCH', `/channels/${id}`, { body: { url } });
      expect(refusal.body.errors).toMatchObject([{ field: 'authorization' }]);
      const moved = await api.patch(`/channels/${id}`, { url, authorization: null });
      expect(moved.secretsSet).toEqual(['url', 'secret']);
    });
  });
}
