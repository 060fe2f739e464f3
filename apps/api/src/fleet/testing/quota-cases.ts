import { fitKey, hashSecretKey } from '@spillway/contracts/keys';
import { until, withinOneMonth } from '@spillway/testbed';
import { expect, it, onTestFinished, vi } from 'vitest';
import { PolicyCatalog } from '../../policies';
import type { TestApi } from '../../testing';
import { Ledger } from '../ledger/ledger';
import { QuotaRows } from '../ledger/quotas/quota-rows.store';
import { WireClient, freshName, hourly } from './wire-client';

const MONTHLY = { capacity: 10, resets: 'month' };
const FAST_RATE = { capacity: 10, refill: 1000 };

/** What quotas must do in every set-up. `other` is a second replica, where the set-up has one. */
export function quotaCases(api: TestApi, other: () => TestApi = () => api) {
  const test = (title: string, run: () => Promise<void>) => it(title, withinOneMonth(run));

  /** A quota of which the key `k` has spent 6. The client declares nothing, so the policy can be deleted. */
  async function partlySpent(fields: object = MONTHLY) {
    const policy = freshName();
    const path = `/policies/${policy}`;
    await api.put(path, fields);
    const [a, b] = await Promise.all([WireClient.join(api, {}), WireClient.join(other(), {})]);
    const everywhere = async <Reply>(reply: Promise<Reply>) => {
      await reply;
      await other().provider(PolicyCatalog).fresh();
      return reply;
    };
    expect(await a.served(policy, 'k', 6)).toBe(6);
    return {
      policy,
      path,
      a,
      b,
      everywhere,
      put: (next: object) => everywhere(api.put(path, next)),
      undo: ({ change }: any) => everywhere(api.post(`/audit/${change.auditId}/rollback`, {})),
      remaining: async (key = 'k') => (await api.get(`${path}/balance?key=${key}`)).remaining,
      rows: () =>
        api.database.query('SELECT key_hash, spent::int FROM quota_balances WHERE policy = $1', [
          policy,
        ]),
      /** As when memory is short, or Redis has lost its data. */
      loseCopy: () => api.provider(Ledger).requireStore().fast.erase(policy, ['k']),
    };
  }

  test('has each grant in the database before it is sent, and commits no refusal', async () => {
    const { policy, b, rows } = await partlySpent();
    expect(await rows()).toEqual([{ key_hash: hashSecretKey('k'), spent: 6 }]);
    expect(await b.served(policy, 'k', 9)).toBe(4);
    const swap = vi.spyOn(other().provider(QuotaRows), 'swap');
    onTestFinished(() => swap.mockRestore());
    expect(await b.served(policy, 'k', 1)).toBe(0);
    expect(swap).not.toHaveBeenCalled();
  });

  test('serves one capacity in all to instances that ask at once, beside a rate', async () => {
    const { policy, a, b } = await partlySpent({ capacity: 25, resets: 'month' });
    const rate = freshName();
    await WireClient.join(other(), { [rate]: hourly(7) });
    await api.provider(PolicyCatalog).fresh();
    const keys = ['\ud800', '\ud801', '\ufffd', 'a\0', 'x'.repeat(512), '__proto__'];
    const asks = keys.flatMap((key) =>
      [policy, rate].map((policy) => ({ policy, key, calls: [1, 1] })),
    );
    const batches = await Promise.all(
      Array.from({ length: 20 }, (_, turn) => (turn % 2 ? a : b).askAll(asks)),
    );
    const served = asks.map((_, at) =>
      batches.reduce((sum, each) => sum + (each[at]!.served ?? 0), 0),
    );
    // What was kept back for allowances, or for the other's place in line, comes a moment later.
    for (const [at, key] of keys.entries()) {
      await until(
        'the rest of the rate',
        async () => (served[2 * at + 1]! += await a.served(rate, key, 7)) >= 7,
      );
    }
    expect(served).toEqual(keys.flatMap(() => [25, 7]));
  });

  test('grants nothing while the database fails, and rates go on', async () => {
    const { policy, a, remaining } = await partlySpent();
    const rate = freshName();
    await api.put(`/policies/${rate}`, hourly(5));
    const spies = (['swap', 'read'] as const).map((method) =>
      vi.spyOn(api.provider(QuotaRows), method).mockRejectedValue(new Error('The disk is full')),
    );
    const mend = () => spies.forEach((spy) => spy.mockRestore());
    onTestFinished(mend);
    expect(await a.ask({ policy, key: 'k', calls: [1] })).toEqual({ failed: true });
    expect((await api.get('/fleet')).ledger.problem).toMatch(/Quotas.*disk is full/);
    expect(await a.served(rate, 'k', 1)).toBe(1);
    mend();
    expect(await until('the ledger', () => remaining())).toBe(4);
  });

  test('is still spent when secretKeys goes on and off', async () => {
    const { policy, b, put, remaining, loseCopy } = await partlySpent();
    await loseCopy();
    await put({ ...MONTHLY, secretKeys: true });
    expect(await b.served(policy, hashSecretKey('k'), 3)).toBe(3);
    expect(await remaining()).toBe(1);
    await put(MONTHLY);
    expect(await b.served(policy, 'k', 10)).toBe(1);
  });

  for (const [kind, fields] of Object.entries({ quota: MONTHLY, rate: hourly(10) })) {
    test(`leaves no plain key of a ${kind} that turns secret, and follows even an overlong one`, async () => {
      const { policy, a, b, put } = await partlySpent(fields);
      const { fast } = api.provider(Ledger).requireStore();
      const overlong = 'token'.repeat(200);
      await a.served(policy, fitKey(overlong), 7);
      await until('its entry', () => fast.read(policy, fitKey(overlong), Boolean));
      await put({ ...fields, secretKeys: true });
      expect(await b.served(policy, hashSecretKey('k'), 10)).toBe(4);
      expect(await b.served(policy, hashSecretKey(overlong), 10)).toBe(3);
      for await (const items of fast.entries(policy)) {
        for (const { key } of items) expect(key).toMatch(/^sha256:/);
      }
    });
  }

  test('is still spent when its policy is deleted and rolled back, or made again', async () => {
    const { policy, path, b, put, undo, everywhere } = await partlySpent();
    const deletion = await everywhere(api.delete(path));
    await api.runJob('ledger-review');
    await undo(deletion);
    expect(await b.served(policy, 'k', 1)).toBe(1);
    await everywhere(api.delete(path));
    await put(MONTHLY);
    expect(await b.served(policy, 'k', 10)).toBe(3);
  });

  test('is still spent after a time as a rate, with what was spent meanwhile', async () => {
    const { policy, a, b, put, undo } = await partlySpent({ ...MONTHLY, capacity: 20 });
    const edit = await put(FAST_RATE);
    await until('a full bucket', async () => !(await b.ask({ policy, key: 'k' })).spent);
    expect(await b.served(policy, 'k', 9)).toBe(9);
    await until('a full bucket', async () => !(await b.ask({ policy, key: 'k' })).spent);
    await undo(edit);
    expect(await a.served(policy, 'k', 20)).toBe(5);
  });

  for (const fields of [MONTHLY, { capacity: 10, refill: 0 }]) {
    test(`is still spent after a time as a rate that began afresh (${Object.keys(fields)})`, async () => {
      const { policy, a, b, put, undo, loseCopy } = await partlySpent(fields);
      await loseCopy();
      const edit = await put(hourly(10));
      expect(await b.served(policy, 'k', 1)).toBe(1);
      await undo(edit);
      expect(await a.served(policy, 'k', 10)).toBe(4);
    });
  }

  test('is still spent after a shorter window has reset', async () => {
    const { policy, a, b, put, undo, loseCopy } = await partlySpent();
    const edit = await put({ capacity: 10, resets: 'minute' });
    await b.ask({ policy, key: 'k' });
    await loseCopy();
    // The minute ends, as far as this entry can tell.
    await api
      .provider(Ledger)
      .requireStore()
      .update(policy, 'k', ({ entry }) => void (entry.bucket[1] = 1));
    expect(await b.served(policy, 'k', 2)).toBe(2);
    await undo(edit);
    expect(await a.served(policy, 'k', 10)).toBe(2);
  });

  test('carries its spending into a rate, and a rate carries its own into a quota', async () => {
    const quota = await partlySpent();
    await quota.put(hourly(10));
    expect(await quota.b.served(quota.policy, 'k', 10)).toBe(4);
    const rate = await partlySpent(hourly(10));
    await rate.put(MONTHLY);
    await until('a row, with no ask', async () => (await rate.rows()).length === 1);
    await rate.loseCopy();
    expect(await rate.b.served(rate.policy, 'k', 10)).toBe(4);
  });

  test('creates no tokens when it is lowered, blocked and raised again', async () => {
    const { policy, path, b, put, everywhere } = await partlySpent();
    await put({ ...MONTHLY, capacity: 2 });
    expect(await b.served(policy, 'k', 1)).toBe(0);
    await everywhere(api.post(`${path}/keys/block`, { key: 'k' }));
    expect(await b.served(policy, 'k', 1)).toBe(0);
    await put(MONTHLY);
    await everywhere(api.post(`${path}/keys/unblock`, { key: 'k' }));
    expect(await b.served(policy, 'k', 10)).toBe(4);
  });

  test('cannot move to instance scope while some of it is spent, in one step or two', async () => {
    const { path, put, everywhere } = await partlySpent();
    const local = { ...MONTHLY, scope: 'instance' };
    const refusal = { status: 409, body: { detail: expect.stringContaining('a fresh one') } };
    expect(await api.request('PUT', path, { body: local })).toMatchObject(refusal);
    await put({ ...FAST_RATE, scope: 'instance' });
    expect(await api.request('PUT', path, { body: local })).toMatchObject(refusal);
    await everywhere(api.post(`${path}/keys/refill`, { key: 'k' }));
    await put(local);
  });

  test('is refilled and erased by an operator, and swept once its window has ended', async () => {
    const { policy, path, a, b, rows, everywhere } = await partlySpent();
    await everywhere(api.post(`${path}/keys/refill`, { key: 'k' }));
    expect(await b.served(policy, 'k', 11)).toBe(10);
    await everywhere(api.post(`${path}/keys/erase`, { key: 'k' }));
    expect(await rows()).toEqual([]);
    expect(await a.served(policy, 'k', 11)).toBe(10);

    const store = api.provider(QuotaRows);
    await store.sweep(Date.now());
    expect(await rows()).toHaveLength(1);
    await store.sweep(Date.now() + 32 * 86_400_000);
    expect(await rows()).toEqual([]);
    expect(await store.read([{ policy, keyHash: '' }])).toMatchObject([{ keys: 0 }]);
  });
}
