import {
  diagnosisSchema,
  keyPageSchema,
  reportSchema,
  usageSchema,
  type AppliedLimit,
  type KeyUsage,
} from '@spillway/contracts';
import { hashSecretKey } from '@spillway/contracts/keys';
import { expect, it } from 'vitest';
import { describeOnEachDatabase, useTestApi } from '../testing';
import { UsageMeasures } from './queries/measures';
import { DAY, HOUR } from './storage/layout';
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

/** The limit that `newPolicy` gives. */
const OWN: AppliedLimit = { capacity: 10, refill: 5, perMs: 1000 };

const refusedBy = (policy: string, key: string, calls: number): Partial<KeyUsage> => ({
  rejectedElsewhere: calls,
  rejectedElsewhereTokens: calls,
  refusers: [{ policy, key, reason: 'exhausted', calls }],
});

describeOnEachDatabase('Why calls were rejected', (kind) => {
  const api = useTestApi(kind);
  const usage = async (policy: string, query = '') =>
    usageSchema.parse(await api.get(`/policies/${policy}/usage?${query}`));
  const diagnose = async (policy: string, query = '') =>
    diagnosisSchema.parse(await api.get(`/policies/${policy}/diagnosis?${query}`));

  /** 12 calls of a user whose organisation admits 5, and 3 of one who came too late. */
  async function underAParent(age = 5) {
    const org = await newPolicy(api, { capacity: 5 });
    const user = await newPolicy(api, { parent: { policy: org, key: 'default' } });
    const at = thisSecond() - age;
    await new Reporter(api).send(
      frame(user, at, [
        row('alice', 5, 0, refusedBy(org, 'acme', 7)),
        row('late', 0, 0, refusedBy(org, 'acme', 3)),
      ]),
      frame(org, at, [row('acme', 5, 10, { limit: { ...OWN, capacity: 5 } })], {
        repeats: [{ of: user, admitted: 5, admittedTokens: 5 }],
      }),
    );
    return { org, user };
  }

  it('shows a parent’s rejections on the caller’s key, with the key that refused', async () => {
    const { org, user } = await underAParent();
    const cause = { reason: 'exhausted', calls: 7, refusedBy: { policy: org, key: 'acme' } };
    await beforeAndAfterRollup(api, async () => {
      expect(await usage(user, 'key=alice')).toMatchObject({
        totals: { admitted: 5, rejected: 7, exhausted: 0, rejectedBy: { elsewhere: 7 } },
        causes: [cause],
      });
      expect(await usage(user)).toMatchObject({
        totals: { rejected: 10, rejectedTokens: 10 },
        causes: [{ calls: 10, refusedBy: { policy: org } }],
      });
      const keys = keyPageSchema.parse(await api.get(`/policies/${user}/usage/keys?sort=limited`));
      expect(keys.items).toMatchObject([
        { key: 'alice', cause },
        { key: 'late', admitted: 0, rejected: 3 },
      ]);
      expect((await api.post('/usage/search', { q: 'late' })).items).toContainEqual(
        expect.objectContaining({ policy: user, calls: 3 }),
      );
      expect(await diagnose(user, 'key=late')).toMatchObject({
        verdict: 'elsewhere',
        summary: `3 calls were rejected by the limit of policy ${org}, which the same calls must pass.`,
        suggestion: null,
      });
    });
  });

  it('counts a call once overall, whichever of its policies the caller may see', async () => {
    const { org, user } = await underAParent();
    await beforeAndAfterRollup(api, async () => {
      for (const policies of [[org, user], [org], [user]]) {
        const viewer = await api.as('viewer', policies);
        const once = { admitted: 5, admittedTokens: 5, rejected: 10, rejectedTokens: 10 };
        const { totals, series } = await viewer.get('/usage');
        expect(totals, policies.join()).toMatchObject(once);
        expect(series.filter((point: any) => point.admitted)).toMatchObject([once]);
        expect(await viewer.get('/usage/sources')).toMatchObject({
          totals: once,
          services: [once],
          instances: [once],
        });
      }
    });
  });

  it('names no key of a policy that the caller may not see', async () => {
    const { org, user } = await underAParent();
    const viewer = await api.as('viewer', [user]);
    for (const path of ['usage?key=alice', 'usage/keys', 'diagnosis?key=alice']) {
      const reply = JSON.stringify(await viewer.get(`/policies/${user}/${path}`));
      expect([reply.includes(org), reply.includes('acme')], path).toEqual([true, false]);
    }
  });

  it('leaves such calls out of the measures of a limit that did not refuse them', async () => {
    const { user } = await underAParent();
    const range = { fromMs: Date.now() - 60_000, toMs: Date.now(), minCalls: 0, limit: 9 };
    const query = { ...range, per: 'key', policy: user, measure: 'rejected', atLeast: 1 } as const;
    expect(await api.provider(UsageMeasures).measure(query)).toEqual([]);
  });

  it('keeps the count whole when more keys refuse than can be named', async () => {
    const [user, shared] = [await newPolicy(api), await newPolicy(api)];
    await new Reporter(api).send(
      ...Array.from({ length: 100 }, (_, n) =>
        frame(shared, thisSecond() - 2 * HOUR, [row('all', 0, 0, refusedBy(user, `u${n}`, n + 1))]),
      ),
    );
    await settle(api);
    const { totals, causes } = await usage(shared, 'key=all&window=6h');
    expect(totals.rejected).toBe(5050);
    expect(causes.reduce((sum, { calls }) => sum + calls, 0)).toBe(5050);
    expect(causes.slice(0, 2)).toMatchObject([
      { reason: 'elsewhere' },
      { calls: 100, refusedBy: { key: 'u99' } },
    ]);
  });

  it('names the limit of the time, however long ago', async () => {
    const policy = await newPolicy(api, { plans: { free: { capacity: 3 } } });
    const override = { key: 'a', match: 'exact', expiresAt: '2020-01-01T00:00:00.000Z' };
    const now = thisSecond();
    await new Reporter(api).send(
      frame(policy, now - 9 * DAY, [row('a', 0, 9, { limit: { ...OWN, capacity: 1, override } })]),
      frame(policy, now - 300, [
        row('a', 2, 4, { plan: 'free', limit: { ...OWN, capacity: 2, plan: 'free' } }),
      ]),
      frame(policy, now - 5, [row('a', 1)]),
    );
    await beforeAndAfterRollup(api, async () => {
      const { causes } = await usage(policy, 'key=a&window=30d');
      expect(causes).toMatchObject([
        { calls: 9, limit: { capacity: 1, source: 'override', expiresAt: override.expiresAt } },
        { calls: 4, limit: { capacity: 2, source: 'plan', plan: 'free' } },
      ]);
      expect(Date.parse(causes[0]!.to)).toBeLessThan((now - 8 * DAY) * 1000);
      expect((await api.get(`/exhausted?policy=${policy}`)).items).toMatchObject([
        { limit: { capacity: 10 }, cause: { limit: { capacity: 2 } } },
      ]);
      expect(await diagnose(policy, 'key=a')).toMatchObject({
        verdict: 'limit-changed',
        summary:
          '4 calls were rejected under plan free, which was then 5/s, burst 2. Today’s limit fits the demand, and rejects none of it.',
      });
    });
  });

  it.each([
    ['concurrency', 'concurrency', 'while 2 were already running'],
    ['outage', 'outage', 'was out of reach'],
    ['paused', 'paused', 'while the key was paused'],
    ['novel', 'not-reproduced', 'as "novel"'],
  ])('does not call a limit healthy that rejected for %s', async (reason, verdict, words) => {
    const policy = await newPolicy(api);
    const more = { rejected: { [reason]: 6 }, limit: { ...OWN, maxConcurrent: 2 } };
    await new Reporter(api).send(frame(policy, thisSecond() - 5, [row('a', 2, 0, more)]));
    for (const query of ['key=a', '']) {
      expect(await diagnose(policy, query)).toMatchObject({
        verdict,
        calls: 8,
        summary: expect.stringContaining(words),
        suggestion: null,
      });
    }
  });

  it('diagnoses plans and overrides as well as the policy’s own limit', async () => {
    const policy = await newPolicy(api, { plans: { pro: { capacity: 20 } } });
    await api.post(`/policies/${policy}/overrides`, { key: 'assigned', plan: 'pro' });
    await api.post(`/policies/${policy}/overrides`, { key: 'special', capacity: 99 });
    const burst = { capacity: 20, firstMs: 0 };
    await new Reporter(api).send(
      frame(policy, thisSecond() - 5, [
        row('named', 20, 10, { ...burst, plan: 'pro' }),
        row('assigned', 20, 20, burst),
        row('special', 50),
      ]),
    );
    expect(await diagnose(policy, 'rejectionShare=0')).toMatchObject({
      verdict: 'burst-too-small',
      summary: expect.stringMatching(/^Plan pro: The burst is too small/),
      suggestion: null,
      limits: [
        { source: 'plan', plan: 'pro', calls: 70, suggestion: { limit: { capacity: 40 } } },
        { source: 'override', verdict: 'healthy', calls: 50 },
      ],
      keys: [{ key: 'assigned' }, { key: 'named' }],
    });
  });

  it('counts the calls since a change that came inside a step, or inside a second', async () => {
    const policy = await newPolicy(api, { capacity: 20 });
    const changed = thisSecond() - 30;
    const raised = { limit: { ...OWN, capacity: 20 } };
    await new Reporter(api).send(
      frame(policy, changed - 3, [row('a', 10, 5, { limit: OWN })]),
      frame(policy, changed, [row('a', 0, 4, { limit: OWN }), row('a', 5, 15, raised)]),
      frame(policy, changed + 3, [row('a', 15, 45, raised)]),
    );
    await beforeAndAfterRollup(api, async () =>
      expect((await usage(policy, `key=a&window=24h&since=${changed * 1000 + 400}`)).since).toEqual(
        {
          admitted: 20,
          rejected: 60,
        },
      ),
    );
  });

  it('accepts and counts fields and reasons that it does not know', async () => {
    const policy = await newPolicy(api);
    const reporter = new Reporter(api);
    const rejected = { exhausted: 1, paused: 2, constructor: 3, ['x'.repeat(900)]: 4 };
    const keys = [{ ...row('a', 1, 0, { rejected }), priority: 'high' }];
    const more = { remoteDecisions: 6, askReasons: { quota: 3, novel: 2 }, tenants: 4 };
    const report = { ...reporter.next([frame(policy, thisSecond(), keys, more)]), region: 'eu' };
    await reporter.deliver(reportSchema.parse(report));
    await beforeAndAfterRollup(api, async () => {
      for (const query of ['', 'key=a']) {
        expect((await usage(policy, query)).totals).toMatchObject({
          rejected: 10,
          rejectedBy: { exhausted: 1, paused: 2, constructor: 3, ['x'.repeat(64)]: 4 },
        });
      }
      const { totals } = await api.get(`/policies/${policy}/usage/sources`);
      expect(totals.askedBecause).toEqual({ quota: 3, novel: 2, other: 1 });
    });
  });

  it('words a limit in tokens once its calls have had costs, on a later start too', async () => {
    const policy = await newPolicy(api);
    const wording = async () => [
      (await api.get(`/policies/${policy}`)).unit,
      (await api.post(`/policies/${policy}/keys/lookup`, { key: 'a' })).explanation.split(',')[0],
    ];
    const reporter = new Reporter(api);
    await reporter.send(frame(policy, thisSecond(), [row('a', 2, 1, { settledTokens: -1 })]));
    expect(await wording()).toEqual(['request', '5 requests a second']);
    await reporter.send(frame(policy, thisSecond(), [row('a', 2, 0, { admittedTokens: 7 })]));
    expect(await wording()).toEqual(['token', '5 tokens a second']);
    await api.runJob('usage-units');
    await api.restart();
    expect(await wording()).toEqual(['token', '5 tokens a second']);
    await api.put(`/policies/${policy}`, await api.get(`/policies/${policy}`));
  });

  it('erases a key from the keys whose calls it refused', async () => {
    const [org, user] = [await newPolicy(api), await newPolicy(api)];
    await new Reporter(api).send(
      ...[3 * DAY, 5].map((age) =>
        frame(user, thisSecond() - age, [row('alice', 1, 0, refusedBy(org, 'erased-org', 2))]),
      ),
    );
    await settle(api);
    expect(await isStored(api, 'erased-org')).toBe(true);
    await api.post(`/policies/${org}/keys/erase`, { key: 'erased-org' });
    expect(await isStored(api, 'erased-org')).toBe(false);
    expect((await usage(user, 'key=alice&window=7d')).causes).toMatchObject([
      { calls: 4, refusedBy: { policy: org } },
    ]);
  });

  it('keeps no plain key once a policy’s keys are secret, and loses no history', async () => {
    const [policy, child] = [await newPolicy(api), await newPolicy(api)];
    const [secret, hash] = ['sk_live_123', hashSecretKey('sk_live_123')];
    const limit = { ...OWN, override: { key: 'sk_live_', match: 'prefix' } };
    const crowd = Array.from({ length: 1500 }, (_, n) => row(`sk_live_crowd_${n}`, 1));
    const reporter = new Reporter(api);
    const send = (key: string, ...ages: number[]) =>
      reporter.send(
        ...ages.flatMap((age) => [
          frame(policy, thisSecond() - age, [row(key, 2, 1, { limit })]),
          frame(child, thisSecond() - age, [row('alice', 0, 0, refusedBy(policy, key, 1))]),
        ]),
      );
    await send(secret, 20 * DAY, 3 * HOUR, 90);
    await send(hash, 90);
    await reporter.send(frame(policy, thisSecond() - 90, crowd));
    await settle(api);
    await send(secret, 2);

    await api.patch(`/policies/${policy}`, { secretKeys: true });
    expect(await isStored(api, 'sk_live_')).toBe(false);
    await send(secret, 1);
    await beforeAndAfterRollup(api, async () => {
      expect(await isStored(api, 'sk_live_')).toBe(false);
      expect((await usage(policy, `key=${hash}&window=30d`)).totals.admitted).toBe(12);
      expect((await usage(policy, `key=${hash}&window=5m`)).totals.admitted).toBe(8);
      expect((await usage(policy, 'key=sk_live_crowd_7&window=5m')).totals.admitted).toBe(1);
      expect((await api.get(`/policies/${policy}/usage/keys?window=30d`)).total).toBe(1501);
      expect((await usage(child, 'key=alice&window=30d')).causes).toMatchObject([
        { calls: 6, refusedBy: { policy, key: hash } },
      ]);
    });
  });
});
