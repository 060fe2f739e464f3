import { createLimiter } from '@spillway/sdk';
import { startServer, until, type RunningServer } from '@spillway/testbed';
import { DateTime } from 'luxon';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';

const CAPACITY = 5;
/** A reading of the wait and of the clock are never this far apart, and two zones never this close. */
const SLACK_MS = 60_000;

let server: RunningServer;
beforeAll(async () => void (server = await startServer()));
afterAll(() => server.stop());

async function startQuota(policy: string, fields: object) {
  const limiter = createLimiter<string>({
    url: server.url,
    token: await server.api.createToken('sdk'),
    timeout: 20_000,
    policies: { [policy]: { capacity: CAPACITY, resets: 'month', ...fields } },
  });
  onTestFinished(() => limiter.close());
  await limiter.ready();
  return {
    /** Takes all there is, and says how much that was and when there will be more. */
    async drain(key: string) {
      await until('the latest change to be applied', async () => {
        const { applied, total } = await server.api.get(`/policies/${policy}/rollout`);
        return applied === total;
      });
      for (let admitted = 0; ; admitted++) {
        const { allowed, retryAfterMs } = await limiter.take(policy, key);
        if (!allowed) return { admitted, resetsAtMs: Date.now() + retryAfterMs! };
      }
    },
  };
}

const near = (epochMs: number) => ({
  asymmetricMatch: (actual: number) => Math.abs(actual - epochMs) < SLACK_MS,
});

it.each(['fleet', 'instance'])(
  "resets a week on its zone's Monday, in the scope %s",
  async (scope) => {
    const timeZone = 'Pacific/Chatham';
    const { drain } = await startQuota(`weekly-${scope}`, { resets: 'week', timeZone, scope });
    const resetsAtMs = DateTime.now().setZone(timeZone).endOf('week').toMillis();
    expect(await drain('acme')).toEqual({ admitted: CAPACITY, resetsAtMs: near(resetsAtMs) });

    const { config } = await server.api.get('/config');
    expect(config.policies[`weekly-${scope}`]).toMatchObject({ resets: 'week', timeZone });
    const moved = await server.api.patch(`/policies/weekly-${scope}`, { timeZone: 'asia/tokyo' });
    expect(moved.timeZone).toBe('Asia/Tokyo');
    const after = await drain('acme');
    expect(after.admitted).toBe(0);
    expect(after.resetsAtMs).toBeGreaterThan(resetsAtMs - SLACK_MS);
  },
);

it.each(['fleet', 'instance'])(
  'resets at a billing anchor, and not at one that is moved, in the scope %s',
  async (scope) => {
    const policy = `monthly-${scope}`;
    const { drain } = await startQuota(policy, { perCustomer: true, scope });
    const soon = DateTime.utc().plus({ seconds: 10 });
    const [due, moved] = [`due-${scope}`, `moved-${scope}`];
    await server.api.put(`/customers/${due}`, { billingAnchor: soon.toISO() });
    await server.api.put(`/customers/${moved}`, { billingAnchor: soon.minus({ days: 2 }).toISO() });
    const before = await drain(moved);
    expect(await drain(due)).toEqual({ admitted: CAPACITY, resetsAtMs: near(soon.toMillis()) });
    await server.api.patch(`/customers/${moved}`, { billingAnchor: soon.toISO() });
    if (scope === 'fleet') await server.stop().then(server.start);

    await until('the anchor', () => Date.now() > soon.toMillis() + 1000);
    await until(
      'the instance',
      async () =>
        (await server.api.get(`/instances?policy=${policy}&status=connected`)).items.length,
    );
    expect(await drain(due)).toEqual({
      admitted: CAPACITY,
      resetsAtMs: near(soon.plus({ months: 1 }).toMillis()),
    });
    const after = await drain(moved);
    expect(after.admitted).toBe(0);
    expect(after.resetsAtMs).toBeGreaterThan(before.resetsAtMs - SLACK_MS);
    const lookup = await server.api.get(`/policies/${policy}/keys/lookup?key=${due}`);
    expect(lookup.limit.billingAnchor).toBe(soon.toISO());
  },
);

it.each(['Mars/Olympus', 'IST', '+05:30', ''])('refuses the time zone "%s"', async (timeZone) => {
  const body = { capacity: 1, resets: 'day', timeZone };
  const reply = await server.api.request('PUT', '/policies/lost', { body });
  expect(reply.body.errors).toMatchObject([{ field: 'timeZone' }]);
});
