import { CLOSE_CODES, MAX_FRAME_BYTES } from '@spillway/contracts';
import { until } from '@spillway/testbed';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, it, vi } from 'vitest';
import type { TestApi } from '../../testing';
import { UsageIntake } from '../../usage';
import { WireClient, freshName, helloOf, hourly } from './wire-client';

export function reportOf(seq: number, policy: string, admitted: number) {
  const keys = [{ key: 'k', capacity: 5, lowest: 1, admitted, admittedTokens: admitted }];
  return {
    type: 'report',
    seq,
    clockMs: 1000,
    frames: [{ policy, atMs: 0, keys, remoteDecisions: 1 }],
  };
}

export function admittedUnder(api: TestApi, policy: string) {
  return expect.poll(
    async () => (await api.get(`/policies/${policy}/usage?window=15m`)).totals.admitted,
    {
      timeout: 30_000,
    },
  );
}

export function protocolCases(api: TestApi) {
  it('creates what a hello declares, and from then on sends its own version', async () => {
    const name = freshName();
    const first = await WireClient.join(api, { [name]: hourly(5) });
    expect(await first.next('welcome')).toMatchObject({ heartbeatMs: 2000 });
    expect(first.snapshot.edits).toMatchObject([{ op: 'policy', policy: { name, capacity: 5 } }]);
    const second = await WireClient.join(api, { [name]: hourly(99) });
    expect(second.snapshot.edits).toMatchObject([{ policy: { capacity: 5 } }]);
    await first.next('peers', ({ counts }) => String(counts) === `${name},2`);
  });

  it('sends one edit as one small change, only to those who follow the policy', async () => {
    const [name, other] = [freshName(), freshName()];
    const follower = await WireClient.join(api, { [name]: hourly(5) });
    const bystander = await WireClient.join(api, { [other]: hourly(5) });
    const { change } = await api.post(`/policies/${name}/overrides`, { key: 'a', capacity: 9 });
    expect(await follower.next('change')).toEqual({
      type: 'change',
      version: change.version,
      edits: [
        {
          op: 'overrides',
          policy: name,
          set: [{ key: 'a', match: 'exact', capacity: 9 }],
          remove: [],
        },
      ],
    });
    await bystander.roundTrip();
    expect(bystander.inbox.filter(({ type }) => type === 'change')).toEqual([]);
  });

  it('sends a large import and a large snapshot in parts, in version order', async () => {
    const name = freshName();
    const early = await WireClient.join(api, { [name]: hourly(5) });
    const rows = Array.from({ length: 5000 }, (_, index) => `customer-${index},7`);
    await api.post(`/policies/${name}/overrides/import`, `key,capacity\n${rows.join('\n')}`, {
      'content-type': 'text/csv',
    });
    await api.patch(`/policies/${name}`, { capacity: 6 });
    const late = await WireClient.join(api, { [name]: hourly(5) });
    const imported = await early.nextSync('change');
    for (const { parts, edits } of [imported, late.snapshot]) {
      expect(parts.length).toBeGreaterThan(1);
      expect(edits.flatMap((edit) => edit.set ?? [])).toHaveLength(5000);
    }
    expect((await early.nextSync('change')).version).toBe(imported.version + 1);
  });

  it('follows parents as they change', async () => {
    const [child, parent, grandparent] = [freshName(), freshName(), freshName()];
    const client = await WireClient.join(api, { [child]: hourly(5) });
    await api.put(`/policies/${parent}`, hourly(50));
    await api.put(`/policies/${grandparent}`, hourly(500));
    const namesAfter = async (policy: string, patch: object) => {
      await api.patch(`/policies/${policy}`, patch);
      return (await client.nextSync('snapshot')).edits.map((edit) => edit.policy.name).sort();
    };
    expect(await namesAfter(child, { parent: { policy: parent, key: 'all' } })).toEqual(
      [child, parent].sort(),
    );
    expect(await namesAfter(parent, { parent: { policy: grandparent, key: 'all' } })).toHaveLength(
      3,
    );
    await api.patch(`/policies/${grandparent}`, { capacity: 400 });
    expect((await client.nextSync('change')).edits).toMatchObject([{ policy: { capacity: 400 } }]);
    expect(await namesAfter(child, { parent: null })).toEqual([child]);
  });

  it('counts a report once, however often and over whichever connection it comes', async () => {
    const name = freshName();
    const first = await WireClient.join(api, { [name]: hourly(5) });
    first.send(reportOf(1, name, 3));
    expect(await first.next('reported')).toMatchObject({ seq: 1 });
    const second = await WireClient.join(api, { [name]: hourly(5) }, { instanceId: first.id });
    await first.closed;
    second.send(reportOf(1, name, 3));
    // In another order of fields, it is a report all the same.
    second.send(Object.assign({ seq: 2 }, reportOf(2, name, 4)));
    await second.next('reported', ({ seq }) => seq === 2);
    await admittedUnder(api, name).toBe(7);
    expect((await api.get(`/instances?policy=${name}&status=all`)).items).toMatchObject([
      { id: first.id, status: 'connected', stats: { decisions: 7, inProcessShare: 1 - 2 / 7 } },
    ]);
  });

  it('answers asks while a report waits to be stored, and acknowledges it only then', async () => {
    const name = freshName();
    const client = await WireClient.join(api, { [name]: hourly(5) });
    let store!: () => void;
    const accept = vi.spyOn(api.provider(UsageIntake), 'accept');
    accept.mockImplementationOnce(() => new Promise((resolve) => (store = resolve)));
    client.send(reportOf(1, name, 1));
    await until('the report to arrive', () => store);
    expect(await client.served(name, 'k', 1)).toBe(1);
    expect(client.inbox.filter(({ type }) => type === 'reported')).toEqual([]);
    store();
    await client.next('reported');

    accept.mockRejectedValueOnce(new Error('full'));
    client.send(reportOf(2, name, 1));
    expect((await client.closed).code).toBe(CLOSE_CODES.overloaded);
    accept.mockRestore();
  });

  it('ends only the connection that sent a broken message, and says what was wrong', async () => {
    const name = freshName();
    const bystander = await WireClient.join(api, { [name]: hourly(5) });
    const ask = (fields: object) =>
      JSON.stringify({ type: 'ask', seq: 1, asks: [{ policy: name, key: 'k', ...fields }] });
    const cases: [frame: string | Buffer, code: number, reason: RegExp][] = [
      ['{', CLOSE_CODES.badMessage, /JSON/],
      ['null', CLOSE_CODES.badMessage, /^type/],
      [Buffer.from([0xff, 0]), CLOSE_CODES.badMessage, /JSON/],
      [ask({ calls: [-1] }), CLOSE_CODES.badMessage, /^asks\.0\.calls\.0/],
      [ask({ key: '' }), CLOSE_CODES.badMessage, /^asks\.0\.key/],
      ['{"type":"report","seq":"one"}', CLOSE_CODES.badMessage, /^seq/],
      ['{"type":"applied","version":1e9}', CLOSE_CODES.badMessage, /never sent/],
      [JSON.stringify(helloOf({})), CLOSE_CODES.badMessage, /once/],
      ['{"type":"ping","clockMs":0,"sent":99}', CLOSE_CODES.framesLost, /lost/],
      [Buffer.alloc(MAX_FRAME_BYTES + 1, ' '), 1009, /^$/],
    ];
    for (const [frame, code, reason] of cases) {
      const client = await WireClient.join(api, { [name]: hourly(5) });
      client.socket.send(frame);
      expect(await client.closed).toEqual({ code, reason: expect.stringMatching(reason) });
    }
    expect(await bystander.served(name, 'k', 9)).toBe(5);
  });

  it('stores no report that follows a lost one', async () => {
    const name = freshName();
    const first = await WireClient.join(api, { [name]: hourly(5) }, { reported: 0 });
    first.send(reportOf(2, name, 4));
    expect((await first.closed).code).toBe(CLOSE_CODES.framesLost);
    const second = await WireClient.join(api, { [name]: hourly(5) }, { instanceId: first.id });
    second.send(reportOf(1, name, 3));
    second.send(reportOf(2, name, 4));
    await admittedUnder(api, name).toBe(7);
  });

  it('takes from a newer SDK all that it knows, and names the rest', async () => {
    const [added, existing, unreadable] = [freshName(), freshName(), freshName()];
    await api.put(`/policies/${existing}`, hourly(7));
    const policies = {
      [added]: hourly(5, { colour: 'red', plans: { pro: { capacity: 9, colour: 'blue' } } }),
      [existing]: hourly(5, { mode: 'sideways' }),
      [unreadable]: hourly(5, { mode: 'sideways' }),
    };
    const client = await WireClient.join(api, policies, { mood: 'fine' });
    expect((await client.next('welcome')).notCreated).toEqual([
      { policy: unreadable, reason: expect.stringContaining('mode') },
    ]);
    client.send({ type: 'wink' });
    expect(await client.served(added, 'k', 20, 'pro')).toBe(9);
    expect(await client.served(existing, 'k', 20)).toBe(7);
    expect((await api.get(`/instances?policy=${added}`)).items).toMatchObject([
      { status: 'connected', problems: [expect.stringContaining(unreadable)] },
    ]);
  });

  it('sends no field at its default, so that an older SDK meets only those in use', async () => {
    const name = freshName();
    const { snapshot } = await WireClient.join(api, { [name]: hourly(5, { mode: 'shadow' }) });
    expect(snapshot.edits[0].policy).toEqual({ name, ...hourly(5), mode: 'shadow' });
  });

  it('refuses a declaration that cannot work, naming the cause', async () => {
    const client = await WireClient.open(api);
    client.send(helloOf({ [freshName()]: hourly(5, { parent: { policy: 'nowhere', key: 'k' } }) }));
    expect(await client.closed).toEqual({
      code: CLOSE_CODES.badMessage,
      reason: expect.stringContaining('parent'),
    });
  });

  it('serves an ordinary request that offers another upgrade', async () => {
    const name = freshName();
    await api.put(`/policies/${name}`, hourly(5));
    const headers = {
      authorization: `Bearer ${api.token}`,
      'content-type': 'application/json',
      connection: 'Upgrade, HTTP2-Settings',
      upgrade: 'h2c',
    };
    const body = await new Promise<string>((resolve, reject) =>
      request(`${api.serverUrl}/api/v1/check`, { method: 'POST', headers, agent: false }, (reply) =>
        resolve(text(reply)),
      )
        .on('error', reject)
        .end(JSON.stringify({ policy: name, key: 'k' })),
    );
    expect(JSON.parse(body)).toMatchObject({ allowed: true, remaining: 4 });
  });
}
