// What every way to make a call must do alike. Limits refill slowly, and a case that waits is ended
// by a change of limit, so that no result depends on how fast the machine is.
import { hashSecretKey } from '@spillway/contracts/keys';
import type { PolicyDeclaration } from '@spillway/sdk';
import { randomUUID } from 'node:crypto';
import { it as define, type TestContext } from 'vitest';
import type { Totals, Way } from './ways';

const HOUR_MS = 3_600_000;
const hourly = (capacity: number, more: Partial<PolicyDeclaration> = {}): PolicyDeclaration => ({
  capacity,
  refill: 1,
  per: '1h',
  ...more,
});
const waits = { whenEmpty: 'wait', maxWait: '10h' } as const;
const quickly = { refill: 50, per: '1s' };

/** `beyond` matches the cases that a way has no means to express. */
export function callCases(way: Way, beyond?: RegExp) {
  const it = Object.assign(
    (name: string, run: (test: TestContext) => Promise<void>) =>
      beyond?.test(name) || define(name, run),
    { for: define.for.bind(define) },
  );

  /** `main` is the policy that calls name, and `parent`, if given, is above it with the key "all". */
  async function setUp(test: TestContext, main: PolicyDeclaration, parent?: PolicyDeclaration) {
    const [name, parentName] = [randomUUID(), randomUUID()];
    const policies = parent
      ? { [parentName]: parent, [name]: { ...main, parent: { policy: parentName, key: 'all' } } }
      : { [name]: main };
    const session = await way(policies, test);
    const take = session.take.bind(undefined, name);
    async function reasons(count: number, key = 'k') {
      const found = [];
      while (found.length < count) found.push((await take(key)).reason);
      return found;
    }
    /** Fills a queue of one. Of two calls, the one that comes back shows that the other waits. */
    async function waiter(key: string, options?: Parameters<typeof take>[1], rival = key) {
      const calls = [take(key, options), take(rival, options)];
      const refused = await Promise.race(calls.map((call, at) => call.then(() => at)));
      test.expect(await calls[refused]).toMatchObject({ reason: 'queue-full' });
      return { decision: calls[1 - refused]! };
    }
    const counts = (policy: string, totals: Partial<Totals>) =>
      test.expect.poll(() => session.totals(policy), { timeout: 30_000 }).toMatchObject(totals);
    return { ...session, name, parentName, take, reasons, waiter, counts, expect: test.expect };
  }

  it('admits a burst, then refuses with the time to retry, and counts both', async (test) => {
    const { name, take, counts, expect } = await setUp(test, hourly(2));
    const admission = { allowed: true, reason: 'ok', policy: name, key: 'k', limit: 2 };
    expect({ ...(await take('k')) }).toEqual({
      ...admission,
      remaining: 1,
      retryAfterMs: 0,
      waitedMs: 0,
    });
    expect(await take('k')).toMatchObject({ ...admission, remaining: 0 });
    const refusal = await take('k');
    expect(refusal).toMatchObject({ allowed: false, reason: 'exhausted', remaining: 0 });
    expect(refusal.retryAfterMs! / HOUR_MS).toBeCloseTo(1, 1);
    expect(await take('K')).toMatchObject({ allowed: true });
    await counts(name, { admitted: 3, rejected: 1 });
  });

  it('charges named costs, rounds others up, and reads at no cost', async (test) => {
    const { take, expect } = await setUp(test, hourly(10, { costs: { report: 4 } }));
    expect(await take('k', { cost: 'report' })).toMatchObject({ remaining: 6 });
    expect(await take('k', { cost: 0.5 })).toMatchObject({ remaining: 5 });
    expect(await take('k', { cost: 0 })).toMatchObject({ allowed: true, remaining: 5 });
    expect(await take('k', { cost: 6 })).toMatchObject({ reason: 'exhausted', remaining: 5 });
    expect(await take('k', { cost: 11 })).toMatchObject({
      reason: 'too-costly',
      retryAfterMs: null,
    });
    expect(await take('k', { cost: 5 })).toMatchObject({ allowed: true, remaining: 0 });
  });

  it('names a mistake, and charges nothing for it', async (test) => {
    const { take, expect } = await setUp(test, hourly(1));
    await expect(take('k', { costs: 5 } as object)).rejects.toThrow(/costs/);
    await expect(take('k', { cost: 'toString' })).rejects.toThrow(/cost/);
    await expect(take('k', { cost: -1 })).rejects.toThrow(/cost/);
    await expect(take('')).rejects.toThrow(/key/);
    expect(await take('k')).toMatchObject({ allowed: true });
  });

  it("takes an exact override, then a prefix's, then the caller's plan", async (test) => {
    const plans = { pro: { capacity: 50 } };
    const { name, take, override, expect } = await setUp(test, hourly(10, { plans }));
    await override(name, { key: 'trial:', match: 'prefix', capacity: 3 });
    await override(name, { key: 'trial:vip', capacity: 7 });
    const limitOf = async (key: string, plan: string) => (await take(key, { plan })).limit;
    expect(await limitOf('trial:vip', 'pro')).toBe(7);
    expect(await limitOf('trial:1', 'pro')).toBe(3);
    expect(await limitOf('a', 'pro')).toBe(50);
    expect(await limitOf('b', 'constructor')).toBe(10);
  });

  it('keeps what a key has spent through a raise and a block', async (test) => {
    const { name, take, reasons, update, override, expect } = await setUp(test, hourly(2));
    expect(await reasons(3)).toEqual(['ok', 'ok', 'exhausted']);
    await update(name, { capacity: 3 });
    expect(await reasons(2)).toEqual(['ok', 'exhausted']);
    await override(name, { key: 'k', capacity: 0 });
    expect(await take('k')).toMatchObject({ reason: 'blocked', limit: 0, retryAfterMs: null });
  });

  it('gives the end of a timed block as the time to retry', async (test) => {
    const { name, take, override, expect } = await setUp(test, hourly(1));
    const expiresAt = new Date(Date.now() + HOUR_MS / 2).toISOString();
    await override(name, { key: 'k', capacity: 0, expiresAt });
    const { reason, retryAfterMs } = await take('k');
    expect(reason).toBe('blocked');
    expect(retryAfterMs! / HOUR_MS).toBeCloseTo(0.5, 1);
  });

  it("refuses a spent quota until the month's end", async (test) => {
    const { take, reasons, expect } = await setUp(test, { capacity: 2, resets: 'month' });
    expect(await reasons(3)).toEqual(['ok', 'ok', 'exhausted']);
    const now = new Date();
    const resetMs = Date.UTC(now.getUTCFullYear(), now.getUTCMonth() + 1) - now.getTime();
    expect(Math.abs((await take('k')).retryAfterMs! - resetMs)).toBeLessThan(60_000);
  });

  it('hashes secret keys, even one that looks hashed', async (test) => {
    const { take, expect } = await setUp(test, hourly(1, { secretKeys: true }));
    expect(await take('k')).toMatchObject({ allowed: true, key: hashSecretKey('k') });
    expect(await take('k')).toMatchObject({ allowed: false });
    expect(await take(hashSecretKey('k'))).toMatchObject({ allowed: true });
  });

  it('shortens long keys, and keeps them apart', async (test) => {
    const { take, expect } = await setUp(test, hourly(1, { scope: 'instance' }));
    const long = 'x'.repeat(2000);
    expect((await take(`${long}a`)).key).toHaveLength(512);
    expect(await take(`${long}b`)).toMatchObject({ allowed: true });
    expect(await take(`${long}a`)).toMatchObject({ allowed: false });
  });

  it('charges a parent too, all or nothing, and names the limit that refused', async (test) => {
    const { name, parentName, take, counts, expect } = await setUp(test, hourly(2), hourly(3));
    expect(await take('ann', { cost: 2 })).toMatchObject({ allowed: true, policy: name });
    expect(await take('bob', { cost: 2 })).toMatchObject({
      reason: 'exhausted',
      policy: parentName,
      key: 'all',
      remaining: 1,
    });
    const parentKeys = { [parentName]: 'other' };
    expect(await take('bob', { cost: 2, parentKeys })).toMatchObject({ allowed: true });
    await counts(name, { admitted: 2 });
    await counts(parentName, { admitted: 2, rejected: 1 });
  });

  it.for(['shadow', 'off'] as const)(
    'admits in %s mode, while a parent enforces',
    async (mode, test) => {
      const { name, reasons, counts, expect } = await setUp(test, hourly(1, { mode }), hourly(3));
      expect(await reasons(4)).toEqual(['ok', 'ok', 'ok', 'exhausted']);
      await counts(name, { admitted: 3, shadowRejected: mode === 'shadow' ? 2 : 0 });
    },
  );

  it('in shadow mode, spends the tokens that a wait would have been given', async (test) => {
    const policy = hourly(1, { mode: 'shadow', whenEmpty: 'wait', maxWait: '150m' });
    const { name, take, reasons, update, counts, expect } = await setUp(test, policy);
    // One passes at once, two would have waited, and the last would have been refused.
    expect(await reasons(4)).toEqual(['ok', 'ok', 'ok', 'ok']);
    await counts(name, { admitted: 4, shadowRejected: 3, waited: 0 });
    await update(name, { mode: 'enforce', whenEmpty: 'reject' });
    expect((await take('k')).retryAfterMs! / HOUR_MS).toBeCloseTo(3, 1);
  });

  it('refuses at once a wait that would outlast maxWait', async (test) => {
    const { take, expect } = await setUp(test, hourly(1, { whenEmpty: 'wait' }));
    await take('k');
    expect(await take('k')).toMatchObject({ reason: 'deadline', waitedMs: 0 });
  });

  it('queues up to maxQueue, and follows a change while it waits', async (test) => {
    const { name, take, waiter, update, counts, expect } = await setUp(
      test,
      hourly(1, { ...waits, maxQueue: 1 }),
    );
    await take('k');
    const { decision } = await waiter('k');
    expect(await take('other')).toMatchObject({ allowed: true, waitedMs: 0 });
    await update(name, quickly);
    expect(await decision).toMatchObject({ allowed: true });
    await counts(name, { admitted: 3, waited: 1, rejected: 1 });
  });

  it('refuses a waiting call when its key is blocked', async (test) => {
    const { name, take, waiter, override, expect } = await setUp(
      test,
      hourly(1, { ...waits, maxQueue: 1 }),
    );
    await take('k');
    const { decision } = await waiter('k');
    await override(name, { key: 'k', capacity: 0 });
    expect(await decision).toMatchObject({ reason: 'blocked' });
  });

  it('frees the place of a caller that leaves, and charges it nothing', async (test) => {
    const { name, take, waiter, update, counts, expect } = await setUp(
      test,
      hourly(1, { ...waits, maxQueue: 1 }),
    );
    await take('k');
    const caller = new AbortController();
    const { decision } = await waiter('k', { signal: caller.signal });
    caller.abort();
    await expect(decision).rejects.toThrow();
    // The server learns of the leaving a moment later, and until then its queue is full.
    await update(name, { maxWait: '90m', maxQueue: 2 });
    const next = take('k');
    await update(name, { capacity: 2 });
    expect(await next).toMatchObject({ allowed: true, remaining: 0 });
    await counts(name, { admitted: 2 });
  });

  it("keeps no user waiting behind another's empty bucket", async (test) => {
    const user = hourly(1, { ...waits, maxQueue: 1 });
    const org = hourly(1, { ...waits, per: '30m', maxQueue: 1 });
    const { name, parentName, take, waiter, update, expect } = await setUp(test, user, org);
    await take('ann');
    // The parent is short for Bob, while Ann lacks tokens of her own too.
    const bob = await waiter('bob', {}, 'bea');
    await update(parentName, { maxQueue: 10 });
    const ann = take('ann');
    await update(parentName, quickly);
    expect(await bob.decision).toMatchObject({ allowed: true });
    expect(await take('cyd')).toMatchObject({ allowed: true });
    expect(await take('dan')).toMatchObject({ allowed: true });
    await update(name, quickly);
    expect(await ann).toMatchObject({ allowed: true });
  });

  it('sheds a lower priority from a full queue, and never a higher one', async (test) => {
    const { name, take, waiter, update, expect } = await setUp(
      test,
      hourly(1, { ...waits, maxQueue: 1 }),
    );
    await take('k');
    const low = await waiter('k', { priority: 'low' });
    const high = take('k', { priority: 'high' });
    expect(await low.decision).toMatchObject({ reason: 'queue-full' });
    expect(await take('k')).toMatchObject({ reason: 'queue-full' });
    await update(name, quickly);
    expect(await high).toMatchObject({ allowed: true });
  });

  it('lets no tenant fill the queue for another', async (test) => {
    const { name, take, update, expect } = await setUp(test, hourly(1, { ...waits, maxQueue: 2 }));
    await take('k');
    const crowd = [1, 2, 3].map(() => take('k', { tenant: 'crowd' }));
    await Promise.race(crowd);
    const other = take('k', { tenant: 'other' });
    let shed = 0;
    await new Promise((done) => crowd.forEach((call) => call.then(() => ++shed === 2 && done(0))));
    await update(name, quickly);
    expect(await other).toMatchObject({ allowed: true });
    expect((await Promise.all(crowd)).filter(({ allowed }) => allowed)).toHaveLength(1);
  });

  it("waits no longer than the call's own maxWait", async (test) => {
    const { take, expect } = await setUp(test, hourly(1, waits));
    await take('k');
    for (const maxWait of [0, '59m'])
      expect(await take('k', { maxWait })).toMatchObject({ reason: 'deadline' });
  });

  it('refuses a call that finds no slot, and charges it nothing', async (test) => {
    const { take, expect } = await setUp(test, hourly(5, { maxConcurrent: 1 }));
    expect(await take('k')).toMatchObject({ allowed: true });
    expect(await take('k')).toMatchObject({ reason: 'concurrency', remaining: 4 });
  });

  it('queues for a slot, and takes one when the cap is raised', async (test) => {
    const policy = hourly(5, { ...waits, maxQueue: 1, maxConcurrent: 1 });
    const { name, take, waiter, update, expect } = await setUp(test, policy);
    await take('k');
    const { decision } = await waiter('k');
    await update(name, { maxConcurrent: 2 });
    expect(await decision).toMatchObject({ allowed: true });
  });

  it('passes nothing under a paused parent, and gives the end of the pause', async (test) => {
    const { parentName, take, pause, expect } = await setUp(test, hourly(5), hourly(5));
    await pause!(parentName, 'all', '30m');
    const { reason, retryAfterMs } = await take('k');
    expect(reason).toBe('paused');
    expect(retryAfterMs! / HOUR_MS).toBeCloseTo(0.5, 1);
  });

  it('does not round a cost up for what floating point added', async (test) => {
    const { take, expect } = await setUp(test, hourly(10));
    expect(await take('k', { cost: 0.07 * 100 })).toMatchObject({ remaining: 3 });
  });
}
