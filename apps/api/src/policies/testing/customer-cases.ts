import { customerPath as at } from '@spillway/contracts';
import { afterEach, describe, expect, it, vi, type Mock } from 'vitest';
import { PolicyCatalog, PolicyHooks } from '..';
import type { TestApi } from '../../testing';
import {
  AWKWARD_KEYS,
  effectsOf,
  listAll,
  newPolicy,
  PLANS,
  refusal,
  tablesHolding,
  warningsOf,
} from './calls';

export function customerCases(api: TestApi) {
  describe('customers', () => {
    const perCustomer = (fields: object = PLANS) =>
      newPolicy(api, { perCustomer: true, ...fields });
    const capacityOf = async (policy: string, key: string, plan?: string) =>
      (await api.post('/check', { policy, key, plan, cost: 0 })).limit;
    const idsOf = async (query: string) =>
      (await listAll(api, `/customers?${query}`)).map(({ id }) => id);

    // They belong to the whole installation, which the other cases share.
    afterEach(async () => {
      await api.post('/customers/import?prune=true', 'id,name');
      for (const { name } of (await api.get('/plans')).policies)
        await api.delete(`/policies/${name}`);
    });

    it('moves to a plan in every perCustomer policy by one change, which can be repeated and rolled back', async () => {
      const [first, second] = [
        await perCustomer(),
        await perCustomer({ plans: { pro: { capacity: 77 } } }),
      ];
      const [lacking, ofUsers] = [await perCustomer({}), await newPolicy(api, PLANS)];
      const capacities = () =>
        Promise.all([first, second, lacking, ofUsers].map(({ name }) => capacityOf(name, '42')));
      const created = await api.request('PUT', at('42'), {
        body: { name: 'Acme Corp', plan: 'free' },
      });
      expect([created.status, await capacities()]).toEqual([201, [5, 40, 40, 40]]);

      const pushed: unknown[] = [];
      const stop = api
        .provider(PolicyCatalog)
        .subscribe((change) => pushed.push(...change.edits()));
      const upgraded = await api.patch(at('42'), { plan: 'pro' });
      expect((await api.patch(at('42'), { plan: 'pro' })).change.changed).toBe(false);
      await api.patch(at('42'), { name: 'Acme Inc', note: 'Renamed' });
      stop();
      expect(pushed).toEqual([{ op: 'customers', set: [{ id: '42', plan: 'pro' }], remove: [] }]);
      expect(await capacities()).toEqual([400, 77, 40, 40]);
      expect(effectsOf(upgraded).sort()).toEqual([
        '42: 20/s, burst 40 → 20/s, burst 40',
        '42: 20/s, burst 40 → 20/s, burst 77',
        '42: 20/s, burst 5 → 200/s, burst 400',
      ]);

      await api.post(`/audit/${upgraded.change.auditId}/rollback`);
      expect(await api.get(at('42'))).toMatchObject({ name: 'Acme Inc', plan: 'free' });
      expect(await capacities()).toEqual([5, 40, 40, 40]);
    });

    it('warns that a raise hides a new plan or limit, though the anchor or zone moves with it', async () => {
      const quota = { capacity: 300, resets: 'month', plans: { pro: { capacity: 5000 } } };
      const path = '/policies/raised-quota';
      await api.put(path, { ...quota, perCustomer: true });
      await api.post(`${path}/overrides`, { key: 'initech', capacity: 600, expiresIn: '1h' });
      const billingAnchor = '2026-01-15T09:30:00Z';
      const webhook = (body: object) => api.patch(`${at('initech')}?create=true&dryRun=true`, body);
      const edit = (body: object) => api.patch(`${path}?dryRun=true`, body);
      const csv = `id,plan,billingAnchor\ninitech,pro,${billingAnchor}`;
      const hidden = [expect.stringContaining('keeps its temporary override of 600 a month')];

      expect(warningsOf(await webhook({ plan: 'pro', billingAnchor }))).toEqual(hidden);
      expect(warningsOf(await api.post('/customers/import?dryRun=true', csv))).toEqual(hidden);
      expect(warningsOf(await edit({ capacity: 400, timeZone: 'Asia/Tokyo' }))).toEqual(hidden);
      expect(warningsOf(await webhook({ billingAnchor }))).toEqual([]);
      expect(warningsOf(await edit({ timeZone: 'Asia/Tokyo' }))).toEqual([]);
    });

    it('comes after overrides and before the plan that the caller names, and the reply says so', async () => {
      const { name, path } = await perCustomer();
      await api.put(at('eu:acme'), { plan: 'free' });
      expect([
        await capacityOf(name, 'eu:acme', 'pro'),
        await capacityOf(name, 'other', 'pro'),
      ]).toEqual([5, 400]);
      await api.post(`${path}/overrides`, { key: 'eu:', match: 'prefix', capacity: 9 });
      const reply = await api.patch(at('eu:acme'), { plan: 'pro' });
      expect([await capacityOf(name, 'eu:acme'), ...warningsOf(reply)]).toEqual([
        9,
        expect.stringContaining("before the customer's plan"),
      ]);
      const lookup = await api.post(`${path}/keys/lookup`, { key: 'eu:acme', plan: 'free' });
      expect([lookup, ...lookup.beneath].map(({ source }) => source)).toEqual([
        'override',
        'customer',
        'plan',
        'policy',
      ]);
    });

    it('refuses what would leave a customer on no plan, or overwrite a change unseen', async () => {
      const { path } = await perCustomer();
      await newPolicy(api, { plans: { gold: {} } });
      expect(await refusal(api, 'PUT', at('a'), { plan: 'gold' })).toEqual([400, 'plan']);
      await expect(api.put(at('a'), { billingAnchor: 1768469400 })).rejects.toThrow(
        'such as 2031-02-28T',
      );
      expect(await refusal(api, 'PUT', at('a'), { id: 'b' })).toEqual([400, 'id']);
      expect(await refusal(api, 'PATCH', at('a'), { plan: 'pro' })).toEqual([404]);
      const read = await api.patch(`${at('a')}?create=true`, { plan: 'pro' });
      await api.patch(at('a'), { note: 'Theirs' });
      expect(await refusal(api, 'PUT', at('a'), read)).toEqual([412]);
      for (const patch of [{ plans: { pro: null } }, { perCustomer: false }])
        expect(await refusal(api, 'PATCH', path, patch)).toEqual([409, 'plans.pro']);
      expect(await refusal(api, 'DELETE', path)).toEqual([409, 'plans.pro']);
      expect(await refusal(api, 'PATCH', path, { secretKeys: true })).toEqual([400, 'perCustomer']);
    });

    it('is found by part of its id or name, and by plan', async () => {
      await perCustomer();
      await api.post(
        '/customers/import',
        'id,name,plan,note\n007,Müller GmbH,pro,\n7,Acme Corp,free,müller\ncus_ACME,,pro,',
      );
      expect(await idsOf('limit=1')).toEqual(['007', '7', 'cus_ACME']);
      expect(await idsOf('limit=1&search=acme')).toEqual(['7', 'cus_ACME']);
      expect(await idsOf('search=M%C3%9CLLER')).toEqual(['007']);
      expect(await idsOf('search=acme&plan=pro')).toEqual(['cus_ACME']);
    });

    it('lists its limits with what is left, and charges nothing for that', async () => {
      const quota = await perCustomer({
        refill: undefined,
        resets: 'month',
        plans: { pro: { capacity: 1000 } },
      });
      const local = await perCustomer({ scope: 'instance' });
      await api.put(at('acme'), { plan: 'pro' });
      await api.post('/check', { policy: quota.name, key: 'acme', cost: 30 });
      await api.post(`${local.path}/overrides`, { key: 'acme', capacity: 3, expiresIn: '1h' });
      const billing = await api.as('billing');
      const now = new Date();
      const resetsAt = new Date(
        Date.UTC(now.getUTCFullYear(), now.getUTCMonth() + 1),
      ).toISOString();
      for (let reading = 0; reading < 2; reading++) {
        await expect
          .poll(async () => (await billing.get(`${at('acme')}/limits`)).items, { timeout: 20_000 })
          .toMatchObject([
            {
              policy: quota.name,
              limit: 1000,
              remaining: 970,
              resetsAt,
              source: 'customer',
              plan: 'pro',
            },
            { policy: local.name, limit: 3, remaining: null, resetsAt: null, source: 'override' },
          ]);
      }
    });

    it('imports a file as one change, keeps the columns that it lacks, and imports its export as no change', async () => {
      await perCustomer();
      const file =
        'Customers, May\r\nCustomer ID;Name;PLAN;Billing anchor\r\na;"Acme; Inc";Pro;31.01.2026\r\nb;;n/a;\r\n';
      const first = await api.post('/customers/import', file);
      expect(first.changes.map(({ after }: any) => after)).toEqual([
        { id: 'a', name: 'Acme; Inc', plan: 'pro', billingAnchor: '2026-01-31T00:00:00.000Z' },
        { id: 'b' },
      ]);
      await api.post('/customers/import', 'id,plan\na,free');
      expect(await api.get(at('a'))).toMatchObject({ name: 'Acme; Inc', plan: 'free' });

      const { body } = await api.request('POST', '/customers/import', {
        body: 'id,plan\nc,gold\nd,pro\nd,free\nExported on 3 May,\n```',
      });
      expect(body.errors.map(({ line, field }: any) => [line, field])).toEqual([
        [2, 'plan'],
        [4, 'id'],
        [5, 'row'],
        [6, 'row'],
      ]);
      expect(
        await refusal(api, 'POST', '/customers/import?prune=true', 'id,plan\n1.58292E+18,pro'),
      ).toEqual([400, 'id']);

      const ids = [...AWKWARD_KEYS, 'Total', 'two words', 'id'];
      const quoted = (text: string) => `"${`json:${JSON.stringify(text)}`.replaceAll('"', '""')}"`;
      await api.post(
        '/customers/import',
        ['id,name', ...ids.map((id) => `${quoted(id)},`)].join('\n'),
      );
      const exported = (await api.request('GET', '/customers/export')).body;
      expect(await api.post('/customers/import?prune=true', exported)).toMatchObject({
        unchanged: ids.length + 2,
        change: { changed: false },
      });
      expect(await idsOf('limit=2')).toEqual([...ids, 'a', 'b'].sort());
      expect((await api.get(`/audit/${first.change.auditId}/customers`)).items).toEqual(
        first.changes,
      );
    });

    it('reads an anchor that names no zone in that of the monthly quotas', async () => {
      const quota = { refill: undefined, resets: 'month', timeZone: 'America/New_York' };
      const anchorRead = async () => {
        const reply = await api.post('/customers/import?dryRun=true', 'id,anchor\na,2026-01-15');
        return [reply.changes[0].after.billingAnchor, ...warningsOf(reply)];
      };
      await perCustomer(quota);
      expect(await anchorRead()).toEqual(['2026-01-15T05:00:00.000Z']);
      await perCustomer({ ...quota, timeZone: 'Asia/Tokyo' });
      expect(await anchorRead()).toEqual([
        '2026-01-15T00:00:00.000Z',
        expect.stringContaining('as UTC'),
      ]);
    });

    it('says when a parent or a pause keeps it from using its limit', async () => {
      const parent = await newPolicy(api, { capacity: 300, refill: 300 });
      const { name } = await perCustomer({ ...PLANS, parent: { policy: parent.name, key: 'all' } });
      expect(warningsOf(await api.put(at('a'), { plan: 'free' }))).toEqual([]);
      expect(warningsOf(await api.put(at('a'), { plan: 'pro' }))).toEqual([
        expect.stringContaining(`gets more than its parent "${parent.name}" allows`),
      ]);
      const pausedUntil = async () => (await api.get(at('a', '/limits'))).items[0].pausedUntil;
      expect(await pausedUntil()).toBeNull();
      await api.post('/check/pause', { policy: name, key: 'a', duration: '1m' });
      expect(Date.parse(await pausedUntil())).toBeGreaterThan(Date.now());
    });

    it('tells billing how far a change has spread, but not the names of instances', async () => {
      await perCustomer();
      const straggler = { id: 'i', service: 'shop', host: 'web-1', pid: 7 };
      const rollout = vi.spyOn(api.provider(PolicyHooks), 'rollout' as never) as Mock;
      rollout.mockResolvedValueOnce({
        applied: 0,
        total: 1,
        stragglers: [straggler],
        lost: [straggler],
      });
      const { change } = await (await api.as('billing')).put(at('a'), { plan: 'pro' });
      rollout.mockRestore();
      expect(change.rollout).toEqual({ applied: 0, total: 1, stragglers: [], lost: [] });
    });

    it('is reached by its route, whatever its id', async () => {
      for (const id of [...AWKWARD_KEYS, 'export', 'import', 'search', '.', '..', 'json:"a"']) {
        await api.put(at(id), { name: 'Odd' });
        expect(await api.get(at(id))).toMatchObject({ id, name: 'Odd' });
        for (const rest of ['/limits', '/history', '/usage']) await api.get(at(id, rest));
      }
      const read = async (accept: string) =>
        (await api.request('GET', '/customers/export', { headers: { accept } })).body;
      expect(await read('application/json, text/plain, */*')).toMatchObject({ id: 'export' });
      expect(await read('*/*')).toContain('id,name,plan');
    });

    it('is named in the history, also once it is deleted', async () => {
      const [{ path }, ofUsers] = [await perCustomer(), await newPolicy(api)];
      const id = `named-${ofUsers.name}`;
      await api.put(at(id), { name: 'Acme Corp' });
      for (const policy of [path, ofUsers.path])
        await api.post(`${policy}/keys/block`, { key: id });
      await api.post(`${path}/overrides`, { key: id, match: 'prefix', capacity: 1 });
      const names = async () =>
        (await api.get(`/audit?key=${id}`)).items.map(({ customerName }: any) => customerName);
      expect(await names()).toEqual([undefined, undefined, 'Acme Corp', 'Acme Corp']);
      await api.delete(at(id));
      expect((await names())[0]).toBe('Acme Corp');
    });

    it('counts, for an edit of a plan, the customers that the plan limits', async () => {
      const { name, path } = await perCustomer();
      const onPro = ['plain', 'raised', 'noted', 'agreed', 'eu:a', 'eu:b', 'eu:de:c'];
      await api.post('/customers/import', `id,plan\nlifted,free\n${onPro.join(',pro\n')},pro`);
      await api.post(`${path}/overrides/bulk`, {
        set: [
          { key: 'raised', capacity: 900, expiresIn: '1h' },
          { key: 'noted', note: 'Only a note' },
          { key: 'agreed', capacity: 900 },
          { key: 'eu:', match: 'prefix', capacity: 9 },
          { key: 'eu:de:', match: 'prefix', capacity: 8 },
          { key: 'eu:b', capacity: 7 },
          { key: 'lifted', plan: 'pro' },
        ],
      });
      const edits = ['pro', 'free'].map((plan) => ({
        policy: name,
        plan,
        fields: { capacity: 6 },
      }));
      const { effects } = (await api.patch('/plans?dryRun=true', { edits })).change;
      expect(effects.filter(({ subject }: any) => subject === 'plan')).toMatchObject([
        { name: 'pro', customers: 4 },
        { name: 'free', customers: 0 },
      ]);
    });

    it('is out of reach of a token that has no perCustomer policy, and its note of any restricted one', async () => {
      const [shared, own] = [await perCustomer(), await newPolicy(api, PLANS)];
      await api.put(at('acme'), { name: 'Acme Corp', plan: 'pro', note: 'Pays late' });
      const outsider = await api.as('operator', [own.name]);
      for (const id of ['acme', 'nobody'])
        for (const rest of ['', '/limits', '/usage', '/plan-fit', '/history'])
          expect(await refusal(outsider, 'GET', at(id, rest))).toEqual([403]);
      const turnOn = ['PATCH', `${own.path}?dryRun=true`, { perCustomer: true }] as const;
      expect(await refusal(outsider, ...turnOn)).toEqual([403]);

      const insider = await api.as('operator', [own.name, shared.name]);
      expect(await refusal(insider, ...turnOn)).toEqual([200]);
      const { customer } = await insider.get(`${shared.path}/keys/lookup?key=acme`);
      expect([customer.name, customer.note]).toEqual(['Acme Corp', undefined]);
    });

    it('edits the table of plans as one change, and says how many customers each edit touches', async () => {
      const [first, second] = [await perCustomer(), await perCustomer({})];
      await api.post('/customers/import', 'id,plan\na,pro\nb,pro\nc,free\nd,');
      const edits = [first, second].map(({ name }) => ({
        policy: name,
        plan: 'pro',
        fields: { capacity: 900 },
      }));
      const { change } = await api.patch('/plans', { edits });
      expect(change.effects).toMatchObject(
        [first, second].map(({ name }) => ({ policy: name, name: 'pro', customers: 2 })),
      );
      expect(await api.get('/plans')).toMatchObject({
        plans: [
          { name: 'free', customers: 1 },
          {
            name: 'pro',
            customers: 2,
            limits: [{ limit: { capacity: 900 } }, { limit: { capacity: 900 } }],
          },
        ],
        customersWithoutPlan: 1,
      });
      expect(
        await refusal(api, 'PATCH', '/plans', {
          edits: [{ policy: first.name, plan: 'free', fields: null }],
        }),
      ).toEqual([409, 'plans.free']);
      await api.post(`/audit/${change.auditId}/rollback`);
      expect([await capacityOf(first.name, 'a'), await capacityOf(second.name, 'a')]).toEqual([
        400, 40,
      ]);
    });

    it('has one history across policies, and is erased from all of them but those of other keys', async () => {
      const [kept, deleted, ofUsers] = [
        await perCustomer(),
        await perCustomer(),
        await newPolicy(api),
      ];
      const id = `cus_${kept.name}`;
      const name = `Name of ${kept.name}`;
      await api.post('/customers/import', `id,name\n${id},${name}\nstays,`);
      await api.patch(`${at(id)}?reason=for ${name}`, { plan: 'pro' });
      for (const { path } of [kept, deleted]) await api.post(`${path}/keys/block`, { key: id });
      const { id: overrideId } = await api.post(`${ofUsers.path}/overrides`, {
        key: id,
        capacity: 1,
      });
      expect((await api.get(`${at(id)}/history`)).items.map(({ action }: any) => action)).toEqual([
        'key.block',
        'key.block',
        'customer.update',
        'customer.import',
      ]);
      await api.delete(deleted.path);

      await api.post(`${at(id)}/erase`);
      expect(await idsOf('')).toEqual(['stays']);
      expect((await api.get(`${ofUsers.path}/overrides/${overrideId}`)).key).toBe(id);
      await api.post(`${ofUsers.path}/keys/erase`, { key: id });
      expect([await tablesHolding(api, id), await tablesHolding(api, name)]).toEqual([[], []]);
    });
  });
}
