import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { PolicyCatalog } from '..';
import type { TestApi } from '../../testing';
import { listAll, newPolicy, PLANS, refusal, warningsOf } from './calls';

const HOUR_MS = 3_600_000;

export function layerCases(api: TestApi) {
  async function policyWithKey(fields?: object) {
    const policy = await newPolicy(api, fields);
    const { path } = policy;
    const lookUp = (plan?: string) => api.post(`${path}/keys/lookup`, { key: 'k', plan });
    return {
      ...policy,
      lookUp,
      set: (override: object) => api.post(`${path}/overrides`, { key: 'k', ...override }),
      edit: (edit: object) => api.post(`${path}/overrides/bulk`, { edit: [edit] }),
      capacities: async (plan?: string) => {
        const lookup = await lookUp(plan);
        return [lookup, ...lookup.beneath].map(({ limit }) => limit.capacity);
      },
    };
  }
  function skipAhead(ms: number) {
    const clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now() + ms);
    onTestFinished(() => clock.mockRestore());
  }

  describe('temporary overrides of one key', () => {
    it("gives a week's raise back after an hour's, before the sweep and after it", async () => {
      const { name, path, set, capacities } = await policyWithKey();
      await set({ capacity: 900, expiresIn: '7d' });
      await set({ capacity: 1800, expiresIn: '1h' });
      expect(await capacities()).toEqual([1800, 900, 40]);
      skipAhead(HOUR_MS + 1000);
      for (const isSwept of [false, true]) {
        if (isSwept) await api.runJob('expiry');
        expect(await capacities()).toEqual([900, 40]);
        expect(await listAll(api, `${path}/overrides`)).toMatchObject([{ capacity: 900 }]);
      }
      expect((await api.get(`/audit?policy=${name}&limit=2`)).items).toMatchObject([
        { action: 'override.expire', before: { capacity: 1800 }, after: null },
        { action: 'override.create', before: null, after: { capacity: 1800 } },
      ]);
    });

    it('replaces one that would not outlast it, or that is sent back by its id', async () => {
      const { set, capacities } = await policyWithKey();
      await set({ capacity: 1, expiresIn: '1h' });
      const week = await set({ capacity: 2, expiresIn: '7d' });
      expect(await capacities()).toEqual([2, 40]);
      await set({ ...week, capacity: 3, expiresAt: undefined, expiresIn: '1h' });
      expect(await capacities()).toEqual([3, 40]);
    });

    it('keeps a raise beneath a block, and a long block beneath a short one', async () => {
      const { path, set, capacities } = await policyWithKey();
      await set({ capacity: 900, expiresIn: '7d' });
      await api.post(`${path}/keys/block`, { key: 'k' });
      await api.post(`${path}/keys/block`, { key: 'k', expiresIn: '1h' });
      expect(await capacities()).toEqual([0, 0, 900, 40]);
      await api.post(`${path}/keys/unblock`, { key: 'k' });
      expect(await capacities()).toEqual([900, 40]);
    });

    it('lets a covered one be found, deleted and rolled back, and keeps its plan', async () => {
      const { path, set, lookUp, capacities } = await policyWithKey(PLANS);
      await set({ plan: 'pro', expiresIn: '7d' });
      await set({ capacity: 7, expiresIn: '1h' });
      expect(await listAll(api, `${path}/overrides?plan=pro`)).toHaveLength(1);
      expect(await refusal(api, 'PATCH', path, { plans: { pro: null } })).toEqual([
        409,
        'plans.pro',
      ]);
      const { change } = await api.delete(
        `${path}/overrides/${(await lookUp()).beneath[0].override.id}`,
      );
      expect(await capacities()).toEqual([7, 40]);
      await api.post(`/audit/${change.auditId}/rollback`);
      expect(await capacities()).toEqual([7, 400, 40]);
    });

    it('exports each as a row, and lets a file replace its limits but not its block', async () => {
      const { path, set, capacities } = await policyWithKey();
      await set({ capacity: 900, expiresIn: '7d', note: 'a week' });
      await set({ capacity: 1800, expiresIn: '1h' });
      await api.post(`${path}/keys/block`, { key: 'k' });
      const { body } = await api.request('GET', `${path}/overrides/export`);
      expect((await api.post(`${path}/overrides/import`, body)).change.changed).toBe(false);
      const copy = await policyWithKey();
      await api.post(`${copy.path}/overrides/import`, body);
      expect(await copy.capacities()).toEqual([0, 1800, 900, 40]);

      await api.post(`${path}/overrides/import`, 'key,capacity,expiresAt\nk,5,2999-01-01');
      expect(await capacities()).toEqual([0, 5, 40]);
    });

    it('are at most ten', async () => {
      const { path } = await newPolicy(api);
      const raise = (hours: number) => ({ key: 'k', capacity: hours, expiresIn: `${hours}h` });
      await api.post(`${path}/overrides/bulk`, {
        set: [2, 3, 4, 5, 6, 7, 8, 9, 10, 11].map(raise),
      });
      expect(await refusal(api, 'POST', `${path}/overrides`, raise(1))).toEqual([409]);
    });
  });

  describe('an edit of an override', () => {
    it('gives a permanent one an end, and takes the end away again', async () => {
      const { path, set, edit, lookUp, capacities } = await policyWithKey();
      const { id } = await set({ capacity: 900, note: 'Agreed' });
      const ended = await edit({ id, expiresIn: '1h' });
      expect(await listAll(api, `${path}/overrides`)).toMatchObject([
        { capacity: 900, note: 'Agreed', expiresAt: expect.any(String) },
      ]);
      expect(await api.get(`/audit/${ended.change.auditId}`)).toMatchObject({
        action: 'override.update',
        key: 'k',
      });
      await edit({ id: (await lookUp()).override.id, expiresAt: null });
      skipAhead(2 * HOUR_MS);
      expect(await capacities()).toEqual([900, 40]);
    });

    it('changes only its own fields, whoever else edits meanwhile', async () => {
      const { path, set, edit } = await policyWithKey();
      const { id } = await set({ capacity: 1, refill: 1, per: '1m' });
      await Promise.all([
        edit({ id, capacity: 2 }),
        edit({ id, refill: 3 }),
        edit({ id, per: null }),
      ]);
      const saved = await api.get(`${path}/overrides/${id}`);
      expect([saved.capacity, saved.refill, saved.per]).toEqual([2, 3, undefined]);
      await api.delete(`${path}/overrides/${id}`);
      expect(
        await refusal(api, 'POST', `${path}/overrides/bulk`, { edit: [{ id, capacity: 4 }] }),
      ).toEqual([412]);
    });
  });

  describe('a note', () => {
    it('changes no limit, and is never sent to services', async () => {
      const { name, path, set, lookUp, capacities } = await policyWithKey(PLANS);
      await set({ note: 'Anvils Ltd' });
      expect(await capacities('pro')).toEqual([400, 40]);
      expect((await lookUp()).noted.note).toBe('Anvils Ltd');
      const { state } = api.provider(PolicyCatalog);
      expect(state.require(name).overrides.find('k', Date.now())).toBeUndefined();
      expect(JSON.stringify([...state.snapshot([name])])).not.toContain('"k"');

      await set({ capacity: 9 });
      expect(await set({ note: 'Renamed' })).toMatchObject({ capacity: 9, note: 'Renamed' });
      await api.post(`${path}/overrides/import`, 'key,note\nk,From a file');
      expect((await lookUp()).override).toMatchObject({ capacity: 9, note: 'From a file' });
      for (const other of [{ match: 'prefix' }, { expiresIn: '1h' }])
        expect(
          await refusal(api, 'POST', `${path}/overrides`, { key: 'k', note: 'n', ...other }),
        ).toEqual([400, 'capacity']);
    });

    it('is still only a note after an export and an import', async () => {
      const { name, path, set } = await policyWithKey(PLANS);
      await set({ note: 'Anvils Ltd' });
      const [byCsv, byConfig] = [await policyWithKey(PLANS), await policyWithKey()];
      await api.post(
        `${byCsv.path}/overrides/import`,
        (await api.request('GET', `${path}/overrides/export`)).body,
      );
      const { policies } = (await api.get('/config')).config;
      await api.post('/config/apply', { policies: { [byConfig.name]: policies[name] } });
      for (const copy of [byCsv, byConfig])
        expect(await copy.lookUp('pro')).toMatchObject({
          source: 'plan',
          noted: { note: 'Anvils Ltd' },
        });
    });

    it("leaves an exported override with no fields its meaning: the policy's own limit", async () => {
      const [byCsv, byConfig] = [await policyWithKey(PLANS), await policyWithKey()];
      const overrides = [{ key: 'k', note: 'Held back' }];
      const replies = [
        await api.post(
          `${byCsv.path}/overrides/import`,
          'key,match,capacity,refill,per,plan,expiresAt,note\r\nk,exact,,,,,,Held back\r\n',
        ),
        await api.post('/config/apply', {
          policies: { [byConfig.name]: { capacity: 40, refill: 20, ...PLANS, overrides } },
        }),
      ];
      for (const copy of [byCsv, byConfig])
        expect(await copy.capacities('pro')).toEqual([40, 400, 40]);
      for (const reply of replies)
        expect(warningsOf(reply)).toEqual([expect.stringContaining('For a note alone')]);
    });
  });
}
