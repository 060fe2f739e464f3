import { keyPageSchema, usageSchema, usageSourcesSchema } from '@spillway/contracts';
import { hashSecretKey } from '@spillway/contracts/keys';
import { until } from '@spillway/testbed';
import fc from 'fast-check';
import { expect, it, vi } from 'vitest';
import { describeOnEachDatabase, useTestApi } from '../testing';
import { UsageIntake } from './intake/usage-intake';
import { UsageMeasures, type MeasureQuery } from './queries/measures';
import { UsageJournalStore } from './storage/journal.store';
import { DAY, HOUR, roundDown } from './storage/layout';
import { Rollup } from './storage/rollup';
import {
  beforeAndAfterRollup,
  frame,
  isStored,
  newPolicy,
  Reporter,
  row,
  settle,
  thisSecond,
} from './testing/reporter';

const KEY_CAP = 50;
const ODD_KEYS = [
  '=1+1',
  '<b>x</b>',
  '<!channel>',
  '__proto__',
  'a"b\'c',
  'a/b\\c',
  'a\nb',
  'a\0b',
  '\ud800',
  'ключ🔑',
  'k'.repeat(512),
];
const sum = (values: (number | null)[]) =>
  values.reduce<number>((total, value) => total + (value ?? 0), 0);

describeOnEachDatabase('Usage', (kind) => {
  const api = useTestApi(kind, { SPILLWAY_USAGE_KEYS: String(KEY_CAP), SPILLWAY_DEMAND_MB: '1' });
  const usage = (policy: string, query = '') => api.get(`/policies/${policy}/usage?${query}`);
  const rollUp = () => settle(api);

  it('keeps every figure of a policy, a key and an instance', async () => {
    const policy = await newPolicy(api, { plans: { pro: { capacity: 400 } } });
    const [web, worker] = [new Reporter(api, 'web'), new Reporter(api, 'worker')];
    const at = roundDown(thisSecond() - 60, 60);
    const waits = { waited: 2, waits: [0, 0, 0, 2], waitedMs: 15 };
    await Promise.all([
      web.send(
        frame(policy, at, [row('a', 5, 3, { plan: 'pro' }), row('b', 2, 0, waits)], {
          remoteDecisions: 5,
          recalls: 1,
          roundTrips: [0, 4],
        }),
      ),
      worker.send(
        frame(policy, at, [
          row('a', 1, 1, { plan: 'pro' }),
          row('c', 4, 0, { rejected: { blocked: 4 }, shadowRejected: 1, settledTokens: -3 }),
        ]),
      ),
    ]);
    await beforeAndAfterRollup(api, async () => {
      expect(usageSchema.parse(await usage(policy)).totals).toMatchObject({
        admitted: 12,
        rejected: 8,
        waited: 2,
        shadowRejected: 1,
        exhausted: 7,
        rejectedBy: { exhausted: 4, blocked: 4, outage: 0 },
        admittedTokens: 9,
        waitMs: { p50: 7.5, mean: 7.5 },
        exhaustedSeconds: 1,
        peakUsed: 1,
      });
      expect(await usage(policy, 'key=a')).toMatchObject({
        plan: 'pro',
        folded: null,
        totals: { admitted: 6, rejected: 4, exhaustedSeconds: 1, exhaustedMinutes: 1 },
      });
      expect(keyPageSchema.parse(await api.get(`/exhausted?policy=${policy}`)).items).toMatchObject(
        [
          { policy, key: 'a', admitted: 6, rejected: 4, limit: { capacity: 400, source: 'plan' } },
          { key: 'b', waited: 2, limit: { capacity: 10, source: 'policy' } },
          { key: 'c', shadowRejected: 1, exhausted: 1 },
        ],
      );
      const sources = usageSourcesSchema.parse(await api.get(`/policies/${policy}/usage/sources`));
      expect(sources.totals).toMatchObject({
        decisions: 20,
        inProcessShare: 0.75,
        recalls: 1,
        roundTripMs: { p50: 0.375 },
      });
      expect(sources.services.map(({ service }) => service).sort()).toEqual(['web', 'worker']);
      expect(sources.instances.find(({ instanceId }) => instanceId === web.id)).toMatchObject({
        host: 'host-1',
        inProcessShare: 0.5,
      });
    });
  });

  it('agrees with a plain list of the rows over any range, however rollups fall between reports', async () => {
    const age = fc.oneof(fc.nat(200), fc.nat(3 * HOUR), fc.nat(29 * DAY));
    const rows = fc.array(
      fc.record({
        age,
        key: fc.constantFrom('a', 'b', 'c'),
        admitted: fc.nat(300),
        rejected: fc.nat(2),
      }),
      { minLength: 1, maxLength: 6 },
    );
    const query = fc.record({
      ages: fc.tuple(age, age),
      points: fc.integer({ min: 1, max: 120 }),
      live: fc.boolean(),
    });
    const property = fc.asyncProperty(
      rows,
      rows,
      fc.array(query, { minLength: 6, maxLength: 6 }),
      async (early, late, queries) => {
        const policy = await newPolicy(api);
        const now = thisSecond();
        const send = (some: typeof early) =>
          new Reporter(api).send(
            ...some.map((one) =>
              frame(policy, now - one.age, [row(one.key, one.admitted, one.rejected)]),
            ),
          );
        await send(early);
        await rollUp();
        await send([...late, early[0]!]);
        let rolled = false;
        await beforeAndAfterRollup(api, async () => {
          for (const { ages, points, live } of queries) {
            const from = (now - Math.max(...ages) - 1) * 1000;
            const range = `from=${from}&points=${points}${live ? '' : `&to=${(now - Math.min(...ages)) * 1000}`}`;
            const within = (fromMs: number, toMs: number, key?: string) =>
              [...early, ...late, early[0]!].filter(
                (one) =>
                  (now - one.age) * 1000 >= fromMs &&
                  (now - one.age) * 1000 < toMs &&
                  (key ?? one.key) === one.key,
              );
            for (const key of [undefined, 'a']) {
              const reply = await usage(policy, range + (key ? `&key=${key}` : ''));
              expect(Date.parse(reply.from)).toBeLessThanOrEqual(from);
              const all = within(Date.parse(reply.from), Date.parse(reply.to), key);
              expect(reply.totals.admitted).toBe(sum(all.map((one) => one.admitted)));
              expect(reply.series.map((point: any) => point.admitted ?? 0)).toEqual(
                reply.series.map(({ at }: any) =>
                  sum(
                    within(
                      Date.parse(at),
                      Math.min(Date.parse(at) + reply.stepMs, Date.parse(reply.to)),
                      key,
                    ).map((one) => one.admitted),
                  ),
                ),
              );
            }
            const exhausted = await api.get(`/exhausted?policy=${policy}&${range}`);
            const inRange = (key?: string) =>
              within(Date.parse(exhausted.from), Date.parse(exhausted.to), key);
            expect(sum(exhausted.items.map((item: any) => item.rejected))).toBe(
              sum(inRange().map((one) => one.rejected)),
            );
            for (const item of exhausted.items) {
              expect(item.admitted).toBe(sum(inRange(item.key).map((one) => one.admitted)));
              expect(sum(item.sparkline)).toBe(item.rejected);
              const seconds = inRange(item.key)
                .filter((one) => one.rejected && one.age < DAY)
                .map((one) => now - one.age);
              if (rolled && Math.max(...ages) < 4 * HOUR) {
                expect([item.exhaustedSeconds, item.exhaustedMinutes]).toEqual([
                  new Set(seconds).size,
                  new Set(seconds.map((second) => roundDown(second, 60))).size,
                ]);
              }
            }
          }
          rolled = true;
        });
      },
    );
    await fc.assert(property, { seed: 7, numRuns: 4, endOnFailure: true });
  });

  it('counts a report once, when resent at once, later, and after a restart', async () => {
    const policy = await newPolicy(api);
    const reporter = new Reporter(api);
    const [first, second] = [1, 10].map((calls) =>
      reporter.next([frame(policy, thisSecond(), [row('a', calls)])]),
    );
    await Promise.all([first!, first!, second!, first!].map((report) => reporter.deliver(report)));
    await reporter.deliver(second!);
    const unanswered = reporter.next([frame(policy, thisSecond(), [row('a', 100)])]);
    void reporter.deliver(unanswered);
    await api.restart();
    expect((await usage(policy)).totals.admitted).toBe(111);
    await reporter.deliver(unanswered);
    expect((await usage(policy)).totals.admitted).toBe(111);
  });

  it('acknowledges nothing that is not stored, and doubles nothing when a commit goes unanswered', async () => {
    const policy = await newPolicy(api);
    const reporter = new Reporter(api);
    const journal = api.provider(UsageJournalStore);
    const append = journal.append.bind(journal);
    let attempts = 0;
    const failing = vi.spyOn(journal, 'append').mockImplementation(async (...args) => {
      if (++attempts > 1) await append(...args);
      if (attempts <= 2) throw new Error('Connection terminated');
    });
    const stored = [1, 10].map((calls) =>
      reporter.send(frame(policy, thisSecond(), [row('a', calls)])).then(() => attempts),
    );
    expect(await Promise.all(stored)).toEqual([2, 2]);
    failing.mockRestore();
    expect((await usage(policy)).totals.admitted).toBe(11);
  });

  it('keeps neighbouring seconds apart whatever the delay of each report, and whatever the clock reads', async () => {
    const policy = await newPolicy(api);
    const reporter = new Reporter(api);
    const startedAtMs = Date.now();
    for (const [second, delayMs] of [900, 0, 2400, 100].entries()) {
      const report = reporter.next([frame(policy, 1000 + second, [row('a', second + 1)])]);
      await reporter.deliver({
        ...report,
        clockMs: 1_030_000 + Date.now() - startedAtMs - delayMs,
      });
    }
    const { series } = await usage(policy, 'window=1m');
    expect(series.map((point: any) => point.admitted ?? 0).join('')).toMatch(/^0+12340+$/);
  });

  it('survives any number that the schema lets through', async () => {
    const policy = await newPolicy(api);
    const reporter = new Reporter(api);
    const extreme = row('a', Number.MAX_SAFE_INTEGER, 0, { waitedMs: 1e308, lowest: 99 });
    await reporter.deliver({
      ...reporter.next([frame(policy, -1e300, [extreme]), frame(policy, 1e300, [row('b', 1)])]),
      clockMs: 5,
    });
    await reporter.send(frame(policy, thisSecond(), [row('b', 1)]));
    await beforeAndAfterRollup(api, async () =>
      expect((await usage(policy)).totals.admitted).toBe(2),
    );
  });

  it('tells a quiet minute with a connected instance from a gap', async () => {
    const policy = await newPolicy(api);
    const minute = roundDown(thisSecond(), 60);
    await new Reporter(api).send(frame(policy, minute - 590, [row('a', 3)]));
    const range = `from=${(minute - 600) * 1000}&to=${(minute - 480) * 1000}&points=8`;
    expect((await usage(policy, range)).series.map((point: any) => point.admitted)).toEqual([
      3,
      0,
      0,
      0,
      null,
      null,
      null,
      null,
    ]);
    expect(
      (await usage(policy, `${range}&key=b`)).series.map((point: any) => point.admitted),
    ).toEqual([0, 0, 0, 0, null, null, null, null]);

    expect((await usage(policy, 'window=2m&points=2')).series.at(-1).admitted).toBeNull();
    api.provider(UsageIntake).attend(() => [policy]);
    await until(
      'a quiet step',
      async () => (await usage(policy, 'window=2m&points=2')).series.at(-1).admitted === 0,
    );
    api.provider(UsageIntake).attend(() => []);
  });

  it('keeps totals exact past the cap on keys, and the keys that matter by name', async () => {
    const policy = await newPolicy(api);
    await api.post(`/policies/${policy}/overrides`, { key: 'overridden', capacity: 99 });
    const reporter = new Reporter(api);
    const crowd = (name: string) => Array.from({ length: 2000 }, (_, n) => row(`${name}-${n}`, 1));
    const matter = [row('rejected', 0, 1), row('overridden', 1), row('busy', 500)];
    await reporter.send(
      frame(policy, thisSecond(), [...crowd('early'), ...matter, ...crowd('late')], {
        other: { admitted: 7 },
      }),
    );
    await beforeAndAfterRollup(api, async () => {
      expect((await usage(policy)).totals).toMatchObject({ admitted: 4508, rejected: 1 });
      const { items, total, folded } = await api.get(`/policies/${policy}/usage/keys?limit=1000`);
      expect(items.map(({ key }: any) => key)).toEqual(
        expect.arrayContaining(['rejected', 'overridden', 'busy']),
      );
      expect(total).toBeLessThanOrEqual(2 * KEY_CAP);
      expect(sum(items.map(({ admitted }: any) => admitted)) + folded.admitted).toBe(4508);
      expect(await api.get(`/exhausted?policy=${policy}`)).toMatchObject({
        total: 1,
        folded: { keyCap: KEY_CAP },
      });
    });
  });

  it('bounds a long block when keys come and go', async () => {
    const policy = await newPolicy(api);
    const reporter = new Reporter(api);
    const hour = roundDown(thisSecond(), HOUR) - 2 * HOUR;
    for (let wave = 0; wave < 4; wave++) {
      await reporter.send(
        frame(
          policy,
          hour + 60 * wave,
          Array.from({ length: 40 }, (_, n) => row(`${wave}-${n}`, 1 + n, Number(wave + n === 0))),
        ),
      );
      await api.runJob('usage-keys');
      await api.runJob('usage-keys');
      await rollUp();
    }
    const { items, folded } = await api.get(
      `/policies/${policy}/usage/keys?from=${hour * 1000}&window=10m&limit=1000`,
    );
    expect(items).toHaveLength(2 * KEY_CAP);
    expect(items.map(({ key }: any) => key)).toEqual(
      expect.arrayContaining(['0-0', '0-39', '3-0']),
    );
    expect(sum(items.map(({ admitted }: any) => admitted)) + folded.admitted).toBe(4 * 820);
  });

  it('keeps any key as it is, and pages through keys in order', async () => {
    const policy = await newPolicy(api);
    await new Reporter(api, 'a\0service').send(
      frame(
        policy,
        thisSecond(),
        ODD_KEYS.map((key, n) => row(key, n, 100 - n)),
      ),
    );
    await beforeAndAfterRollup(api, async () => {
      const keys = [];
      for (let cursor = ''; cursor !== null;) {
        const page = await api.get(`/exhausted?policy=${policy}&limit=4&cursor=${cursor}`);
        keys.push(...page.items.map(({ key }: any) => key));
        cursor = page.nextCursor;
      }
      expect(keys).toEqual(ODD_KEYS);
      expect((await usage(policy, 'key=a%00b')).totals.rejected).toBe(93);
      expect(
        (await api.get(`/policies/${policy}/usage/keys?sort=key`)).items.map(({ key }: any) => key),
      ).toEqual(ODD_KEYS.toSorted());
      expect((await api.get(`/policies/${policy}/usage/sources`)).services[0].service).toBe(
        'a\0service',
      );
      const heatmap = await api.get(`/usage/heatmap?policy=${policy}&limit=2`);
      expect(heatmap).toMatchObject({
        max: 100,
        total: ODD_KEYS.length,
        rows: [{ key: '=1+1' }, { key: '<b>x</b>' }],
      });
    });
  });

  it('finds keys across policies, a secret one by pasting it, and shows a token only its own', async () => {
    const [open, secret] = [await newPolicy(api), await newPolicy(api, { secretKeys: true })];
    await api.post(`/policies/${open}/overrides`, { key: 'acme-idle', capacity: 1 });
    await new Reporter(api).send(
      frame(open, thisSecond(), [row('big-ACME', 9), row('acme', 1), row('other', 1)]),
      frame(secret, thisSecond(), [row(hashSecretKey('sk_live_1'), 2, 1)]),
    );
    expect((await api.post('/usage/search', { q: 'Acme' })).items).toMatchObject([
      { key: 'acme' },
      { key: 'acme-idle', overridden: true },
      { key: 'big-ACME', calls: 9 },
    ]);
    expect((await api.post('/usage/search', { q: 'sk_live_1' })).items).toMatchObject([
      { policy: secret, key: hashSecretKey('sk_live_1') },
    ]);
    expect((await usage(secret, 'key=sk_live_1')).totals.admitted).toBe(2);

    const restricted = await api.as('viewer', [open]);
    expect((await restricted.get('/usage')).totals.admitted).toBe(11);
    expect((await restricted.get('/usage/sources')).totals.admitted).toBe(11);
    expect((await restricted.get('/usage/policies')).items).toMatchObject([{ policy: open }]);
    expect((await restricted.get('/exhausted')).items).toEqual([]);
    expect((await restricted.get('/usage/heatmap')).rows).toEqual([]);
    expect((await restricted.post('/usage/search', { q: 'sk_live_1' })).items).toEqual([]);
    expect((await restricted.post('/usage/search', { q: 'Policy-' })).policies).toEqual([open]);
    expect((await restricted.request('GET', `/exhausted?policy=${secret}`)).status).toBe(403);
  });

  it('measures keys and policies against a threshold', async () => {
    const policy = await newPolicy(api);
    const now = thisSecond();
    const slow = row('slow', 4, 0, { waited: 4, waits: [0, 0, 0, 0, 0, 0, 4], lowest: 2 });
    await new Reporter(api).send(
      ...[200, 140, 80].map((age) =>
        frame(policy, now - age, [row('often', 9, 1), row('calm', 1)]),
      ),
      frame(policy, now - 5, [row('hard', 1, 9), slow]),
    );
    const measure = async (query: Partial<MeasureQuery>) =>
      (
        await api.provider(UsageMeasures).measure({
          per: 'key',
          policy,
          fromMs: Date.now() - 600_000,
          toMs: Date.now(),
          measure: 'rejected',
          minCalls: 0,
          atLeast: 1,
          limit: 10,
          ...query,
        })
      ).map(({ key, value }) => `${key} ${value}`);
    await beforeAndAfterRollup(api, async () => {
      expect(await measure({ measure: 'exhaustedMinutes', atLeast: 2 })).toEqual(['often 3']);
      expect(await measure({})).toEqual(['hard 9', 'often 3']);
      expect(await measure({ fromMs: Date.now() - 60_000 })).toEqual(['hard 9']);
      expect(await measure({ keyPrefix: 'of' })).toEqual(['often 3']);
      expect(await measure({ measure: 'rejectedShare', atLeast: 0.05, minCalls: 11 })).toEqual([
        'often 0.1',
      ]);
      expect(await measure({ measure: 'waitMs', percentile: 50, atLeast: 60 })).toEqual([
        'slow 75',
      ]);
      expect(await measure({ measure: 'peakUse', atLeast: 0.8, keys: ['slow', 'calm'] })).toEqual([
        'slow 0.8',
      ]);
      const { items } = await api.get(`/exhausted?policy=${policy}&from=${(now - 200) * 1000}`);
      expect(items[2], 'from inside a minute').toMatchObject({
        exhaustedSeconds: 3,
        exhaustedMinutes: 3,
      });
      expect(await measure({ per: 'policy' })).toEqual(['null 12']);
    });
  });

  it('erases one key from everything stored, and leaves totals and other keys', async () => {
    const policy = await newPolicy(api);
    const reporter = new Reporter(api);
    const send = (...ages: number[]) =>
      reporter.send(
        ...ages.map((age) =>
          frame(policy, thisSecond() - age, [row('forget-me', 1, age % 2), row('kept', 1)]),
        ),
      );
    await send(20 * DAY, 3 * HOUR + 1, 90);
    await rollUp();
    await send(1);
    await api.post(`/policies/${policy}/keys/erase`, { key: 'forget-me' });
    expect([await isStored(api, 'kept'), await isStored(api, 'forget-me')]).toEqual([true, false]);
    expect((await usage(policy, 'window=30d')).totals.admitted).toBe(8);
    expect((await api.get(`/policies/${policy}/usage/keys?window=30d`)).items).toMatchObject([
      { key: 'kept', admitted: 4 },
    ]);
  });

  it('names the field at fault in a bad query', async () => {
    const policy = await newPolicy(api);
    const faults = {
      'window=15': 'window',
      'from=yesterday': 'from',
      'from=5&to=4': 'from',
      'from=1&to=2&window=1s': 'window',
      'cursor=x': 'cursor',
      'points=0': 'points',
    };
    for (const [query, field] of Object.entries(faults)) {
      expect(await api.request('GET', `/exhausted?${query}`), query).toMatchObject({
        status: 400,
        body: { errors: [{ field }] },
      });
    }
    expect((await api.request('GET', '/policies/absent/usage')).status).toBe(404);
    expect((await usage(policy, 'from=0')).series.length).toBeLessThan(400);
    expect((await usage(policy, 'from=0&to=1000')).totals.admitted).toBe(0);
  });

  // Only one server can open the embedded database.
  if (kind === 'postgres')
    it('counts once when two replicas take the same reports and both roll up', async () => {
      const replica = await api.startReplica();
      try {
        const policy = await newPolicy(api);
        const reporters = Array.from({ length: 10 }, () => new Reporter(api));
        for (let round = 0; round < 5; round++) {
          const reports = reporters.map((reporter) =>
            reporter.next([frame(policy, thisSecond(), [row('a', 1, 1)])]),
          );
          await Promise.all(
            [api, replica].flatMap((server) =>
              reporters.map((reporter, n) => reporter.deliver(reports[n]!, server)),
            ),
          );
          await Promise.all([api, replica].map((server) => server.provider(Rollup).drain()));
        }
        for (const server of [api, replica])
          expect((await server.get(`/exhausted?policy=${policy}`)).items).toMatchObject([
            { admitted: 50, rejected: 50 },
          ]);
      } finally {
        await replica.stop();
      }
    });

  it('drops what is past its time, and the oldest demand past the disk cap, but not its sums', async () => {
    const policy = await newPolicy(api);
    const now = thisSecond();
    const bulky = Array.from({ length: KEY_CAP }, () =>
      row(crypto.getRandomValues(Buffer.alloc(380)).toString('base64'), 1),
    );
    await new Reporter(api).send(
      ...[40 * DAY, 10 * DAY, ...Array.from({ length: 70 }, (_, n) => 60 * n)].map((age) =>
        frame(policy, now - age, bulky),
      ),
    );
    await rollUp();
    await api.runJob('usage-retention');
    const [stored] = await api.database.query<any>(
      'SELECT (SELECT extract(epoch FROM min(starts_at))::int / 60 FROM usage_history) AS first, min(minute) FILTER (WHERE step = 60) AS "firstFine", sum(octet_length(data)) FILTER (WHERE step = 1)::int AS demand FROM usage_pages',
    );
    expect(stored.first * 60).toBeGreaterThan(now - 32 * DAY);
    expect(stored.firstFine * 60).toBeGreaterThan(now - 50 * HOUR);
    expect(stored.demand).toBeLessThan(2 ** 20);
    expect((await usage(policy, 'window=30d')).totals.admitted).toBe(71 * KEY_CAP);
    expect(await usage(policy, `from=${(now - 69 * 60) * 1000}&window=10s`)).toMatchObject({
      stepMs: 60_000,
      totals: { admitted: now % 60 > 50 ? 2 * KEY_CAP : KEY_CAP },
    });
    const replay = await api.post(`/policies/${policy}/what-if`, { window: '2h' });
    expect(replay.blindSpots.map((spot: any) => spot.kind)).toContain('history');
  });
});
