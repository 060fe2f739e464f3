import type { ApiClient } from '@spillway/testbed';
import { beforeAll, expect, it } from 'vitest';
import { describeOnEachDatabase, useTestApi } from '../testing';

describeOnEachDatabase('The role support', (kind) => {
  const api = useTestApi(kind);
  let support: ApiClient;
  const limitOf = async (key: string) =>
    (await api.get(`/policies/api/keys/lookup?key=${key}`)).limit.capacity;

  beforeAll(async () => {
    support = await api.as('support');
    const plans = { pro: { capacity: 50 }, trial: { capacity: 2 } };
    await api.put('/policies/api', { capacity: 10, refill: 5, plans });
    await api.post('/policies/api/overrides', { key: 'agreed', capacity: 100 });
  });

  it('raises a key for a time, by numbers or by a plan, and ends that', async () => {
    const path = '/policies/api/overrides';
    const { id } = await support.post(path, { key: 'acme', capacity: 20, expiresIn: '1h' });
    expect(await limitOf('acme')).toBe(20);
    await support.delete(`${path}/${id}`);
    expect(await limitOf('acme')).toBe(10);
    await support.post(`${path}/bulk`, { set: [{ key: 'acme', plan: 'pro', expiresIn: '31d' }] });
    expect(await limitOf('acme')).toBe(50);
  });

  it('blocks, unblocks and refills a key, which keeps the limit that it had', async () => {
    await support.post('/policies/api/keys/block', { key: 'agreed' });
    expect(await limitOf('agreed')).toBe(0);
    await support.post('/policies/api/keys/unblock', { key: 'agreed' });
    await support.post('/policies/api/keys/refill', { key: 'agreed' });
    expect(await limitOf('agreed')).toBe(100);
  });

  it("raises above an operator's long raise, which stays", async () => {
    await api.post('/policies/api/overrides', { key: 'long', capacity: 30, expiresIn: '90d' });
    await support.post('/policies/api/overrides', { key: 'long', capacity: 60, expiresIn: '1h' });
    const { limit, beneath } = await api.get('/policies/api/keys/lookup?key=long');
    expect([limit.capacity, beneath[0].limit.capacity]).toEqual([60, 30]);
  });

  it('cannot remove a permanent override', async () => {
    const { override } = await api.get('/policies/api/keys/lookup?key=agreed');
    const { status } = await support.request('DELETE', `/policies/api/overrides/${override.id}`);
    expect([status, await limitOf('agreed')]).toEqual([403, 100]);
  });

  const raise = { key: 'k', capacity: 20, expiresIn: '1h' };
  it.each([
    [{ set: [{ key: 'k', capacity: 20 }] }, 'only for a time'],
    [{ set: [{ key: 'agreed', note: 'Mine now' }] }, 'no permanent override'],
    [{ set: [{ ...raise, expiresIn: '32d' }] }, 'at most 31 days'],
    [{ set: [{ ...raise, match: 'prefix' }] }, 'not of a prefix'],
    [{ set: [raise, { ...raise, key: 'other' }] }, 'one key at a time'],
    [{ set: [{ ...raise, key: 'agreed' }] }, 'not lower it'],
    [{ set: [{ ...raise, refill: 5, per: '1m' }] }, 'not lower it'],
    [{ set: [{ key: 'k', plan: 'trial', expiresIn: '1h' }] }, 'not lower it'],
  ])('is refused %j, in a preview too', async (body, why) => {
    for (const query of ['?dryRun=true', '']) {
      const reply = await support.request('POST', `/policies/api/overrides/bulk${query}`, { body });
      expect(reply).toMatchObject({ status: 403, body: { detail: expect.stringContaining(why) } });
    }
    expect([await limitOf('k'), await limitOf('agreed')]).toEqual([10, 100]);
  });
});
