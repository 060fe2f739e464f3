import { UNTIL_LIFTED } from '@spillway/contracts';
import { hashSecretKey } from '@spillway/contracts/keys';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import type { TestApi } from '../../testing';
import { PolicyCatalog, PolicyHooks } from '..';
import { AWKWARD_KEYS, listAll, newPolicy, PLANS, refusal, tablesHolding } from './calls';

export function overrideCases(api: TestApi) {
  const keysOf = async (path: string) => (await listAll(api, path)).map(({ key }) => key);

  describe('overrides', () => {
    it('keeps awkward keys apart and as they are', async () => {
      const { path } = await newPolicy(api);
      for (const key of AWKWARD_KEYS)
        await api.post(`${path}/overrides`, { key, capacity: 1, note: key });
      const listed = await listAll(api, `${path}/overrides?limit=3`);
      expect(listed.map(({ key, note }) => [key, note])).toEqual(
        AWKWARD_KEYS.toSorted().map((key) => [key, key]),
      );
      expect(await api.get(`${path}/overrides/${listed[0].id}`)).toEqual(listed[0]);
    });

    it('never overwrites a change that the writer has not seen', async () => {
      const overrides = `${(await newPolicy(api)).path}/overrides`;
      const first = await api.post(overrides, { key: 'k', capacity: 1 }, { 'if-none-match': '*' });
      const second = await api.post(overrides, { ...first, capacity: 2 });
      expect(second.id).toBe(first.id);

      expect(await refusal(api, 'POST', overrides, { ...first, capacity: 3 })).toEqual([412]);
      expect(
        await refusal(api, 'POST', overrides, { key: 'k', capacity: 3 }, { 'if-none-match': '*' }),
      ).toEqual([412]);
      expect(
        await refusal(api, 'DELETE', `${overrides}/${first.id}`, undefined, {
          'if-match': `"${first.version}"`,
        }),
      ).toEqual([412]);
      await api.delete(`${overrides}/${first.id}`);
      expect(await refusal(api, 'POST', overrides, { ...second, capacity: 3 })).toEqual([412]);
      expect(await refusal(api, 'DELETE', `${overrides}/${first.id}`)).toEqual([404]);
    });

    it.each([
      [{ key: '' }, 'key'],
      [{ key: 7 }, 'key'],
      [{ key: 'k'.repeat(513) }, 'key'],
      [{ plan: 'gold' }, 'plan'],
      [{ plan: 'constructor' }, 'plan'],
      [{ plan: 'pro', capacity: 1 }, 'plan'],
      [{ expiresAt: '2001-01-01T00:00:00Z' }, 'expiresAt'],
      [{ expiresAt: '9999-12-31T23:00:00-05:00' }, 'expiresAt'],
      [{ expiresAt: '2999-01-01T00:00:00Z', expiresIn: '1h' }, 'expiresIn'],
    ])('refuses bad override %#, naming its field', async (fields, field) => {
      const { path } = await newPolicy(api, PLANS);
      expect(await refusal(api, 'POST', `${path}/overrides`, { key: 'k', ...fields })).toEqual([
        400,
        field,
      ]);
    });

    it('searches and filters, page by page', async () => {
      const { name, path } = await newPolicy(api, PLANS);
      const set = [
        { key: 'acme', plan: 'pro', note: 'Anvils Ltd' },
        { key: 'acme', capacity: 0, expiresIn: '1h' },
        { key: 'acme', match: 'prefix', capacity: 2 },
        { key: 'acme-eu', capacity: 3 },
        { key: 'zed', plan: 'pro' },
      ];
      await api.post(`${path}/overrides/bulk`, { set });
      const found = (query: string) => keysOf(`${path}/overrides?limit=1&${query}`);
      expect(await found('search=acme')).toEqual(['acme', 'acme', 'acme', 'acme-eu']);
      expect(await found('search=acme-')).toEqual(['acme-eu']);
      expect(await found('contains=ANVIL')).toEqual(['acme']);
      expect(await found('contains=EU')).toEqual(['acme-eu']);
      expect(await found('plan=pro')).toEqual(['acme', 'zed']);
      for (const query of ['match=prefix', 'temporary=true', 'blocked=true'])
        expect(await found(query)).toEqual(['acme']);
      expect((await api.get('/overrides?search=acme-e')).items).toMatchObject([{ policy: name }]);
      expect(await refusal(api, 'GET', `${path}/overrides?cursor=nonsense`)).toEqual([
        400,
        'cursor',
      ]);
    });

    it('makes a bulk edit wholly or not at all', async () => {
      const { path } = await newPolicy(api);
      const bulk = `${path}/overrides/bulk`;
      const { id, version } = await api.post(`${path}/overrides`, { key: 'old', capacity: 1 });
      const set = [{ key: 'new', capacity: 2 }];
      expect(
        await refusal(api, 'POST', bulk, { set: [...set, { key: 'x', plan: 'gold' }] }),
      ).toEqual([400, 'set.1.plan']);
      expect(
        await refusal(api, 'POST', bulk, { set, remove: [{ id, version: version - 1 }] }),
      ).toEqual([412]);
      expect(await keysOf(`${path}/overrides`)).toEqual(['old']);

      expect(await api.post(bulk, { set, remove: [{ id, version }, { id }] })).toMatchObject({
        created: 1,
        deleted: 1,
      });
      expect(await keysOf(`${path}/overrides`)).toEqual(['new']);
    });

    it('puts a key back on its plan when a raise ends', async () => {
      const { name, path } = await newPolicy(api, PLANS);
      await api.post(`${path}/overrides`, { key: 'k', plan: 'pro' });
      await api.post(`${path}/overrides`, { key: 'other', capacity: 1, expiresIn: '1h' });
      const raise = await api.post(`${path}/overrides`, {
        key: 'k',
        capacity: 999,
        expiresIn: '10m',
      });
      const planAt = async (epochMs: number) => {
        clock.mockReturnValue(epochMs);
        return (await api.get(`${path}/keys/lookup?key=k`)).plan;
      };
      const clock = vi.spyOn(Date, 'now');
      onTestFinished(() => clock.mockRestore());
      expect(await planAt(Date.parse(raise.expiresAt) - 1)).toBeNull();
      expect(await planAt(Date.parse(raise.expiresAt))).toBe('pro');
      expect(await keysOf(`${path}/overrides`)).toEqual(['k', 'other']);

      await api.runJob('expiry');
      expect((await api.get(path)).overrideCount).toBe(2);
      const [entry] = (await api.get(`/audit?policy=${name}`)).items;
      expect(entry).toMatchObject({
        action: 'override.expire',
        key: 'k',
        actor: { type: 'system' },
        canRollBack: false,
      });
    });
  });

  describe('keys', () => {
    it('explains a limit, layer by layer', async () => {
      const parent = await newPolicy(api, { capacity: 1000 });
      const { path } = await newPolicy(api, {
        ...PLANS,
        parent: { policy: parent.name, key: 'all' },
      });
      const set = [
        { key: 'eu:', match: 'prefix', capacity: 1 },
        { key: 'eu:de:', match: 'prefix', capacity: 2, per: '1m' },
        { key: 'eu:de:acme', plan: 'pro' },
        { key: 'eu:de:acme', capacity: 4, expiresIn: '1h' },
      ];
      await api.post(`${path}/overrides/bulk`, { set });
      const lookUp = (key: string, plan?: string) => api.post(`${path}/keys/lookup`, { key, plan });

      const raised = await lookUp('eu:de:acme', 'free');
      expect([raised, ...raised.beneath].map(({ limit }) => limit.capacity)).toEqual([
        4, 400, 2, 1, 5, 40,
      ]);
      expect(raised.parents).toMatchObject([
        { policy: parent.name, key: 'all', limit: { capacity: 1000 } },
      ]);
      expect((await lookUp('eu:de:x')).explanation).toBe(
        '20 requests a minute, bursts of up to 2, by an override for keys that start with "eu:de:".',
      );
      expect(await lookUp('us', 'free')).toMatchObject({
        source: 'plan',
        limit: { capacity: 5, refill: 20 },
      });
      expect((await lookUp('us', 'gold')).explanation).toContain('does not have');
    });

    it('blocks a key above its plan, and restores the plan on unblocking', async () => {
      const { path } = await newPolicy(api, PLANS);
      await api.post(`${path}/overrides`, { key: 'k', plan: 'pro' });
      expect(await api.post(`${path}/keys/block`, { key: 'k' })).toMatchObject({
        blocked: true,
        override: { expiresAt: UNTIL_LIFTED },
      });
      expect(await api.post(`${path}/keys/unblock`, { key: 'k' })).toMatchObject({
        blocked: false,
        plan: 'pro',
      });
      expect((await api.post(`${path}/keys/unblock`, { key: 'k' })).change.changed).toBe(false);
    });

    it('refills the ledger, and then tells instances', async () => {
      const { name, path } = await newPolicy(api);
      const events: unknown[] = [];
      api.provider(PolicyHooks).onRefill((policy, key) => policy === name && events.push(key));
      const stop = api
        .provider(PolicyCatalog)
        .subscribe((change) => events.push(...change.edits(name)));
      await api.post(`${path}/keys/refill?reason=goodwill`, { key: 'k' });
      stop();
      expect(events).toEqual(['k', { op: 'refill', policy: name, key: 'k' }]);
      expect((await api.get(`/audit?policy=${name}&key=k`)).items).toMatchObject([
        { action: 'key.refill', reason: 'goodwill' },
      ]);
    });

    it('hashes a pasted secret key, and stores it nowhere', async () => {
      const { path } = await newPolicy(api, { secretKeys: true });
      const secret = `sk_live_${'x'.repeat(600)}`;
      const key = hashSecretKey(secret);
      expect((await api.post(`${path}/overrides`, { key: secret, capacity: 3 })).key).toBe(key);
      for (const asked of [secret, key]) {
        expect(await api.post(`${path}/keys/lookup`, { key: asked })).toMatchObject({
          key,
          limit: { capacity: 3 },
        });
      }
      await api.post(`${path}/keys/block`, { key: secret });
      await api.post(`${path}/keys/refill`, { key: secret });
      expect(
        await refusal(api, 'POST', `${path}/overrides`, { key: 'sk_', match: 'prefix' }),
      ).toEqual([400, 'match']);
      expect(await tablesHolding(api, 'sk_live_')).toEqual([]);
    });

    it('moves overrides to their hashes when a policy starts to hash keys', async () => {
      const { path } = await newPolicy(api);
      await api.post(`${path}/overrides`, { key: 'token-1', capacity: 3 });
      await api.patch(path, { secretKeys: true });
      expect((await api.get(`${path}/overrides`)).items).toMatchObject([
        { key: hashSecretKey('token-1'), capacity: 3 },
      ]);
    });

    it.each(['lives', 'was deleted'])(
      'erases a key from every table, when its policy %s',
      async (fate) => {
        const { name, path } = await newPolicy(api);
        const key = `jane@${name}.example`;
        const onErase = vi.fn();
        api.provider(PolicyHooks).onErase(onErase);
        await api.post(`${path}/overrides/bulk`, {
          set: [
            { key, capacity: 1 },
            { key: 'stays', capacity: 1 },
          ],
        });
        await api.post(`${path}/overrides?reason=for ${key}`, {
          key,
          capacity: 2,
          note: `${key} asked`,
        });
        for (const verb of ['block', 'refill']) await api.post(`${path}/keys/${verb}`, { key });
        if (fate === 'was deleted') await api.delete(path);
        expect(await tablesHolding(api, key)).toEqual(
          expect.arrayContaining(['audit_entries', 'change_parts', 'changes']),
        );

        await api.post(`${path}/keys/erase?reason=ticket`, { key });
        expect(await tablesHolding(api, key)).toEqual([]);
        expect(onErase).toHaveBeenCalledWith(name, key);
        expect((await api.get(`/audit?policy=${name}`)).items[0]).toMatchObject({
          action: 'key.erase',
          reason: 'ticket',
          canRollBack: false,
        });
        if (fate === 'lives') expect(await keysOf(`${path}/overrides`)).toEqual(['stays']);
      },
    );
  });
}
