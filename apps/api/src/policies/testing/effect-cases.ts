import { describe, expect, it, onTestFinished } from 'vitest';
import { PolicyHooks } from '..';
import type { TestApi } from '../../testing';
import { contentsOf, csvOfCustomers, effectsOf, newPolicy, refusal, warningsOf } from './calls';

const BY_MINUTE = {
  capacity: 100,
  refill: 660,
  per: '1m',
  plans: { pro: { capacity: 500, refill: 3000 }, roomy: { capacity: 200 } },
};
const RESTATED = { refill: 11, per: '1s' };

export function effectCases(api: TestApi) {
  function callersName(plan: string) {
    const hooks = api.provider(PolicyHooks);
    const real = hooks.callerPlans;
    hooks.callerPlans = async (_, keys) => new Map(keys.map((key) => [key, plan]));
    onTestFinished(() => void (hooks.callerPlans = real));
  }
  async function withHalfRates() {
    const policy = await newPolicy(api, BY_MINUTE);
    const set = [
      { key: 'own-refill', refill: 120 },
      { key: 'own-per', per: '10m' },
      { key: 'own-both', refill: 5, per: '1s' },
      { key: 'own-capacity', capacity: 7 },
      { key: 'on-pro', plan: 'pro' },
    ];
    await api.post(`${policy.path}/overrides/bulk`, { set });
    return policy;
  }

  describe('what a save will do', () => {
    it('is told by a dry run of every route, which saves nothing', async () => {
      const { path } = await newPolicy(api);
      const { id } = await api.post(`${path}/overrides`, { key: 'k', capacity: 0 });
      const stored = contentsOf(api);
      const dry = async (method: string, to: string, body?: object) => {
        const reply = await api.request(method, `${path}${to}?dryRun=true`, { body });
        expect([reply.status, reply.headers.get('etag'), reply.body.change.changed]).toEqual([
          200,
          null,
          false,
        ]);
        return effectsOf(reply.body);
      };
      const [own, raised] = ['20/s, burst 40', '20/s, burst 50'];
      expect(await dry('PUT', '', { capacity: 50, refill: 20 })).toEqual([
        `policy: ${own} → ${raised}`,
      ]);
      expect(await dry('PATCH', '', { capacity: 50 })).toEqual([`policy: ${own} → ${raised}`]);
      expect(await dry('DELETE', '')).toEqual([`policy: ${own} → none`]);
      expect(await dry('POST', '/overrides', { key: 'n', capacity: 50 })).toEqual([
        `n: ${own} → ${raised}`,
      ]);
      expect(await dry('POST', '/keys/block', { key: 'n' })).toEqual([
        `n: ${own} → Blocked then ${own}`,
      ]);
      expect(await dry('DELETE', `/overrides/${id}`)).toEqual([`k: Blocked → ${own}`]);
      for (const verb of ['unblock', 'erase'])
        expect(await dry('POST', `/keys/${verb}`, { key: 'k' })).toEqual([`k: Blocked → ${own}`]);
      expect(contentsOf(api)).toEqual(stored);
    });

    it.each(['an override', 'its callers'])(
      'keeps what an edit leaves out, for a key put on a plan by %s',
      async (by) => {
        const { path } = await newPolicy(api, BY_MINUTE);
        if (by === 'its callers') callersName('pro');
        else await api.post(`${path}/overrides`, { key: 'k', plan: 'pro' });
        const raise = { key: 'k', capacity: 800, expiresIn: '1h' };

        const edited = await api.post(`${path}/overrides/bulk?dryRun=true`, { edit: [raise] });
        expect(effectsOf(edited)).toEqual([
          'k: 3,000/min, burst 500 → 3,000/min, burst 800 then 3,000/min, burst 500',
        ]);
        expect(warningsOf(edited)).toEqual([]);
        expect(warningsOf(await api.post(`${path}/overrides`, raise))).toEqual([
          expect.stringContaining('"k" goes from 3,000/min, burst 500 to 660/min, burst 800'),
        ]);
      },
    );

    it('does not let support lower a key from the plan that its callers name', async () => {
      const { path } = await newPolicy(api, BY_MINUTE);
      const support = await api.as('support');
      const raise = (capacity: number) => ({ edit: [{ key: 'k', capacity, expiresIn: '1h' }] });
      callersName('pro');
      expect(await refusal(support, 'POST', `${path}/overrides/bulk`, raise(200))).toEqual([403]);
      expect(await support.post(`${path}/overrides/bulk`, raise(600))).toMatchObject({
        created: 1,
      });
    });

    it('names each limit whose rate a restated policy changes', async () => {
      const { name, path } = await withHalfRates();
      const file = { policies: { [name]: { ...BY_MINUTE, ...RESTATED } } };
      for (const reply of [
        await api.post('/config/apply?dryRun=true', file),
        await api.patch(path, RESTATED),
      ]) {
        expect(effectsOf(reply)).toEqual([
          'pro: 3,000/min, burst 500 → 3,000/s, burst 500',
          'on-pro: 3,000/min, burst 500 → 3,000/s, burst 500',
          'own-per: 660 per 10 min, burst 100 → 11 per 10 min, burst 100',
          'own-refill: 120/min, burst 100 → 120/s, burst 100',
        ]);
        expect(warningsOf(reply).map((words) => /"([^"]+)" goes from/.exec(words)![1])).toEqual([
          'pro',
          'on-pro',
          'own-per',
          'own-refill',
        ]);
      }
    });

    it('keeps those rates when asked, in a change that rolls back whole', async () => {
      const { path } = await withHalfRates();
      const exported = async () => (await api.request('GET', `${path}/overrides/export`)).body;
      const before = await exported();
      const reply = await api.patch(`${path}?keepRates=true`, RESTATED);
      expect(effectsOf(reply)).toEqual([
        'own-per: 660 per 10 min, burst 100 → 660 per 10 min, burst 100',
        'own-refill: 120/min, burst 100 → 120/min, burst 100',
      ]);
      expect(reply.plans).toEqual({
        pro: { capacity: 500, refill: 3000, per: '1m' },
        roomy: { capacity: 200 },
      });
      expect(warningsOf(reply)).toEqual([]);
      await api.post(`/audit/${reply.change.auditId}/rollback`);
      expect([await exported(), (await api.get(path)).plans]).toEqual([before, BY_MINUTE.plans]);
    });

    it('says when a block or a temporary override masks the change', async () => {
      const { path } = await newPolicy(api, BY_MINUTE);
      await api.post(`${path}/overrides`, { key: 'raised', capacity: 900, expiresIn: '1h' });
      const underRaise = await api.post(`${path}/overrides`, { key: 'raised', plan: 'pro' });
      expect(effectsOf(underRaise)).toEqual([
        'raised: 660/min, burst 900 then 660/min, burst 100 → 660/min, burst 900 then 3,000/min, burst 500 [temporary]',
      ]);
      expect(warningsOf(underRaise)).toEqual([
        expect.stringContaining('keeps its temporary override'),
      ]);

      await api.post(`${path}/keys/block`, { key: 'blocked' });
      for (const expiresIn of [undefined, '1h']) {
        const reply = await api.post(`${path}/overrides`, {
          key: 'blocked',
          capacity: 5,
          expiresIn,
        });
        expect(reply).toMatchObject({ capacity: 5, change: { effects: [{ masks: ['block'] }] } });
        expect(warningsOf(reply)).toEqual([expect.stringContaining('"blocked" stays blocked')]);
      }
      expect((await api.get(`${path}/keys/lookup?key=blocked`)).blocked).toBe(true);
    });

    it('says when a prefix keeps a key blocked, or a limit lifts that block', async () => {
      const { path } = await newPolicy(api);
      await api.post(`${path}/overrides`, { key: 'eu:', match: 'prefix', capacity: 0 });
      await api.post(`${path}/keys/block`, { key: 'eu:a' });
      expect(warningsOf(await api.post(`${path}/keys/unblock`, { key: 'eu:a' }))).toEqual([
        expect.stringContaining('stays blocked'),
      ]);
      expect(warningsOf(await api.post(`${path}/overrides`, { key: 'eu:a', capacity: 1 }))).toEqual(
        [expect.stringContaining('lifts the block')],
      );
    });

    it.each(['shadow', 'off'])('says that a block is not enforced in mode %s', async (mode) => {
      const { path } = await newPolicy(api, { mode });
      const reply = await api.post(`${path}/keys/block`, { key: 'k' });
      expect(reply.change.effects).toMatchObject([{ masks: [mode] }]);
      expect(warningsOf(reply)).toEqual([expect.stringContaining('no limit or block is enforced')]);
    });

    it('counts what it has no room for, and lists a masked key first', async () => {
      const { path } = await newPolicy(api);
      await api.post(`${path}/keys/block`, { key: 'c999' });
      const imported = await api.post(`${path}/overrides/import`, csvOfCustomers(1200, 5));
      expect(imported.change).toMatchObject({
        effectsLeftOut: 1100,
        effects: { length: 100, 0: { name: 'c999', masks: ['block'] } },
      });
      const { change } = await api.patch(`${path}?dryRun=true`, { refill: 1 });
      expect([change.effects.length, change.effectsLeftOut]).toEqual([1000, 201]);
    });

    it('holds a save to its preview, though its end is counted from now', async () => {
      const { path } = await newPolicy(api);
      const body = { edit: [{ key: 'k', capacity: 9, expiresIn: '1h' }] };
      const bulk = `${path}/overrides/bulk`;
      const ifMatch = { 'if-match': (await api.post(`${bulk}?dryRun=true`, body)).fingerprint };
      const { id } = await api.post(`${path}/overrides`, { key: 'k', capacity: 2 });
      expect(await refusal(api, 'POST', bulk, body, ifMatch)).toEqual([412]);
      await api.delete(`${path}/overrides/${id}`);
      expect(await api.post(bulk, body, ifMatch)).toMatchObject({ created: 1 });
    });

    it.each(['plans', 'costs'])('refuses %s named __proto__, by every route', async (list) => {
      const { name, path } = await newPolicy(api);
      const fields = JSON.parse(
        `{"capacity":1,"refill":1,"${list}":{"__proto__":${list === 'plans' ? '{}' : 1}}}`,
      );
      for (const method of ['PUT', 'PATCH'])
        expect(await refusal(api, method, path, fields)).toEqual([400, `${list}.__proto__`]);
      expect(await refusal(api, 'POST', '/config/apply', { policies: { [name]: fields } })).toEqual(
        [400, `policies.${name}.${list}.__proto__`],
      );
    });
  });
}
