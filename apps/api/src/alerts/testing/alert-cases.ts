import { describe, expect, it, vi } from 'vitest';
import { PolicyHooks } from '../../policies';
import type { TestApi } from '../../testing';
import { UsageMeasures } from '../../usage';
import { Evaluator } from '../evaluation/evaluator';
import { AWKWARD_KEYS } from './notices';
import { rejecting, skip, startScenario } from './scenario';

/** A policy, a webhook, and a rule that tells it of 10 rejections in a minute. */
export async function startWatched(api: TestApi, ruleFields: object = {}) {
  const scenario = await startScenario(api);
  const channel = await scenario.addChannel({});
  const rule = await scenario.addRule({ name: 'R', channelIds: [channel.id], ...ruleFields });
  const labels = () => channel.titles().map((title) => title.replace(` on ${scenario.policy}`, ''));
  return { ...scenario, channel, rule, labels };
}

export function describeAlertStates(api: TestApi) {
  describe('an alert', () => {
    it('goes from pending to firing to resolved, with one message each way', async () => {
      const { policy, report, pass, rule, channel, labels } = await startWatched(api, {
        for: '30s',
      });
      await report([rejecting('acme', 30)]);
      await pass(10);
      expect(await rule.alerts()).toMatchObject([{ state: 'pending' }]);
      expect((await api.get(`/alerts?policy=${policy}`)).items).toEqual([]);

      await pass(45);
      expect(await rule.status()).toMatchObject({ state: 'firing', firing: 1 });
      expect(channel.received[0]!.json.data.alerts).toMatchObject([
        {
          key: 'acme',
          summary: '30 of 40 calls rejected (75%) in 1 minute',
          limit: '1 request a second, bursts of up to 10',
          advice: { cause: 'burst-too-small', suggestion: { capacity: 40 } },
          url: `${api.serverUrl}/key/?policy=${policy}&key=acme`,
        },
      ]);

      await pass(160);
      expect(labels()).toEqual(['[Firing] R: key "acme"', '[Resolved] R: key "acme"']);
      expect(await rule.alerts()).toEqual([]);
      expect(await rule.history()).toMatchObject([{ key: 'acme', resolution: 'recovered' }]);
    });

    it('drops its suggestion once the limit has been raised to it', async () => {
      const { policy, report, pass, rule } = await startWatched(api, { window: '10m' });
      await report([rejecting('acme', 30)]);
      await pass(60);
      const { words, ...limit } = (await rule.alerts())[0].advice.suggestion;
      skip(1);
      await api.post(`/policies/${policy}/overrides`, { key: 'acme', ...limit });
      await pass(1);
      expect(await rule.alerts()).toMatchObject([
        { limit: words, advice: { cause: 'limit-changed', suggestion: null } },
      ]);
    });

    it('says that its limit is not enforced in shadow mode', async () => {
      const { policy, report, pass, rule } = await startWatched(api, { window: '10m' });
      await report([rejecting('acme', 30)]);
      await pass(1);
      await api.patch(`/policies/${policy}`, { capacity: 0, mode: 'shadow' });
      expect(await rule.alerts()).toMatchObject([
        { limit: 'Every call would be blocked (not enforced: the policy is in shadow mode)' },
      ]);
    });

    it('does not flap while its value hovers about the threshold', async () => {
      const { report, pass, labels } = await startWatched(api, {
        window: '15s',
        clearAfter: '30s',
      });
      const rejections = [10, 9, 9, 9, 11, 0, 10, 8, 8, 8];
      await pass(20 * rejections.length, () => report([rejecting('acme', rejections.shift()!)]));
      expect(labels()).toEqual(['[Firing] R: key "acme"']);
    });

    it('is held, not resolved, when its instances go silent', async () => {
      const { policy, report, pass, connect, rule, labels } = await startWatched(api, {
        window: '20s',
      });
      const instance = await connect();
      await report([rejecting('acme', 30)]);
      await pass(5);
      await instance.drop();
      await pass(160);
      expect((await api.get(`/alerts?policy=${policy}`)).items).toMatchObject([
        { state: 'no-data' },
      ]);
      expect(await rule.status()).toMatchObject({ state: 'no-data', noDataPolicies: [policy] });

      await connect();
      await pass(40, () => report([rejecting('acme', 0)]));
      expect(labels().map((title) => title.split(' R')[0])).toEqual([
        '[Firing]',
        '[No data]',
        '[Resolved]',
      ]);
    });

    it('is held when its key falls silent with one lost instance, and resolves when it is heard of', async () => {
      const { report, pass, connect, rule } = await startWatched(api, { window: '20s' });
      const [lost] = [await connect(), await connect()];
      await report([rejecting('moved', 30), rejecting('unheard', 30)]);
      await pass(5);
      await lost.drop();
      await pass(100, () => report([rejecting('moved', 0)]));
      expect(await rule.alerts()).toMatchObject([{ key: 'unheard', state: 'no-data' }]);
      expect(await rule.history()).toMatchObject([{ key: 'moved', resolution: 'recovered' }]);
    });

    it('can be about the lack of data itself', async () => {
      const { pass, connect, rule, labels } = await startWatched(api, { onNoData: 'fire' });
      await pass(80);
      await connect();
      await pass(80);
      expect(labels()).toEqual([
        expect.stringMatching(/^\[No data\]/),
        expect.stringMatching(/^\[Resolved\]/),
      ]);
      expect((await rule.status()).state).toBe('ok');
    });

    it('stays as it is while its rule cannot be evaluated', async () => {
      const { policy, report, pass, rule } = await startWatched(api, { window: '10s' });
      await report([rejecting('acme', 30)]);
      await pass(5);
      const usage = api.provider(UsageMeasures);
      const measure = usage.measure.bind(usage);
      const broken = vi
        .spyOn(usage, 'measure')
        .mockImplementation((query) =>
          query.policy === policy ? Promise.reject(new Error('planted by a test')) : measure(query),
        );
      await pass(60);
      expect((await rule.status()).state).toBe('error');
      expect(await rule.alerts()).toMatchObject([{ state: 'firing' }]);
      broken.mockRestore();
    });

    it('is one of 5,000 in a single message, and later changes are gathered too', async () => {
      const { report, pass, rule, channel, labels } = await startWatched(api, { window: '5m' });
      await report(Array.from({ length: 5000 }, (_, n) => rejecting(`key-${n}`, 10 + n)));
      await pass(5);
      expect(labels()).toEqual(['[Firing] R: 5,000 keys']);
      expect(channel.received[0]!.json.data.alerts[0].key).toBe('key-4999');
      expect(channel.received[0]!.body.length).toBeLessThan(20_000);
      const group = (await api.get('/alerts/groups')).items.find(
        ({ ruleId }: any) => ruleId === rule.id,
      );
      expect(group).toMatchObject({ firing: 5000, alerts: [{ key: 'key-4999' }, {}, {}] });

      let late = 0;
      await pass(60, () => report([rejecting(`late-${late++}`, 10)]));
      expect(labels()).toEqual(['[Firing] R: 5,000 keys', '[Firing] R: 5,003 keys']);
    });

    it('is listed once, page by page, while open and in history', async () => {
      const { report, evaluate, rule } = await startWatched(api);
      await report(AWKWARD_KEYS.map((key) => rejecting(key, 10)));
      await evaluate();
      const keysAt = async (path: string, cursor = ''): Promise<string[]> => {
        const { items, nextCursor } = await api.get(
          `${path}?ruleId=${rule.id}&limit=3&cursor=${cursor}`,
        );
        return [
          ...items.map(({ key }: any) => key),
          ...(nextCursor ? await keysAt(path, nextCursor) : []),
        ];
      };
      expect((await keysAt('/alerts')).sort()).toEqual([...AWKWARD_KEYS].sort());
      await rule.replace({ enabled: false });
      expect((await keysAt('/alerts/history')).sort()).toEqual([...AWKWARD_KEYS].sort());
    });

    it('stays quiet under a silence, and is announced when that ends', async () => {
      const { policy, report, pass, rule, labels } = await startWatched(api, {
        window: '10m',
        groupEvery: '1s',
      });
      const { id } = await api.post('/silences', {
        policy,
        key: 'trial-',
        match: 'prefix',
        duration: '1h',
      });
      await api.post('/silences', { ruleId: rule.id, policy, key: 'a', duration: '30s' });
      await report([rejecting('trial-1', 30), rejecting('a', 20), rejecting('ab', 10)]);
      await pass(10);
      expect((await rule.alerts()).map(({ silenced }) => silenced)).toEqual([true, true, false]);
      await pass(30);
      await api.delete(`/silences/${id}`);
      await pass(5);
      await api.post('/silences', { policy, key: 'ab', duration: '1h' });
      await pass(5);
      expect(labels()).toEqual([
        '[Firing] R: key "ab"',
        '[Firing] R: 2 keys',
        '[Firing] R: 3 keys',
      ]);
    });

    it('outlasts a change of threshold, and closes when its rule is deleted', async () => {
      const { report, pass, rule, labels } = await startWatched(api);
      await report([rejecting('acme', 30)]);
      await pass(5);
      const [{ id }] = await rule.alerts();
      await rule.replace({ threshold: 20 });
      await pass(5);
      await api.delete(`/alert-rules/${rule.id}`);
      await pass(0);
      expect(await rule.history()).toMatchObject([{ id, resolution: 'rule-changed' }]);
      expect(labels()).toEqual(['[Firing] R: key "acme"', '[Closed] R: key "acme"']);
    });

    it('closes when its policy is deleted', async () => {
      const { policy, report, pass, rule, labels } = await startWatched(api, {
        policy: undefined,
        keyPrefix: 'doomed',
      });
      await report([rejecting('doomed', 30)]);
      await pass(5);
      await api.delete(`/policies/${policy}`);
      await pass(5);
      expect(await rule.history()).toMatchObject([{ resolution: 'policy-deleted' }]);
      expect(labels()).toEqual(['[Firing] R: key "doomed"', '[Closed] R: key "doomed"']);
    });

    it('makes one message when evaluations race', async () => {
      const { report, evaluate, rule, labels } = await startWatched(api);
      const race = () => Promise.all([1, 2, 3].map(() => api.provider(Evaluator).evaluateAll()));
      await report([rejecting('acme', 30)]);
      await race();
      skip(5);
      await race();
      await evaluate();
      expect(await rule.alerts()).toHaveLength(1);
      expect(await rule.deliveries()).toHaveLength(1);
      expect(labels()).toHaveLength(1);
    });

    it('leaves no trace of a key that is erased', async () => {
      const { policy, report, pass, addRule, rule } = await startWatched(api);
      const key = 'person@example.com';
      await addRule({ key });
      await api.post('/silences', {
        policy,
        key,
        duration: '1h',
        startsAt: '2100-01-01T00:00:00Z',
      });
      await report([rejecting(key, 30), rejecting('other', 20)]);
      await pass(5);
      // Rules may be evaluated between any two steps of an erasure.
      const { erasers } = api.provider(PolicyHooks);
      const steps = erasers.splice(0);
      erasers.push(...steps.flatMap((step) => [step, () => api.runJob('alert-rules')]));
      await api.post(`/policies/${policy}/keys/erase`, { key });
      erasers.splice(0, Infinity, ...steps);
      await pass(5);
      for (const table of [
        'alerts',
        'alert_rules',
        'alert_deliveries',
        'alert_silences',
        'audit_entries',
      ]) {
        expect(
          await api.database.query(`SELECT * FROM ${table} t WHERE t::text LIKE '%person%'`),
        ).toEqual([]);
      }
      expect(await rule.alerts()).toMatchObject([{ key: 'other' }]);
    });
  });
}
