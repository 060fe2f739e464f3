import { describeAlertCondition } from '@spillway/contracts';
import { until } from '@spillway/testbed';
import { describe, expect, it } from 'vitest';
import type { TestApi } from '../../testing';
import { rejecting, skip, startScenario } from './scenario';

const brief = (alerts: any[]) => alerts.map(({ key, state, value }) => [key, state, value]);

export function describeRuleKinds(api: TestApi) {
  describe('a rule', () => {
    it('is on from the first start, for a key exhausted in 5 of the last 10 minutes', async () => {
      const { policy, report, evaluate } = await startScenario(api);
      skip(90 - new Date().getSeconds());
      await report([rejecting('seldom', 1)], 10 * 60);
      await report([rejecting('often', 1), rejecting('seldom', 0)], 9 * 60);
      for (const minute of [6, 4, 2, 1]) {
        await report([rejecting('often', 1), rejecting('seldom', 500)], minute * 60);
      }
      await evaluate();
      const { items } = await api.get(`/alerts?policy=${policy}`);
      await api.delete(`/alert-rules/${(await api.get('/alert-rules')).items[0].id}`);
      expect(items).toMatchObject([
        {
          ruleName: 'Key frequently exhausted',
          key: 'often',
          state: 'firing',
          summary: 'exhausted in 5 of the last 10 minutes, 5 of 55 calls rejected',
          limit: '1 request a second, bursts of up to 10',
          path: `/key/?policy=${policy}&key=often`,
        },
      ]);
    });

    it('with a window of one minute says so', async () => {
      const { addRule, report, evaluate } = await startScenario(api);
      const rule = await addRule({ kind: 'exhausted', threshold: 1 });
      skip(90 - new Date().getSeconds());
      await report([rejecting('acme', 5)]);
      await evaluate();
      expect((await rule.alerts())[0].summary).toMatch(/^exhausted in the last minute, /);
      expect(describeAlertCondition(await api.get(`/alert-rules/${rule.id}`))).toMatch(
        / is exhausted in the last minute$/,
      );
    });

    const waiting = (key: string, bucket: number) => ({
      ...rejecting(key, 0, 20),
      waited: 20,
      waits: [...Array(bucket).fill(0), 20],
    });
    it('counts the calls that waited, where a key was exhausted without rejections', async () => {
      const { addRule, report, evaluate } = await startScenario(api);
      const rule = await addRule({ kind: 'near-limit', threshold: 0.9 });
      await report([{ ...waiting('acme', 4), lowest: 0 }]);
      await evaluate();
      expect((await rule.alerts())[0].summary).toMatch(/, 20 of 20 calls delayed$/);
    });

    const using = (key: string, lowest: number) => ({ ...rejecting(key, 0), lowest });

    it.each([
      ['rejections', { threshold: 10 }, [rejecting('hit', 10), rejecting('miss', 9)], 10],
      ['rejections', { threshold: 0 }, [rejecting('hit', 1), rejecting('miss', 0)], 1],
      ['rejections', { keyPrefix: 'h' }, [rejecting('hit', 20), rejecting('miss', 90)], 20],
      ['rejections', { key: 'hit' }, [rejecting('hit', 20), rejecting('hit2', 90)], 20],
      [
        'rejection-share',
        { threshold: 0.5 },
        [rejecting('hit', 10), rejecting('miss', 50, 51), rejecting('few', 9)],
        0.5,
      ],
      ['wait', { threshold: 200 }, [waiting('hit', 8), waiting('miss', 4)], expect.any(Number)],
      ['near-limit', { threshold: 0.8 }, [using('hit', 2), using('miss', 3)], 0.8],
    ])('of kind %s with %o fires for the right key', async (kind, fields, keys, value) => {
      const { addRule, report, evaluate } = await startScenario(api);
      const rule = await addRule({ kind, ...fields });
      await report(keys);
      await evaluate();
      expect(brief(await rule.alerts())).toEqual([['hit', 'firing', value]]);
    });

    it('blames the parent that refused a call, and not the limit that the caller named', async () => {
      const org = await startScenario(api, { capacity: 5, per: '1h' });
      const user = await startScenario(api, {
        capacity: 100,
        parent: { policy: org.policy, key: 'acme' },
      });
      const rules = [await org.addRule({ threshold: 1 }), await user.addRule({ threshold: 1 })];
      const body = { policy: user.policy, key: 'ann' };
      for (let call = 0; call < 12; call++) await api.request('POST', '/check', { body });
      await until('the calls to be counted', async () => {
        await org.pass(1);
        return (await rules[0]!.alerts())[0]?.value === 7;
      });
      expect(await rules[0]!.alerts()).toMatchObject([{ policy: org.policy, key: 'acme' }]);
      expect(await rules[1]!.alerts()).toEqual([]);
    });

    it('can watch a policy as a whole, and links to its page', async () => {
      const { policy, addRule, report, evaluate } = await startScenario(api);
      const rule = await addRule({ per: 'policy' });
      await report([rejecting('a', 6), rejecting('b', 6)]);
      await evaluate();
      expect(await rule.alerts()).toMatchObject([
        { key: null, value: 12, path: `/policy/?name=${policy}` },
      ]);
    });

    it('sees a jump after a change, and holds it until rejections fall', async () => {
      const { policy, addRule, report, pass } = await startScenario(api);
      const rule = await addRule({ kind: 'jump-after-change', threshold: 3, clearAfter: '20s' });
      await pass(20, () => report([rejecting('a', 5, 95)]));
      skip(5);
      await api.patch(`/policies/${policy}`, { capacity: 9 });
      skip(-2);
      await pass(0);
      expect((await rule.status()).state, 'with the change dated ahead').toBe('ok');
      await pass(20, () => report([rejecting('a', 6, 94)]));
      expect(await rule.alerts()).toEqual([]);

      await pass(100, () => report([rejecting('a', 50, 50)]));
      expect(await rule.alerts()).toMatchObject([
        { state: 'firing', summary: '50% of calls rejected after a change, up from 5%' },
      ]);
      await pass(120, () => report([rejecting('a', 5, 95)]));
      expect(await rule.history()).toMatchObject([{ resolution: 'recovered' }]);
    });

    it('names an instance that leaves a change unapplied', async () => {
      const { policy, addRule, connect, pass } = await startScenario(api);
      const rule = await addRule({ kind: 'instance-behind', threshold: undefined, window: '30s' });
      const [, straggler] = [await connect(), await connect()];
      straggler.applies = false;
      await api.patch(`/policies/${policy}?waitMs=300`, { capacity: 9 });
      await pass(10);
      expect(await rule.alerts()).toEqual([]);
      await pass(25);
      expect(await rule.alerts()).toMatchObject([
        { instance: { id: straggler.id, name: 'shop on web-1, pid 7' } },
      ]);
    });

    it('names instances that are lost, or that decided in an outage', async () => {
      const { addRule, connect, report, evaluate, pass } = await startScenario(api);
      const rule = await addRule({ kind: 'instance-outage', threshold: undefined });
      const [, lost, back] = [await connect(), await connect(), await connect()];
      await lost.drop();
      await report([rejecting('a', 0)], 1, { outageDecisions: 10 }, back.id);
      await evaluate();
      expect(await rule.alerts()).toMatchObject([
        { instance: { id: back.id }, summary: 'decided 10 calls without the server in 1 minute' },
        { instance: { id: lost.id }, summary: expect.stringMatching(/^lost its connection/) },
      ]);
      await pass(140);
      const endings = (await rule.history()).map(({ instance, resolution }) => [
        instance.id,
        resolution,
      ]);
      expect(Object.fromEntries(endings)).toEqual({
        [back.id]: 'recovered',
        [lost.id]: 'instance-gone',
      });
    });

    it.each([
      [{ kind: 'rejected' }, 'kind'],
      [{ policy: 'typo' }, 'policy'],
      [{ window: '60' }, 'window'],
      [{ treshold: 5 }, 'treshold'],
      [{ kind: 'rejection-share', threshold: 25 }, 'threshold'],
      [{ kind: 'exhausted', threshold: 11, window: '10m' }, 'threshold'],
      [{ channelIds: ['0198c5a0-0000-7000-8000-000000000000'] }, 'channelIds.0'],
    ])('with %o is refused, naming %s', async (fields, field) => {
      const body = { name: 'bad', kind: 'rejections', threshold: 1, ...fields };
      const reply = await api.request('POST', '/alert-rules', { body });
      expect(reply).toMatchObject({ status: 400, body: { errors: [{ field }] } });
    });

    it('is not overwritten by an edit of an older version', async () => {
      const rule = await (await startScenario(api)).addRule();
      await rule.replace({ threshold: 20 });
      const body = { name: 'late', kind: 'rejections', threshold: 30 };
      const reply = await api.request('PUT', `/alert-rules/${rule.id}`, {
        body,
        headers: { 'if-match': '"1"' },
      });
      expect(reply).toMatchObject({
        status: 412,
        body: { current: { version: 2, threshold: 20 } },
      });
    });

    it('is exported, applied and rolled back, with its channels by name', async () => {
      const { policy, addRule, addChannel } = await startScenario(api);
      const channel = await addChannel({});
      const rule = await addRule({ channelIds: [channel.id] });
      const { alertRules } = (await api.get('/config')).config;
      const exported = alertRules.find((each: any) => each.policy === policy);
      expect(exported).toMatchObject({ kind: 'rejections', channels: [channel.name] });
      expect((await api.post('/config/apply', { alertRules })).items).toEqual([]);

      const body = { alertRules: [{ ...exported, channels: ['nobody'] }] };
      expect((await api.request('POST', '/config/apply', { body })).body.detail).toContain(
        'no channel "nobody"',
      );
      await api.post('/config/apply', { alertRules: [{ ...exported, threshold: 99 }] });
      expect(await api.get(`/alert-rules/${rule.id}`)).toMatchObject({
        threshold: 99,
        channelIds: [channel.id],
      });

      const [entry] = (await api.get(`/audit?policy=${policy}&subjectType=alert-rule`)).items;
      await api.post(`/audit/${entry.id}/rollback`);
      expect((await api.get(`/alert-rules/${rule.id}`)).threshold).toBe(10);
      expect((await api.request('DELETE', `/policies/${policy}`)).status).toBe(409);
    });

    it("is, with its alerts and silences, within a restricted token's reach only on its policies", async () => {
      const [own, foreign] = [await startScenario(api), await startScenario(api)];
      const team = await api.as('operator', [own.policy]);
      const [ownRule, foreignRule] = [await own.addRule(), await foreign.addRule()];
      const wideRule = await own.addRule({ name: 'wide', policy: undefined, keyPrefix: 'team' });
      for (const { report } of [own, foreign]) await report([rejecting('team', 30)]);
      await own.evaluate();
      await wideRule.replace({ enabled: false });
      const hour = { duration: '1h' };
      await team.post('/silences', { policy: own.policy, ...hour });
      const silence = await api.post('/silences', { policy: foreign.policy, ...hour });
      for (const list of ['alerts', 'alerts/groups', 'alerts/history', 'alert-rules', 'silences']) {
        expect((await team.get(`/${list}`)).items, list).toMatchObject([{ policy: own.policy }]);
      }

      const rule = { name: 'mine', kind: 'rejections', threshold: 5 };
      const calls: [number, string, string, object?][] = [
        [403, 'GET', `/alerts?policy=${foreign.policy}`],
        [403, 'POST', '/silences', hour],
        [404, 'DELETE', `/silences/${silence.id}`],
        [403, 'POST', '/alert-rules', rule],
        [404, 'GET', `/alert-rules/${wideRule.id}`],
        [404, 'DELETE', `/alert-rules/${foreignRule.id}`],
        [404, 'PUT', `/alert-rules/${foreignRule.id}`, { ...rule, policy: own.policy }],
        [403, 'PUT', `/alert-rules/${ownRule.id}`, { ...rule, policy: foreign.policy }],
        [200, 'PUT', `/alert-rules/${ownRule.id}`, { ...rule, policy: own.policy }],
      ];
      for (const [status, method, path, body] of calls) {
        expect((await team.request(method, path, { body })).status, `${method} ${path}`).toBe(
          status,
        );
      }
    });

    it('never stores a secret key as it was pasted', async () => {
      const { policy, addRule } = await startScenario(api, { secretKeys: true });
      const rule = await addRule({ key: 'sk_live_1' });
      const silence = await api.post('/silences', { policy, key: 'sk_live_1', duration: '1h' });
      expect((await api.get(`/alert-rules/${rule.id}`)).key).toBe(silence.key);
      expect(silence.key).toMatch(/^sha256:/);
      expect(JSON.stringify(await api.get(`/audit?policy=${policy}`))).not.toContain('sk_live_1');
    });
  });
}
