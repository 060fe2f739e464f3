import { diagnosisSchema, type KeyUsage } from '@spillway/contracts';
import { expect, it } from 'vitest';
import { describeOnEachDatabase, useTestApi } from '../../testing';
import { frame, newPolicy, Reporter, row, thisSecond } from '../testing/reporter';

describeOnEachDatabase('What a diagnosis says', (kind) => {
  const api = useTestApi(kind);
  const diagnose = async (policy: string, query = 'key=a') =>
    diagnosisSchema.parse(await api.get(`/policies/${policy}/diagnosis?${query}`));
  /** A row for each second. */
  const report = (policy: string, ...rows: KeyUsage[]) => {
    const first = thisSecond() - 30;
    return new Reporter(api).send(...rows.map((one, n) => frame(policy, first + n, [one])));
  };

  it('says to remove a raise that an upgrade has overtaken, and never suggests less than the plan', async () => {
    const policy = await newPolicy(api, {
      ...{ capacity: 300, resets: 'month', perCustomer: true },
      plans: { pro: { capacity: 5000 }, plus: { capacity: 700 } },
    });
    const expiresAt = new Date(Date.now() + 3_600_000).toISOString();
    await api.post(`/policies/${policy}/overrides`, { key: 'a', capacity: 600, expiresAt });
    await report(policy, row('a', 600, 600, { capacity: 600 }));
    expect((await diagnose(policy)).verdict).toBe('quota-too-small');

    await api.put('/customers/a', { plan: 'pro' });
    expect(await diagnose(policy)).toMatchObject({
      verdict: 'override-too-low',
      summary: expect.stringContaining(
        'A temporary override sets the limit to 600 a month. Remove it, and plan pro gives 5,000 a month, which fits the demand.',
      ),
      suggestion: null,
    });
    expect((await diagnose(policy, '')).keys).toMatchObject([{ verdict: 'override-too-low' }]);

    await api.put('/customers/a', { plan: 'plus' });
    expect(await diagnose(policy, 'key=a&rejectionShare=0')).toMatchObject({
      summary: expect.stringContaining('700 a month, though that is too little as well.'),
      suggestion: { limit: { capacity: 1200 } },
    });
  });

  // A quota that never resets, so that no test straddles a reset.
  const QUOTA = { capacity: 10_000, refill: 0 };
  /** Calls that ask for 2,000 tokens and are settled at 1,000. */
  const estimated = (admitted: number, rejected: number, lowest: number) =>
    row('a', admitted, rejected, {
      ...{ capacity: 10_000, lowest, limit: { ...QUOTA, perMs: 1000 } },
      ...{ admittedTokens: 2000 * admitted, rejectedTokens: 2000 * rejected },
      settledTokens: -1000 * admitted,
    });

  it.each([
    [
      'over several seconds',
      [estimated(4, 0, 5000), estimated(5, 0, 0), estimated(0, 3, 1000)],
      15_000,
    ],
    ['within one second', [estimated(9, 3, 0)], 13_000],
  ])('counts calls as they were settled, %s', async (_, rows, capacity) => {
    const policy = await newPolicy(api, QUOTA);
    await report(policy, ...rows);
    expect(await diagnose(policy)).toMatchObject({
      summary: expect.stringMatching(
        /15,000 tokens \(24,000 before settling\) were asked for.* This limit rejected 25% of the calls/,
      ),
      rejectionShare: 0.25,
      suggestion: { limit: { capacity } },
    });
  });

  it('makes room for the estimates of calls that ran at once', async () => {
    const policy = await newPolicy(api, QUOTA);
    await report(policy, estimated(5, 7, 0));
    expect((await diagnose(policy)).suggestion!.limit.capacity).toBe(24_000);
  });

  it('makes room for a charge that came in the same second as the rejections', async () => {
    const policy = await newPolicy(api, QUOTA);
    await report(policy, { ...estimated(1, 3, 0), settledTokens: 50_000 });
    expect(await diagnose(policy)).toMatchObject({
      rejectionShare: 0.75,
      suggestion: { limit: { capacity: 58_000 } },
    });
  });

  it('gives the recorded share of rejections, and calls any other a replay', async () => {
    const policy = await newPolicy(api);
    const limit = { capacity: 10, refill: 5, perMs: 1000 };
    await report(policy, row('a', 30, 10, { limit }));
    expect((await diagnose(policy)).summary).toContain('This limit rejected 25% of the calls.');
    await api.patch(`/policies/${policy}`, { capacity: 5 });
    expect((await diagnose(policy)).summary).toContain('In a replay, this limit rejects');
  });

  it('does not say that a limit in shadow mode rejects or blocks', async () => {
    const policy = await newPolicy(api, { ...QUOTA, capacity: 10, mode: 'shadow' });
    await report(policy, row('a', 50, 0, { lowest: 0, shadowRejected: 40 }));
    expect((await diagnose(policy)).summary).toContain(
      'If it were enforced, this limit would reject 80% of the calls.',
    );
    await api.post(`/policies/${policy}/keys/block`, { key: 'a' });
    expect((await diagnose(policy)).summary).toContain(
      'would block every call if it were enforced',
    );
  });

  it.each([
    ['exhausted', 'by the limit of policy org, which the same calls must pass.'],
    ['paused', 'by policy org, which the same calls must pass, while its key was paused.'],
    ['blocked', 'by policy org, which the same calls must pass, while its key was blocked.'],
    ['concurrency', 'while too many were already running there.'],
    ['outage', 'while the server or its ledger was out of reach.'],
  ] as const)('says why another policy rejected calls: %s', async (reason, words) => {
    const policy = await newPolicy(api);
    const refusers = [{ policy: 'org', key: 'acme', reason, calls: 2 }];
    await report(policy, row('a', 0, 0, { rejectedElsewhere: 2, refusers }));
    expect((await diagnose(policy)).summary).toContain(words);
  });

  it.each([
    [40, 'delayed'],
    [0, 'elsewhere'],
  ])('with 2 calls rejected by another limit and %i waiting, says %s', async (waited, verdict) => {
    const policy = await newPolicy(api, { capacity: 100, whenEmpty: 'wait' });
    await report(
      policy,
      row('a', 48, 0, { capacity: 100, lowest: 52, waited, rejectedElsewhere: 2 }),
    );
    expect(await diagnose(policy)).toMatchObject({
      verdict,
      summary: expect.stringContaining('2 calls were rejected by another limit'),
    });
  });
});
