import { CLOSE_CODES, instanceMessageSchema } from '@spillway/contracts';
import { ApiClient } from '@spillway/testbed';
import { expect, it } from 'vitest';
import type { TestApi } from '../../testing';
import { admittedUnder, reportOf } from './protocol-cases';
import { WireClient, freshName, helloOf, hourly } from './wire-client';

function pause(client: WireClient, policy: string) {
  client.send({ type: 'pause', seq: 1, policy, key: 'paused', forMs: 1000 });
  return client.next('pauses', ({ acknowledged }) => acknowledged === 1);
}

async function takeSlot(client: WireClient, policy: string) {
  client.send({ type: 'slot-asks', asks: [{ op: 'take', policy, key: 'k', id: 1 }] });
  return (await client.next('slot-answers')).answers[0][1];
}

export function accessCases(api: TestApi) {
  it('walks every socket message with every role, and with none', async () => {
    const name = freshName();
    const walk: Record<string, (client: WireClient) => Promise<unknown>> = {
      hello: (client) => (client.send(helloOf({ [name]: hourly(5) })), client.next('snapshot')),
      applied: (client) => client.apply(0),
      ping: (client) => client.roundTrip(),
      ask: (client) => client.ask({ policy: name, key: 'k' }),
      report: (client) => (client.send(reportOf(1, name, 1)), client.next('reported')),
      pause: (client) => pause(client, name),
      'slot-asks': (client) => takeSlot(client, name),
      renew: (client) => (
        client.send({ type: 'renew', session: 1, confirmed: 0 }),
        client.roundTrip()
      ),
      leave: (client) => (
        client.send({ type: 'leave', session: 1, settled: true }),
        client.roundTrip()
      ),
    };
    const types = instanceMessageSchema.options.map(({ shape }) => shape.type.value);
    expect(Object.keys(walk).sort()).toEqual(types.sort());

    await expect(WireClient.open(new ApiClient(api.serverUrl))).rejects.toBe(401);
    await expect(WireClient.open(new ApiClient(api.serverUrl, 'unknown'))).rejects.toBe(401);
    await expect(WireClient.open(await api.as('viewer'))).rejects.toBe(403);
    for (const role of ['sdk', 'operator', 'admin']) {
      const client = await WireClient.open(await api.as(role));
      for (const step of Object.values(walk)) await step(client);
    }
    await admittedUnder(api, name).toBe(3);

    for (const type of ['applied', 'ask', 'report']) {
      const client = await WireClient.open(api);
      client.send({ ...reportOf(1, name, 1), type, version: 0, asks: [] });
      expect(await client.closed).toEqual({
        code: CLOSE_CODES.badMessage,
        reason: 'A hello comes first, and once',
      });
    }
  });

  it('keeps a restricted token to its policies and their parents', async () => {
    const [own, parent, foreign] = [freshName(), freshName(), freshName()];
    await api.put(`/policies/${parent}`, hourly(5));
    await api.put(`/policies/${foreign}`, hourly(5));
    await api.put(`/policies/${own}`, hourly(5, { parent: { policy: parent, key: 'all' } }));
    const restricted = await api.as('sdk', [own]);

    const greedy = await WireClient.open(restricted);
    greedy.send(helloOf({ [own]: hourly(5), [foreign]: hourly(5) }));
    expect(await greedy.closed).toEqual({
      code: CLOSE_CODES.forbidden,
      reason: expect.stringContaining(foreign),
    });

    const client = await WireClient.join(restricted, { [own]: hourly(5) });
    const answers = await client.askAll(
      [own, foreign, parent].map((policy) => ({ policy, key: 'k', calls: [1] })),
    );
    expect(answers).toMatchObject([{ served: 1 }, { failed: true }, { served: 1 }]);
    expect(await takeSlot(client, foreign)).toBe('failed');
    expect(await takeSlot(client, parent)).toBe('granted');
    expect((await pause(client, parent)).refused).toContain(parent);
    const body = { policy: parent, key: 'all', duration: '1s' };
    expect((await restricted.request('POST', '/check/pause', { body })).status).toBe(403);
    client.send(reportOf(1, foreign, 5));
    client.send(reportOf(2, own, 2));
    await admittedUnder(api, own).toBe(2);
    await admittedUnder(api, foreign).toBe(0);

    const check = (policy: string) =>
      restricted.request('POST', '/check', { body: { policy, key: 'k' } });
    expect([(await check(own)).status, (await check(foreign)).status]).toEqual([200, 403]);
  });

  it('lets no restricted token reach another policy by declaring it as a parent', async () => {
    const [own, foreign] = [freshName(), freshName()];
    await api.put(`/policies/${foreign}`, hourly(5));
    const client = await WireClient.open(await api.as('sdk', [own]));
    client.send(helloOf({ [own]: hourly(5, { parent: { policy: foreign, key: 'k' } }) }));
    expect((await client.closed).code).toBe(CLOSE_CODES.forbidden);
  });

  it("ends a token's sockets when it is revoked, and no others", async () => {
    const policies = { [freshName()]: hourly(5) };
    const { id, token } = await api.post('/tokens', { name: 'to revoke', role: 'sdk' });
    const revoked = new ApiClient(api.serverUrl, token);
    const [client, bystander] = [
      await WireClient.join(revoked, policies),
      await WireClient.join(api, policies),
    ];
    await api.delete(`/tokens/${id}`);
    expect((await client.closed).code).toBe(CLOSE_CODES.unauthorised);
    await expect(WireClient.open(revoked)).rejects.toBe(401);
    await bystander.roundTrip();
  });
}
