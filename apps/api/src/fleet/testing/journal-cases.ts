import { until } from '@spillway/testbed';
import { expect, it, onTestFinished, vi } from 'vitest';
import type { TestApi } from '../../testing';
import { Ledger } from '../ledger/ledger';
import { decodeLine } from '../ledger/memory/journal-line';
import { LedgerJournalStore } from '../ledger/memory/journal.store';
import { WireClient, freshName, hourly } from './wire-client';

/** How the ledger of a single server is stored. */
export function journalCases(api: TestApi) {
  async function storedKeys(policy: string) {
    const keys: string[] = [];
    for await (const { lines } of api.provider(LedgerJournalStore).segments()) {
      for (const item of lines.flatMap(decodeLine)) if (item.policy === policy) keys.push(item.key);
    }
    return keys;
  }

  it('grants rates while it cannot be written, and stores them afterwards', async () => {
    const rate = freshName();
    const client = await WireClient.join(api, { [rate]: hourly(5) });
    const append = vi
      .spyOn(api.provider(LedgerJournalStore), 'append')
      .mockRejectedValue(new Error('The disk is full'));
    onTestFinished(() => append.mockRestore());
    await client.served(rate, 'k', 1);
    await until('the failure to show', () => api.provider(Ledger).problem);
    expect(await client.served(rate, 'later', 1)).toBe(1);
    append.mockRestore();
    await until('the journal to recover', () => !api.provider(Ledger).problem);
    await until('the rate to be stored', async () => (await storedKeys(rate)).includes('later'));
  });

  it('stores no key that is full again within the second, and leaves no trace of an erased one', async () => {
    const [brief, lasting] = [freshName(), freshName()];
    const client = await WireClient.join(api, {
      [brief]: { capacity: 5, refill: 100 },
      [lasting]: hourly(5),
    });
    const moreKeys = [...'bcdefghijklmnopq'];
    await client.askAll(
      [brief, lasting].map((policy) => ({ policy, key: 'a', calls: [1], moreKeys })),
    );
    await until('the journal', async () => (await storedKeys(lasting)).includes('q'));
    await api.post(`/policies/${lasting}/keys/erase`, { key: 'a' });
    expect(await storedKeys(lasting)).toEqual(moreKeys);
    expect(await storedKeys(brief)).toEqual([]);
    const { fast } = api.provider(Ledger).requireStore();
    await until('them to be forgotten', () => fast.read(brief, 'q', (stamped) => !stamped));
  });

  it('keeps the journal in proportion to the ledger, and loses nothing in a clean restart', async () => {
    const policy = freshName();
    const policies = { [policy]: hourly(100) };
    const client = await WireClient.join(api, policies);
    const keys = Array.from({ length: 1000 }, (_, index) => `k${index}\0\ud800`);
    const asks = keys.map((key) => ({ policy, key, calls: [1] }));
    const { journal } = api.provider(Ledger).requireStore().fast as any;
    for (let round = 1; round <= 30; round++) {
      await client.askAll(asks);
      journal.flush();
      // Rounds that wait for a slow write are stored as one, and might add up to no compaction.
      await journal.writer;
    }
    await until('a compaction', async () => (await storedKeys(policy)).length < 20_000);

    const rate = freshName();
    await api.put(`/policies/${rate}`, hourly(10));
    await client.ask({ policy: rate, key: 'k', calls: [3], want: 2, lifetimeUs: 60e6 });
    await api.post('/check', { policy: rate, key: 'k' });
    const otherKeys = [...'abcdefghijlmnopq'].map((key) => ({ policy: rate, key, calls: [4] }));
    await client.askAll(otherKeys);
    await client.ask({ policy: rate, key: 'a', calls: [1] });
    await api.restart();

    const again = await WireClient.join(api, policies);
    const answers = await again.askAll(keys.map((key) => ({ policy, key })));
    expect(new Set(answers.map(({ spent }) => spent))).toEqual(new Set([30]));
    expect(await again.askAll(otherKeys)).toMatchObject(
      otherKeys.map(({ key }) => ({ spent: key === 'a' ? 9 : 8 })),
    );
    expect(await api.get(`/policies/${rate}/balance?key=k`)).toMatchObject({
      remaining: 6,
      leases: [{ instanceId: client.id, tokens: 2 }],
    });
    expect((await api.get(`/policies/${rate}/usage?window=15m`)).totals.admitted).toBe(1);
    expect((await api.get(`/instances?policy=${policy}&status=lost`)).items).toMatchObject([
      { id: client.id },
    ]);
  });
}
