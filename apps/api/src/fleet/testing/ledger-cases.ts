import { unpackAnswers, type Ask } from '@spillway/contracts';
import { until } from '@spillway/testbed';
import { expect, it } from 'vitest';
import { PolicyCatalog } from '../../policies';
import type { TestApi } from '../../testing';
import { Ledger } from '../ledger/ledger';
import { WireClient, freshName, hourly } from './wire-client';

const LEASE = { want: 4, lifetimeUs: 30e6 };
const keysOf = (label: string, length: number) =>
  Array.from({ length }, (_, index) => `${label}-${index}`);

/** What every store must do. `other` is a second replica, where the store allows one. */
export function ledgerCases(api: TestApi, other: () => TestApi = () => api) {
  async function twoInstances(fields: object) {
    const policy = freshName();
    const a = await WireClient.join(api, { [policy]: fields });
    const b = await WireClient.join(other(), { [policy]: fields });
    const balance = (key = 'k') => api.get(`/policies/${policy}/balance?key=${key}`);
    const change = async (method: 'post' | 'patch', path: string, body: object) => {
      await api[method](`/policies/${policy}${path}`, body);
      await other().provider(PolicyCatalog).fresh();
    };
    const isKept = (key = 'k') =>
      api
        .provider(Ledger)
        .requireStore()
        .read(policy, key, (stamped) => Boolean(stamped));
    return { policy, a, b, balance, change, isKept };
  }

  it('serves one capacity in all to instances that ask at once', async () => {
    const { policy, a, b } = await twoInstances(hourly(25));
    const asks = Array.from({ length: 40 }, (_, key) => ({
      policy,
      key: `k${key}`,
      calls: [1, 1],
    }));
    const batches = await Promise.all(
      Array.from({ length: 20 }, (_, turn) => (turn % 2 ? a : b).askAll(asks)),
    );
    const served = asks.map((_, key) =>
      batches.reduce((sum, answers) => sum + (answers[key]!.served ?? 0), 0),
    );
    // What was kept back for allowances, or for the other's place in line, comes a moment later.
    for (const [at, { key }] of asks.entries()) {
      await until('the rest', async () => (served[at]! += await a.served(policy, key, 25)) >= 25);
    }
    expect(served).toEqual(asks.map(() => 25));
  });

  it('keeps apart new keys whose first calls came together', async () => {
    const { policy, a, b, change } = await twoInstances(
      hourly(5, { plans: { pro: { capacity: 9 } } }),
    );
    await change('post', '/overrides', { key: 'small', capacity: 1 });
    await b.served(policy, 'known', 4);
    const first = (key: string, more?: object) => ({ policy, key, calls: [2], ...more });
    await a.served(policy, 'a moment ago', 1);
    const answers = await a.askAll([
      ...['a', 'b', 'known', 'small', 'twice', 'twice', 'c', 'raised'].map((key) => first(key)),
      first('costly', { calls: [3] }),
      first('pro', { plan: 'pro' }),
      ...['again', 'again', 'after'].map((key) => first(key, { calls: [1] })),
      ...keysOf('filler', 20).map((key) => first(key)),
    ]);
    const spent = answers.map((answer) => answer.spent).slice(0, 14);
    expect(spent).toEqual([2, 2, 4, 0, 2, 4, 2, 2, 3, 2, 1, 2, 1, 2]);
    await change('post', '/overrides', { key: 'raised', capacity: 7 });
    const left: number[] = [];
    for (const key of ['a', 'b', 'known', 'small', 'twice', 'c', 'raised', 'costly']) {
      left.push(await b.served(policy, key, 9));
    }
    expect([...left, await b.served(policy, 'pro', 9, 'pro')]).toEqual([3, 3, 1, 1, 1, 3, 5, 2, 7]);
  });

  it('takes a run of keys as one ask, and finds a known key among many new ones', async () => {
    const { policy, a, b, isKept } = await twoInstances(hourly(100));
    const run = (moreKeys: string[]) => [{ policy, key: 'first', drawn: 1, moreKeys }];
    const spentOf = async (asks: Ask[], seq?: number) =>
      unpackAnswers(await a.askAll(asks, seq)).map(({ spent }) => spent);
    await b.ask({ policy, key: 'late-77', drawn: 3 });
    expect(await spentOf(run(keysOf('early', 200)))).toEqual(Array(201).fill(1));
    const expected = [2, ...keysOf('late', 200).map((key) => (key === 'late-77' ? 4 : 1))];
    expect(await spentOf(run(keysOf('late', 200)))).toEqual(expected);
    expect(await spentOf(run(keysOf('late', 200)), a.seq)).toEqual(expected);

    await api.post(`/policies/${policy}/keys/erase`, { key: 'early-5' });
    expect([await isKept('early-5'), await isKept('early-6')]).toEqual([false, true]);
  });

  it('keeps apart keys that only look alike', async () => {
    const { policy, a, b } = await twoInstances(hourly(1));
    const keys = [
      '7',
      '007',
      'A',
      'a',
      '\ud800',
      '\ud801',
      '\ufffd',
      'a\0',
      '__proto__',
      '{0}',
      '*',
      'x'.repeat(512),
    ];
    const asks = keys.map((key) => ({ policy, key, calls: [1] }));
    expect((await a.askAll(asks)).map(({ served }) => served)).toEqual(keys.map(() => 1));
    expect((await b.askAll(asks)).filter(({ served }) => served)).toEqual([]);
  });

  it('recalls an idle lease before it says empty', async () => {
    const { policy, a, b, balance } = await twoInstances(hourly(10));
    expect(await a.ask({ policy, key: 'k', ...LEASE })).toMatchObject({ held: 4 });
    expect(await balance()).toMatchObject({
      remaining: 10,
      leases: [{ instanceId: a.id, service: 'shop', tokens: 4 }],
    });
    expect(await b.ask({ policy, key: 'k', calls: [9] })).toMatchObject({ recalling: true });
    expect(await a.next('recall')).toMatchObject({ keys: [{ policy, key: 'k' }] });
    await a.ask({ policy, key: 'k', spent: 1 });
    expect(await b.ask({ policy, key: 'k', calls: [9] })).toMatchObject({ served: 1 });
    expect(await balance()).toMatchObject({ remaining: 0, leases: [] });
  });

  it('counts a batch once when it is sent again over a new connection', async () => {
    const { policy, a, balance } = await twoInstances(hourly(10));
    const ask = { policy, key: 'k', extra: 3 };
    await a.ask(ask, 1);
    const again = await WireClient.join(other(), { [policy]: hourly(10) }, { instanceId: a.id });
    await again.ask(ask, 1);
    expect(await balance()).toMatchObject({ capacity: 10, remaining: 7 });
  });

  it('keeps what was spent when a limit changes, and takes leases back', async () => {
    const { policy, a, b, change } = await twoInstances(hourly(30));
    await b.ask({ policy, key: 'leased', ...LEASE });
    await a.served(policy, 'k', 1);
    await change('patch', '', { capacity: 4 });
    await b.next('recall');
    expect(await b.served(policy, 'k', 10)).toBe(3);
    await change('patch', '', { capacity: 25 });
    expect(await a.served(policy, 'k', 30)).toBe(21);
  });

  it('creates no tokens when a key is blocked and unblocked', async () => {
    const { policy, a, b, change, balance } = await twoInstances(hourly(100));
    await a.served(policy, 'k', 90);
    await change('post', '/keys/block', { key: 'k' });
    expect(await b.served(policy, 'k', 1)).toBe(0);
    expect(await balance()).toMatchObject({ capacity: 0, nextTokenInMs: null });
    await change('post', '/keys/unblock', { key: 'k' });
    expect(await b.served(policy, 'k', 100)).toBe(10);
  });

  it('has one bucket per key, whichever plan is named', async () => {
    const { policy, a, b } = await twoInstances(hourly(2, { plans: { pro: { capacity: 5 } } }));
    expect(await a.served(policy, 'k', 9)).toBe(2);
    expect(await b.served(policy, 'k', 9, 'pro')).toBe(3);
    expect(await a.served(policy, 'k', 9)).toBe(0);
    expect(await b.served(policy, 'k', 9, 'pro')).toBe(0);
  });

  it('ends a temporary override by itself, and remembers what was spent under it', async () => {
    const { policy, a, b, change, balance } = await twoInstances(hourly(2));
    // On a slow machine, so near an end may be past when the server reads it.
    await until('an override', async () => {
      const expiresAt = new Date(Date.now() + 1000).toISOString();
      await change('post', '/overrides', { key: 'k', capacity: 50, expiresAt });
      return true;
    });
    await a.served(policy, 'k', 2);
    await until('the override to end', async () => (await balance()).capacity === 2);
    expect(await b.served(policy, 'k', 1)).toBe(0);
  });

  it('forgets a key once it is full, but not one that a lower rate keeps from filling', async () => {
    const { policy, a, change, isKept, balance } = await twoInstances({
      capacity: 100,
      refill: 50,
    });
    const slowed = await until('a key that is slowed before it is half full', async () => {
      const key = freshName('slowed');
      await a.served(policy, key, 100);
      await change('post', '/overrides', { key, refill: 1, per: '1h' });
      return (await balance(key)).remaining < 50 && key;
    });
    await a.askAll(['k', 'l'].map((key) => ({ policy, key, calls: [100] })));
    await until('the keys to be forgotten', async () => !(await isKept()) && !(await isKept('l')));
    expect((await balance(slowed)).remaining).toBeLessThan(100);
    expect(await balance()).toMatchObject({ remaining: 100, fullInMs: 0, nextTokenInMs: 0 });
  });

  it('refills, erases, and forgets the keys of a deleted policy', async () => {
    const { policy, a, b, change, isKept } = await twoInstances(hourly(3));
    await a.served(policy, 'k', 3);
    await a.served(policy, 'other', 3);
    await change('post', '/keys/refill', { key: 'k' });
    expect([await b.served(policy, 'k', 9), await b.served(policy, 'other', 9)]).toEqual([3, 0]);
    await change('post', '/keys/erase', { key: 'k' });
    expect([await isKept(), await isKept('other')]).toEqual([false, true]);
    await Promise.all([a.close(), b.close()]);
    await until('the deletion', () => api.delete(`/policies/${policy}`));
    await until('its keys to go', async () => !(await isKept('other')));
  });

  it('fails an ask for an unknown policy, and answers the rest of its batch', async () => {
    const { policy, a } = await twoInstances(hourly(3));
    const answers = await a.askAll(
      ['unknown', policy].map((policy) => ({ policy, key: 'k', calls: [1] })),
    );
    expect(answers).toMatchObject([{ failed: true }, { served: 1 }]);
  });
}
