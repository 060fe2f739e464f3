import { statementSchema, type KeyUsage } from '@spillway/contracts';
import { hashSecretKey } from '@spillway/contracts/keys';
import { REPOSITORY_ROOT } from '@spillway/testbed';
import { parse } from 'csv-parse/sync';
import fc from 'fast-check';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { Identity } from '../../platform';
import { describeOnEachDatabase, useTestApi } from '../../testing';
import { Archiver } from '../storage/archiver';
import { DAY, HOUR, roundDown } from '../storage/layout';
import { Rollup } from '../storage/rollup';
import { frame, isStored, newPolicy, Reporter, row, settle, thisSecond } from '../testing/reporter';
import { LostReporters } from './lost-reporters';
import { StatementWriter } from './statement-writer';
import { StatementsStore } from './statements.store';

const STATEMENT_KEYS = 5000;
const dayOf = (second: number) => new Date(second * 1000).toISOString().slice(0, 10);
const secondOf = (time: string) => Date.parse(time) / 1000;
const sumOf = (items: any[], figure: string) => items.reduce((sum, item) => sum + item[figure], 0);
const crowd = (name: string, count: number) =>
  Array.from({ length: count }, (_, n) => row(`${name}-${n}`, 1 + (n % 3)));

describeOnEachDatabase('Statements', (kind) => {
  const api = useTestApi(kind, {
    SPILLWAY_USAGE_KEYS: '10',
    SPILLWAY_STATEMENT_KEYS: String(STATEMENT_KEYS),
  });
  const billed = (fields = {}) => newPolicy(api, { perCustomer: true, ...fields });
  const today = roundDown(thisSecond(), DAY);
  const lately = `from=${dayOf(today - 20 * DAY)}&to=${dayOf(today + DAY)}`;
  const statement = async (policy: string, query = lately) =>
    statementSchema.parse(await api.get(`/statements?policy=${policy}&${query}`));
  const send = (policy: string, second: number, keys: KeyUsage[]) =>
    new Reporter(api).send(frame(policy, second, keys));
  /** A month that has ended, as "2030-01". */
  const monthBack = (months: number) => {
    const now = new Date();
    return dayOf(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() - months) / 1000).slice(0, 7);
  };

  it('has every key exactly, far past the cap on usage, whole or in pages', async () => {
    const policy = await billed();
    await api.put('/customers/k-7', { name: 'Acme Corp' });
    const keys = crowd('k', 3000);
    const reporter = new Reporter(api);
    const report = reporter.next(
      [today - 19 * DAY, today - 1].map((at) => frame(policy, at, keys)),
    );
    await reporter.deliver(report);
    await reporter.deliver(report);
    const settled = { admittedTokens: 90, settledTokens: -20, rejectedElsewhere: 2 };
    await reporter.send(frame(policy, thisSecond(), [row('k-7', 1, 3, settled)]));

    const whole = await statement(policy);
    expect(whole).toMatchObject({ complete: true, missing: [], nextCursor: null });
    expect(whole.items.map(({ key }) => key)).toEqual(keys.map(({ key }) => key).sort());
    expect(sumOf(whole.items, 'admitted')).toBe(12_001);
    expect(whole.items.find(({ key }) => key === 'k-7')).toEqual({
      policy,
      key: 'k-7',
      name: 'Acme Corp',
      admitted: 5,
      admittedTokens: 74,
      rejected: 5,
    });
    const paged = [];
    for (let cursor: string | null = ''; cursor !== null;) {
      const page = await statement(policy, `${lately}&limit=1000&cursor=${cursor}`);
      paged.push(...page.items);
      cursor = page.nextCursor;
    }
    expect(paged).toEqual(whole.items);

    await settle(api);
    expect(await statement(policy), 'once usage has become history').toEqual(whole);
  });

  it('counts each call once, however the flag, reports, rollups and reads fall', async () => {
    const step = fc.oneof(
      {
        weight: 3,
        arbitrary: fc.tuple(
          fc.constantFrom(0, 3 * HOUR, 2 * DAY),
          fc.constantFrom('a', 'b'),
          fc.integer({ min: 1, max: 99 }),
        ),
      },
      { weight: 4, arbitrary: fc.constantFrom('flip', 'flip', 'roll', 'archive', 'read') },
    );
    const property = fc.asyncProperty(
      fc.array(step, { minLength: 14, maxLength: 14 }),
      async (steps) => {
        const policy = await newPolicy(api);
        const expected: Record<string, number> = {};
        const now = thisSecond();
        let perCustomer = false;
        const flip = async () => {
          await api.patch(`/policies/${policy}`, { perCustomer: (perCustomer = !perCustomer) });
          await api.runJob('statement-backfill');
        };
        const read = async () => {
          const { items, complete } = await statement(policy);
          const found = Object.fromEntries(items.map(({ key, admitted }) => [key, admitted]));
          expect([found, complete]).toEqual([expected, true]);
        };
        for (const one of steps) {
          if (one === 'flip') await flip();
          else if (one === 'roll') await api.provider(Rollup).drain();
          else if (one === 'archive') await api.provider(Archiver).drain();
          else if (one === 'read') await (perCustomer && read());
          else {
            const [age, key, calls] = one;
            expected[key] = (expected[key] ?? 0) + calls;
            await send(policy, now - age, [row(key, calls)]);
          }
        }
        if (!perCustomer) await flip();
        await read();
        await settle(api);
        await read();
      },
    );
    await fc.assert(property, { seed: 3, numRuns: 4, endOnFailure: true });
  });

  it('takes months on the policy’s calendar, and keeps them longer than usage', async () => {
    const [utc, tokyo] = [
      await billed(),
      await billed({ resets: 'month', timeZone: 'Asia/Tokyo' }),
    ];
    const [earlier, later] = [monthBack(12), monthBack(11)];
    const turn = secondOf(`${later}-01T00:00:00Z`);
    for (const policy of [utc, tokyo]) {
      const seconds = [turn - 9 * HOUR - 1, turn - 9 * HOUR, turn - 1, turn];
      await new Reporter(api).send(
        ...seconds.map((at, n) => frame(policy, at, [row('a', 10 ** n)])),
      );
    }
    await settle(api);
    await api.runJob('statements');
    await api.runJob('statement-retention');
    const admitted = async (policy: string, month: string) =>
      sumOf((await statement(policy, `month=${month}`)).items, 'admitted');
    expect([await admitted(utc, earlier), await admitted(utc, later)]).toEqual([111, 1000]);
    expect([await admitted(tokyo, earlier), await admitted(tokyo, later)]).toEqual([1, 1110]);
    expect((await statement(tokyo, `month=${later}`)).periods).toMatchObject([
      { timeZone: 'Asia/Tokyo', from: new Date((turn - 9 * HOUR) * 1000).toISOString() },
    ]);
    await api.patch(`/policies/${tokyo}`, { timeZone: 'America/New_York' });
    const afterAMove = [await admitted(tokyo, earlier), await admitted(tokyo, later)];
    expect(afterAMove).toEqual([1, 1110]);
  });

  it('keeps 400 days, and deletes the months before', async () => {
    const policy = await billed();
    await send(policy, thisSecond() - 400 * DAY, [row('a', 1)]);
    const old = {
      key: 'a',
      start: today - 440 * DAY,
      admitted: 10,
      admittedTokens: 10,
      rejected: 0,
    };
    const store = api.provider(StatementsStore);
    await store.writing((sql) => store.add(sql, { policy, day: dayOf(old.start) }, [old]));
    const admitted = async () =>
      (await statement(policy, `from=${dayOf(old.start)}`)).items[0]!.admitted;
    expect(await admitted()).toBe(11);
    await api.runJob('statement-retention');
    expect(await admitted()).toBe(1);
  });

  it('gives a customer its billing period, to the second of its anchor', async () => {
    const policy = await billed();
    await api.put('/customers/anchored', { billingAnchor: '2020-03-15T14:30:00Z' });
    const [first, second] = [monthBack(3), monthBack(2)];
    const turn = secondOf(`${second}-15T14:30:00Z`);
    await new Reporter(api).send(
      ...[turn - 20 * DAY, turn - 1, turn, turn + 20 * DAY].map((at, n) =>
        frame(policy, at, [row('anchored', 10 ** n), row('plain', 10 ** n)]),
      ),
    );
    const of = (customer: string, period: string) =>
      statement(policy, `customer=${customer}&${period}`);
    expect(await of('anchored', `month=${first}`)).toMatchObject({
      periods: [{ from: `${first}-15T14:30:00.000Z`, to: `${second}-15T14:30:00.000Z` }],
      items: [{ key: 'anchored', admitted: 11 }],
    });
    expect((await of('anchored', `month=${second}`)).items).toMatchObject([{ admitted: 1100 }]);
    expect((await of('plain', `month=${second}`)).items).toMatchObject([{ admitted: 110 }]);
    const day = `from=${second}-15&to=${second}-15`;
    expect((await of('anchored', day)).items).toMatchObject([{ admitted: 110 }]);
    await send(policy, thisSecond(), [row('anchored', 7)]);
    expect((await of('anchored', '')).items).toMatchObject([{ admitted: 7 }]);
  });

  it('gives a customer’s month the same period in policies whose zones disagree on its date', async () => {
    const policies = [
      await billed(),
      await billed({ resets: 'month', timeZone: 'America/New_York' }),
    ];
    await api.put('/customers/007', { billingAnchor: '2020-01-01T00:00:00Z' });
    const month = monthBack(2);
    for (const policy of policies)
      await send(policy, secondOf(`${month}-10T00:00:00Z`), [row('007', 3)]);
    const { items } = await api.get(`/statements?customer=007&month=${month}`);
    expect(items).toMatchObject(policies.sort().map((policy) => ({ policy, admitted: 3 })));
  });

  it('past a day’s cap, still names customers and known keys, and says what it left out', async () => {
    const policy = await billed();
    await api.put('/customers/registered', {});
    await send(policy, today - 9, crowd('early', STATEMENT_KEYS - 1));
    await statement(policy, `${lately}&limit=1`);
    await send(policy, today - 5, [...crowd('late', 30), row('registered', 4), row('early-0', 8)]);
    const { items, complete, missing } = await statement(policy);
    expect(items).toHaveLength(STATEMENT_KEYS + 1);
    expect(items.filter(({ key }) => ['early-0', 'registered'].includes(key))).toMatchObject([
      { admitted: 9 },
      { admitted: 4 },
    ]);
    expect([complete, missing]).toMatchObject([
      false,
      [{ kind: 'unnamed', counts: { admitted: 59 } }],
    ]);
    expect((await statement(policy, `${lately}&customer=late-9`)).missing).toEqual([
      { policy, kind: 'unnamed', message: expect.stringMatching(/^Some calls may be missing/) },
    ]);
  });

  it('writes CSV that keeps any key as text, and has a row for what is missing', async () => {
    const policy = await billed();
    await api.put('/customers/=1+1', { name: '@Evil, "Inc"' });
    await new Reporter(api).send(
      frame(policy, today - 1, [row('=1+1', 2, 1), row('a\0\nb', 1)], { other: { admitted: 3 } }),
    );
    const reply = await fetch(
      `${api.serverUrl}/api/v1/statements?policy=${policy}&${lately}&format=csv`,
      {
        headers: { authorization: `Bearer ${api.token}` },
      },
    );
    expect(reply.headers.get('spillway-statement-complete')).toBe('false');
    expect(parse(await reply.text(), { bom: true })).toEqual([
      ['policy', 'key', 'name', 'admitted', 'admittedTokens', 'rejected'],
      [policy, '', expect.stringMatching(/^3 calls are counted under no key/), '3', '0', '0'],
      [policy, "'=1+1", `'@Evil, "Inc"`, '2', '2', '1'],
      [policy, 'a\0\nb', '', '1', '1', '0'],
    ]);
  });

  it('says which days it does not have, and still bills a policy that is gone', async () => {
    const policy = await newPolicy(api);
    await new Reporter(api).send(
      ...[30, 2].map((days) => frame(policy, today - days * DAY, [row('a', 1)])),
    );
    await settle(api);
    await api.patch(`/policies/${policy}`, { perCustomer: true });
    const messages = async (query: string) =>
      (await statement(policy, query)).missing.map(({ message }) => message);
    expect(await messages(lately)).toEqual([]);
    expect(await messages(`from=${dayOf(today - 40 * DAY)}`)).toEqual([
      expect.stringContaining(`Calls before ${dayOf(today - 30 * DAY)} may be missing`),
    ]);
    expect(await messages('month=2020-01')).toContainEqual(
      expect.stringContaining('no longer kept.'),
    );
    await api.patch(`/policies/${policy}`, { perCustomer: false });
    expect(await messages(lately)).toEqual([expect.stringContaining('no longer per-customer')]);
    await api.delete(`/policies/${policy}`);
    expect((await api.get(`/statements?${lately}&customer=a`)).items).toContainEqual(
      expect.objectContaining({ policy, admitted: 1 }),
    );
  });

  it('forgets an erased customer, and plain keys that have become secret', async () => {
    const [policy, former] = [await billed(), await billed()];
    await api.put('/customers/forget-me', { name: 'Forgotten' });
    for (const name of [policy, former])
      await send(name, today - DAY, [row('forget-me', 5), row('sk_plain', 1)]);
    await api.patch(`/policies/${former}`, { perCustomer: false });
    await api.post('/customers/forget-me/erase', {});
    expect(await isStored(api, 'forget-me')).toBe(false);
    expect(await statement(policy)).toMatchObject({
      items: [{ key: 'sk_plain' }],
      missing: [
        {
          kind: 'unnamed',
          counts: { admitted: 5 },
          message: expect.stringMatching(/were erased\.$/),
        },
      ],
    });
    await api.put('/customers/stays', {});
    for (const id of ['stays', 'sk_plain', 'typo', 'forget-me']) {
      expect(await statement(policy, `${lately}&customer=${id}`), id).toMatchObject({
        complete: true,
        missing: [],
        items: id === 'sk_plain' ? [{ admitted: 1 }] : [],
      });
    }
    await api.patch(`/policies/${former}`, { secretKeys: true });
    expect((await statement(former)).items).toMatchObject([
      { key: hashSecretKey('sk_plain'), admitted: 1 },
    ]);
  });

  it('is for viewers and billing, and shows a token only its own policies', async () => {
    const [own, other] = [await billed(), await billed()];
    for (const policy of [own, other]) await send(policy, thisSecond(), [row('a', 1)]);
    const restricted = await api.as('viewer', [own]);
    expect((await restricted.get('/statements')).items).toMatchObject([{ policy: own }]);
    expect((await restricted.request('GET', `/statements?policy=${other}`)).status).toBe(403);
    const billing = await api.as('billing');
    expect((await billing.get(`/statements?policy=${other}`)).items).toHaveLength(1);
  });

  it('names the field at fault', async () => {
    const faults = {
      'month=2030-13': 'month',
      'month=2030-01&from=2030-01-01': 'month',
      'from=2030-02-30': 'from',
      'from=2030-02-02&to=2030-02-01': 'from',
      'from=2020-01-01&to=9999-02-01': 'to',
      'from=9999-12-01&to=9999-12-31': 'from',
      'to=2030-02-01': 'from',
      'format=csv&limit=5': 'format',
      'cursor=x': 'cursor',
      [`policy=${await newPolicy(api)}`]: 'policy',
    };
    for (const [query, field] of Object.entries(faults)) {
      expect(await api.request('GET', `/statements?${query}`), query).toMatchObject({
        status: 400,
        body: { errors: [{ field }] },
      });
    }
  });

  it('answers the queries of the docs, whose tables name every column', async () => {
    const page = readFileSync(join(REPOSITORY_ROOT, 'docs/sql.md'), 'utf8');
    await api.put('/policies/api', { capacity: 10, refill: 5, perCustomer: true });
    const lastMonth = secondOf(`${monthBack(1)}-15T00:00:00Z`);
    for (const second of [lastMonth, today - 2 * DAY]) await send('api', second, [row('acme', 3)]);
    await settle(api);
    await api.runJob('statements');
    const queries = [...page.matchAll(/```sql\n(.*?)```/gs)].map(([, text]) => text!);
    expect(queries).toHaveLength(2);
    for (const query of queries) expect(await api.database.query(query), query).not.toEqual([]);
    const columns = await api.database.query<{ name: string }>(
      `SELECT column_name AS name FROM information_schema.columns WHERE table_name IN ('statements', 'usage_history')`,
    );
    const isNamed = (name: string) =>
      page.includes(`\`${name}\``) || page.includes(`\`${name.replace(/^rejected/, '')}\``);
    expect(columns.filter(({ name }) => !isNamed(name))).toEqual([]);
  });

  it('says that calls may be missing once a server is silent, and not of one that was frozen', async () => {
    const policy = await billed();
    const missing = async () => (await statement(policy)).missing.map(({ message }) => message);
    const [id, seenAt] = [`silent-${policy}`, new Date()];
    const lost = api.provider(LostReporters);
    const frozen = { id: api.provider(Identity).replicaId, seenAt, declared: null };
    await api.database.transaction((tx) => lost.add(tx, [frozen]));
    await api.runJob('roster-beat');
    expect(await missing()).toEqual([]);

    await api.database.prisma.fleetReplica.create({ data: { id, host: 'host', seenAt } });
    await expect
      .poll(() => api.runJob('roster-read').then(missing), { timeout: 30_000 })
      .toEqual([expect.stringContaining('1 instance or server stopped')]);
    await api.database.prisma.fleetReplica.delete({ where: { id } });
    await lost.remove([id]);
  });

  // Only one server can open the embedded database.
  if (kind === 'postgres')
    it('counts once when two replicas write at the same time', async () => {
      const policy = await billed();
      const replica = await api.startReplica();
      for (let round = 0; round < 3; round++) {
        await send(policy, thisSecond(), crowd('k', 3000));
        await Promise.all(
          [api, replica].map((server) => server.provider(StatementWriter).catchUp()),
        );
      }
      const { items } = await replica.get(`/statements?policy=${policy}&${lately}`);
      await replica.stop();
      expect([items.length, sumOf(items, 'admitted')]).toEqual([3000, 18_000]);
    });
});
