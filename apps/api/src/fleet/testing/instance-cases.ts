import { CLOSE_CODES } from '@spillway/contracts';
import { expect, it } from 'vitest';
import { tablesHolding } from '../../policies/testing/calls';
import type { TestApi } from '../../testing';
import { WireClient, freshName, helloOf, hourly } from './wire-client';

const PATIENTLY = { timeout: 30_000 };

/** Instances connect to `served`, and the operator talks to `api`, which may be another replica. */
export function instanceCases(api: TestApi, served: () => TestApi = () => api) {
  const listed = (policy: string, status = 'connected') =>
    expect.poll(
      async () => (await api.get(`/instances?policy=${policy}&status=${status}`)).items,
      PATIENTLY,
    );

  it('says how many instances have applied a change, and names the others', async () => {
    const name = freshName();
    const policies = { [name]: hourly(5) };
    const prompt = await WireClient.join(served(), policies);
    const slow = await WireClient.join(served(), policies, { host: 'slow-host' });
    await listed(name).toMatchObject([{ behindSince: null }, { behindSince: null }]);
    const { change } = await api.patch(`/policies/${name}`, { capacity: 6 });
    expect(change.rollout).toMatchObject({ applied: 0, total: 2 });

    await prompt.apply((await prompt.nextSync('change')).version);
    await expect
      .poll(() => api.get(`/policies/${name}/rollout`), PATIENTLY)
      .toMatchObject({
        applied: 1,
        total: 2,
        stragglers: [{ id: slow.id, host: 'slow-host' }],
      });
    await listed(name).toMatchObject([{ behindSince: null }, { behindSince: expect.any(String) }]);

    const waited = api.get(`/policies/${name}/rollout?waitMs=30000`);
    await slow.apply((await slow.nextSync('change')).version);
    expect(await waited).toEqual({ applied: 2, total: 2, stragglers: [], lost: [] });
  });

  it('shows an instance as behind for as long as it cannot apply a policy', async () => {
    const [name, other] = [freshName(), freshName()];
    const client = await WireClient.join(served(), { [name]: hourly(5), [other]: hourly(5) });
    const except = [{ policy: name, reason: 'its SDK does not know colour' }];
    client.send({ type: 'applied', version: client.snapshot.version, except });
    await listed(name).toMatchObject([
      { behindSince: expect.any(String), problems: [expect.stringContaining('colour')] },
    ]);
    expect(await api.get(`/policies/${name}/rollout`)).toMatchObject({ applied: 0, total: 1 });
    expect(await api.get(`/policies/${other}/rollout`)).toMatchObject({ applied: 1, total: 1 });
    await client.apply(client.snapshot.version);
    await listed(name).toMatchObject([{ behindSince: null, problems: [] }]);
  });

  it('refuses an SDK of protocol 1, and names it once however often it tries', async () => {
    const name = freshName();
    await api.put(`/policies/${name}`, hourly(5));
    const hello = helloOf({ [name]: hourly(5) }, { protocol: 1, sdkVersion: '0.1.0' });
    const reason = expect.stringContaining('Upgrade @spillway/sdk');
    for (let tries = 0; tries < 2; tries++) {
      const client = await WireClient.open(served());
      client.send(hello);
      expect(await client.closed).toEqual({ code: CLOSE_CODES.unsupportedProtocol, reason });
    }
    await listed(name, 'all').toMatchObject([
      { service: 'shop', sdkVersion: '0.1.0', status: 'refused', problems: [reason] },
    ]);
    expect((await api.get('/fleet')).refused).toBeGreaterThan(0);
    expect(await api.get(`/policies/${name}/rollout`)).toMatchObject({
      total: 0,
      lost: [{ id: hello.instanceId }],
    });
  });

  it('tells an instance that closed from one that was lost', async () => {
    const name = freshName();
    const closing = await WireClient.join(served(), { [name]: hourly(5) });
    const crashing = await WireClient.join(served(), { [name]: hourly(5) });
    await listed(name).toHaveLength(2);
    await closing.close();
    crashing.socket.terminate();
    await listed(name, 'all').toMatchObject([{ id: crashing.id, status: 'lost' }]);
    const { change } = await api.patch(`/policies/${name}`, { capacity: 6 });
    expect(change.rollout).toMatchObject({ total: 0, lost: [{ id: crashing.id }] });

    await WireClient.join(api, { [name]: hourly(5) }, { instanceId: crashing.id });
    await listed(name, 'all').toMatchObject([{ id: crashing.id, status: 'connected' }]);
  });

  it('has a statement say so when an instance or a server went without a last report', async () => {
    const [name, spared] = [freshName(), freshName()];
    const billed = hourly(5, { perCustomer: true });
    const closing = await WireClient.join(served(), { [spared]: billed });
    const crashing = await WireClient.join(served(), { [name]: billed });
    await closing.close();
    crashing.socket.terminate();
    const yesterday = new Date(Date.now() - 86_400_000).toISOString().slice(0, 10);
    const unreported = async (policy: string) => {
      const { missing } = await api.get(`/statements?policy=${policy}&from=${yesterday}`);
      return missing.filter(({ kind }: any) => kind === 'unreported');
    };
    const anHourAgo = `now() - interval '1 hour'`;
    const age = `UPDATE fleet_instances SET updated_at = ${anHourAgo}
      WHERE id = ANY ($1) AND status <> 'connected' RETURNING id`;
    await expect
      .poll(() => api.database.query(age, [[closing.id, crashing.id]]), PATIENTLY)
      .toHaveLength(2);
    const afterTidying = (policy: string) =>
      expect.poll(async () => {
        // Either replica may be the one that runs this job.
        for (const replica of [api, served()]) await replica.runJob('roster-tidy');
        return unreported(policy);
      }, PATIENTLY);
    const one = [{ message: expect.stringContaining('1 instance or server stopped') }];
    await afterTidying(name).toMatchObject(one);
    expect(await unreported(spared)).toEqual([]);

    await WireClient.join(served(), { [name]: billed }, { instanceId: crashing.id });
    await expect.poll(() => unreported(name), PATIENTLY).toEqual([]);

    await api.database.query(`INSERT INTO fleet_replicas VALUES ('killed', 'host', ${anHourAgo})`);
    await afterTidying(spared).toMatchObject(one);
  });

  it('shows who declares a policy and where their code differs', async () => {
    const name = freshName();
    const service = `billing\0'"<b>`;
    await WireClient.join(served(), { [name]: hourly(5) });
    await WireClient.join(served(), { [name]: hourly(5, { per: '60m' }) });
    await WireClient.join(served(), { [name]: hourly(8) }, { service });
    await listed(name).toMatchObject(
      [true, false, false].map((differs) => ({ policies: [{ name, declared: true, differs }] })),
    );
    expect((await api.get(`/policies/${name}/declarations`)).items).toEqual([
      { service, instances: 1, differences: [{ field: 'capacity', code: 8, server: 5 }] },
      { service: 'shop', instances: 2, differences: [] },
    ]);
    const first = await api.get(`/instances?policy=${name}&limit=2`);
    const rest = await api.get(`/instances?policy=${name}&limit=2&cursor=${first.nextCursor}`);
    expect(new Set([...first.items, ...rest.items].map(({ id }) => id)).size).toBe(3);
    expect(rest.nextCursor).toBeNull();
    expect(await api.get('/fleet')).toMatchObject({
      services: expect.arrayContaining([{ name: service, instances: 1 }]),
      ledger: { problem: null },
    });
  });

  it('keeps no secret that a declaration names in a parent, and sees no difference in it', async () => {
    const [parent, child] = [freshName(), freshName()];
    const key = `sk_${parent}`;
    const client = await WireClient.join(served(), {
      [parent]: hourly(5),
      [child]: hourly(5, { parent: { policy: parent, key } }),
    });
    await expect.poll(() => tablesHolding(api, key), PATIENTLY).toContain('fleet_declarations');
    await api.patch(`/policies/${parent}`, { secretKeys: true });
    await expect.poll(() => tablesHolding(api, key), PATIENTLY).toEqual([]);
    await expect
      .poll(async () => (await api.get(`/policies/${child}/declarations`)).items, PATIENTLY)
      .toMatchObject([{ differences: [] }]);
    await client.close();
  });

  it('keeps a declared policy, and its secret keys, until its instances are gone', async () => {
    const name = freshName();
    const client = await WireClient.join(served(), { [name]: hourly(5, { secretKeys: true }) });
    await listed(name).toHaveLength(1);
    const refused = { status: 409, body: { detail: expect.stringContaining('"shop"') } };
    expect(await api.request('DELETE', `/policies/${name}`)).toMatchObject(refused);
    expect(
      await api.request('PATCH', `/policies/${name}`, { body: { secretKeys: false } }),
    ).toMatchObject(refused);
    await client.close();
    await listed(name).toEqual([]);
    await api.delete(`/policies/${name}`);
  });
}
