import { hashSecretKey } from '@spillway/contracts/keys';
import { describe, expect, it, vi } from 'vitest';
import { PolicyCatalog } from '..';
import { Problem } from '../../platform';
import type { TestApi } from '../../testing';
import { ManagedStore } from '../config/managed.store';
import { validate } from '../config/validate';
import { LIMIT, listAll, newPolicy, PLANS, refusal, tablesHolding, warningsOf } from './calls';

export function managedCases(api: TestApi) {
  async function managedPolicy(fields: object = {}) {
    const { name, path } = await newPolicy(api);
    const source = `https://git.example/limits/${name}.yaml`;
    const apply = (changes: object = {}, query = '', more = {}) =>
      api.post(`/config/apply?source=${source}${query}`, {
        policies: { [name]: { ...LIMIT, ...fields, ...changes } },
        ...more,
      });
    await apply();
    const mark = async () =>
      (await api.get(`/config/managed?section=policies&name=${name}`)).items[0];
    return { name, path, source, apply, mark };
  }

  describe('a policy that a file manages', () => {
    it('is marked with its source, which changes no version and reaches no service', async () => {
      const { name, source, apply, mark } = await managedPolicy();
      expect(await mark()).toMatchObject({ source, fields: [], managesOverrides: false });
      expect((await apply()).change).toMatchObject({ changed: false, warnings: [] });
      expect(JSON.stringify([...api.provider(PolicyCatalog).state.snapshot([name])])).not.toContain(
        'git.example',
      );
      expect(
        (await api.get(`/audit?policy=${name}`)).items.map(({ action }: any) => action),
      ).toEqual(['config.manage', 'policy.create']);
      for (const bad of ['javascript:alert(1)', 'limits.yaml', 'https://user:secret@git.example/'])
        expect(
          await refusal(api, 'POST', `/config/apply?source=${encodeURIComponent(bad)}`, {}),
        ).toEqual([400, 'source']);
    });

    it('warns of a live edit, but not of one that the file leaves to people', async () => {
      const [whole, fieldsOnly] = [await managedPolicy({ overrides: [] }), await managedPolicy()];
      const managedIn = [expect.stringContaining(`managed in ${whole.source}`)];
      const override = { key: 'k', capacity: 1 };
      expect(warningsOf(await api.patch(`${whole.path}?dryRun=true`, { capacity: 1 }))).toEqual(
        managedIn,
      );
      expect(warningsOf(await api.delete(`${whole.path}?dryRun=true`))).toEqual(managedIn);
      expect(warningsOf(await api.post(`${whole.path}/overrides`, override))).toEqual(managedIn);
      expect(
        warningsOf(await api.post(`${whole.path}/overrides`, { ...override, expiresIn: '1h' })),
      ).toEqual([]);
      expect(warningsOf(await api.post(`${fieldsOnly.path}/overrides`, override))).toEqual([]);
    });

    it('asks an apply that names no source for one, unless it restores what was applied', async () => {
      const { name, path } = await managedPolicy();
      await api.patch(path, { capacity: 99 });
      const warningsFor = async (fields: object) =>
        (await api.post('/config/apply?dryRun=true', { policies: { [name]: fields } })).change
          .warnings;
      expect(await warningsFor(LIMIT)).toEqual([]);
      expect(await warningsFor({ ...LIMIT, refill: 21 })).toEqual([
        { field: 'source', message: expect.stringContaining('If this is that file') },
      ]);
    });

    it('warns an apply from another source that changes or prunes it', async () => {
      const { name, source, apply } = await managedPolicy();
      const own = await api.as('operator', [name]);
      const fromOther = async (query: string, policies: object) =>
        warningsOf(
          await own.post(`/config/apply?source=https://git.example/other${query}`, { policies }),
        );
      const managedIn = [
        expect.stringContaining(`"${name}" is managed in ${source}, and the next`),
      ];
      expect(warningsOf(await apply({ capacity: 41 }))).toEqual([]);
      expect(await fromOther('&dryRun=true', { [name]: LIMIT })).toEqual(managedIn);
      expect(await fromOther('&prune=true', {})).toEqual(managedIn);
    });

    it('tells drift from a change to the file, until the file has caught up', async () => {
      const overrides = ['edited', 'removed', 'in-file'].map((key) => ({ key, capacity: 1 }));
      const { name, path, apply, mark } = await managedPolicy({ overrides });
      await api.patch(path, { capacity: 99 });
      const { id } = (await listAll(api, `${path}/overrides?search=removed`))[0];
      await api.post(`${path}/overrides/bulk`, {
        set: ['edited', 'added'].map((key) => ({ key, capacity: 2 })),
        remove: [{ id }],
      });
      const fields = [{ field: 'capacity', before: 40, after: 99 }];
      expect((await mark()).fields).toEqual(fields);

      const inFile = {
        refill: 21,
        overrides: [
          ...overrides.with(2, { key: 'in-file', capacity: 3 }),
          { key: 'new', capacity: 1 },
        ],
      };
      expect((await apply(inFile, '&dryRun=true')).drift).toEqual([
        { section: 'policies', name, fields, isDeleted: false, overrides: ['edited', 'removed'] },
      ]);
      await apply({ ...inFile, capacity: 99 });
      expect((await mark()).fields).toEqual([]);
      await api.delete(path);
      expect((await apply({}, '&dryRun=true')).drift).toMatchObject([{ name, isDeleted: true }]);
    });

    it('keeps temporary overrides, blocks and customers through an apply', async () => {
      const { name, path, source } = await managedPolicy({
        ...PLANS,
        perCustomer: true,
        overrides: [],
      });
      await api.put('/customers/live', { plan: 'pro' });
      await api.post(`${path}/overrides`, { key: 'raised', capacity: 99, expiresIn: '1h' });
      await api.post(`${path}/keys/block`, { key: 'blocked' });
      const own = await api.as('operator', [name]);
      const apply = `/config/apply?prune=true&source=${source}`;
      await own.post(apply, {
        policies: { [name]: { ...LIMIT, ...PLANS, perCustomer: true, refill: 1, overrides: [] } },
      });
      expect((await listAll(api, `${path}/overrides`)).map(({ key }) => key)).toEqual([
        'blocked',
        'raised',
      ]);
      expect(await refusal(own, 'POST', apply, { policies: { [name]: LIMIT } })).toEqual([
        409,
        'plans.pro',
      ]);
      await api.delete('/customers/live');
      await api.delete(path);
    });

    it('replaces the temporary overrides that it listed before, and none that were set live', async () => {
      const listing = (capacity: number, year: number) => ({
        overrides: [
          { key: 'k', capacity, expiresAt: `${year}-01-01T00:00:00Z` },
          { key: 'blocked', capacity: 0, expiresAt: `${year}-01-01T00:00:00Z` },
        ],
      });
      const { path, apply } = await managedPolicy(listing(50, 2990));
      await api.post(`${path}/overrides`, { key: 'k', capacity: 99, expiresIn: '1h' });
      await api.post(`${path}/keys/block`, { key: 'blocked' });
      await apply(listing(60, 2980));
      const layersOf = async (key: string) => {
        const top = await api.get(`${path}/keys/lookup?key=${key}`);
        return [top, ...top.beneath].map(({ limit }) => limit.capacity);
      };
      expect(await layersOf('k')).toEqual([99, 60, LIMIT.capacity]);
      expect(await layersOf('blocked')).toEqual([0, 0, LIMIT.capacity]);
      expect((await apply(listing(60, 2980))).change.changed).toBe(false);
    });

    it('keeps slots in each instance until its file says where they count', async () => {
      const { path, apply, mark } = await managedPolicy({ maxConcurrent: 5 });
      await apply({ concurrencyScope: 'instance' });
      const reply = await apply();
      expect([reply.change.changed, reply.drift, (await mark()).fields]).toEqual([false, [], []]);
      expect(warningsOf(reply)).toEqual([expect.stringContaining('still counts in each instance')]);
      await apply({ concurrencyScope: 'fleet' });
      expect((await api.get(path)).concurrencyScope).toBe('fleet');
    });

    it('is changed only together with its mark', async () => {
      const { name, path, source } = await managedPolicy();
      const marks = vi.spyOn(api.provider(ManagedStore), 'replace');
      marks.mockRejectedValueOnce(Problem.conflict('No room for the mark'));
      const file = { policies: { [name]: { ...LIMIT, capacity: 77 } } };
      expect(await refusal(api, 'POST', `/config/apply?source=${source}`, file)).toEqual([409]);
      marks.mockRestore();
      expect((await api.get(path)).capacity).toBe(LIMIT.capacity);
    });

    it('is released when asked, or when its file no longer lists it', async () => {
      const [asked, dropped] = [await managedPolicy(), await managedPolicy()];
      await api.delete(`/config/managed/policies.${asked.name}`);
      await api.post(`/config/apply?source=${dropped.source}`, { policies: {} });
      expect([await asked.mark(), await dropped.mark()]).toEqual([undefined, undefined]);
      expect(warningsOf(await api.patch(dropped.path, { capacity: 1 }))).toEqual([]);
    });

    it('covers its alert rules, and keeps no key of theirs once keys are secret', async () => {
      const { name, path, apply } = await managedPolicy();
      const rule = {
        name,
        policy: name,
        kind: 'rejections',
        threshold: 100,
        window: '5m',
        key: `sk_${name}_rule`,
      };
      await apply({}, '', { alertRules: [rule] });
      await api.post('/config/apply', { alertRules: [{ ...rule, threshold: 5 }] });
      expect(
        (await api.get(`/config/managed?section=alertRules&name=${name}`)).items,
      ).toMatchObject([{ fields: [{ field: 'threshold', before: 100, after: 5 }] }]);
      await api.patch(path, { secretKeys: true });
      expect(await tablesHolding(api, rule.key)).toEqual([]);
      const { id } = (await api.get('/alert-rules')).items.find(
        (saved: any) => saved.name === name,
      );
      await api.delete(`/alert-rules/${id}`);
    });

    it('keeps nothing of a rule about a key that is erased', async () => {
      const { name, path, apply } = await managedPolicy();
      const key = `erased_${name}`;
      await apply({}, '', {
        alertRules: [{ name, policy: name, kind: 'rejections', threshold: 1, key }],
      });
      await api.post(`${path}/keys/erase`, { key });
      expect(await tablesHolding(api, key)).toEqual([]);
    });

    it('hashes the secret key of a rule, so that its file can be applied again', async () => {
      const { name, apply } = await managedPolicy();
      const key = `sk_${name}_rule`;
      const alertRules = [{ name, policy: name, kind: 'rejections', threshold: 1, key }];
      const first = await apply({ secretKeys: true }, '', { alertRules });
      expect(first.items.at(-1).after.key).toBe(hashSecretKey(key));
      expect((await apply({ secretKeys: true }, '', { alertRules })).items).toEqual([]);
      expect(await tablesHolding(api, key)).toEqual([]);
      await (await api.as('operator', [name])).post('/config/apply?prune=true', { alertRules: [] });
    });
  });

  it.each([
    { policies: { a: { capacity: 'many', refill: 1 } } },
    { policies: { a: { capacity: 1, refill: 1, costs: { big: 2 } } } },
    {
      policies: {
        a: { ...LIMIT, parent: { policy: 'b', key: 'k' } },
        b: { ...LIMIT, parent: { policy: 'a', key: 'k' } },
      },
    },
    { policies: { a: { ...LIMIT, overrides: [{ key: 'k', plan: 'gold' }] } } },
    { alertRules: [{ name: 'r', kind: 'rejections' }] },
    {
      policies: { a: { ...LIMIT, secretKeys: true } },
      alertRules: [{ name: 'r', policy: 'a', kind: 'rejections', threshold: 1, keyPrefix: 'sk_' }],
    },
    {
      policies: { a: LIMIT },
      alertRules: [{ name: 'r', policy: 'a', kind: 'quota', threshold: 0.8 }],
    },
    { polices: {} },
  ])('finds with no server the faults that applying file %# would', async (file) => {
    const { body } = await api.request('POST', '/config/apply?dryRun=true', { body: file });
    expect(body.errors.length).toBeGreaterThan(0);
    expect((await validate(file)).errors).toEqual(body.errors);
  });
}
