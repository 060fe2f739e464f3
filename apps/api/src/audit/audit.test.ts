import { hashSecretKey } from '@spillway/contracts/keys';
import { ApiClient } from '@spillway/testbed';
import { beforeAll, expect, it } from 'vitest';
import { describeOnEachDatabase, useTestApi } from '../testing';

describeOnEachDatabase('The audit log', (kind) => {
  const api = useTestApi(kind);
  const found = async (query: Record<string, string>) => {
    const { items } = await api.get(`/audit?${new URLSearchParams(query)}`);
    return items.map(({ action, subject }: Record<string, string>) => `${action} ${subject}`);
  };

  beforeAll(async () => {
    const author = new ApiClient(api.serverUrl, await api.createToken('operator', 'Émile 100%'));
    await author.put('/policies/gone', { capacity: 1, refill: 1 });
    await api.delete('/policies/gone');
    await api.put('/policies/kept', { capacity: 1, refill: 1 });
  });

  it.each(['émile', 'ÉMILE', 'ile 1', '%'])(
    'finds an actor by the part %s',
    async (actorSearch) => {
      expect(await found({ actorSearch })).toEqual(['policy.create gone']);
    },
  );

  it('matches `actor` only whole, and takes no character as a wildcard', async () => {
    expect(await found({ actor: 'Émile' })).toEqual([]);
    expect(await found({ actorSearch: 'É_ile' })).toEqual([]);
  });

  it('finds an entry by its number', async () => {
    const [{ id }] = (await api.get('/audit?action=policy.delete')).items;
    expect(await found({ id })).toEqual(['policy.delete gone']);
  });

  it('offers as filters what the reader may see, deleted policies too', async () => {
    expect(await api.get('/audit/filters')).toMatchObject({
      policies: ['gone', 'kept'],
      actions: expect.arrayContaining(['policy.create', 'policy.delete', 'token.create']),
    });
    const viewer = await api.as('viewer');
    expect((await viewer.get('/audit/filters')).actions).not.toContain('token.create');
    const restricted = await api.as('viewer', ['kept']);
    expect(await restricted.get('/audit/filters')).toEqual({
      policies: ['kept'],
      actions: ['policy.create'],
    });
  });

  it('finds a secret key by the secret or its hash, also once its policy is gone', async () => {
    const [secret, hash] = ['sk_live_1', hashSecretKey('sk_live_1')];
    await api.put('/policies/apikeys', { capacity: 1, refill: 1, secretKeys: true });
    await api.post('/policies/apikeys/keys/block', { key: secret });
    expect(await found({ policy: 'apikeys', key: hash })).toEqual([`key.block ${hash}`]);
    expect(await found({ policy: 'apikeys', key: secret })).toEqual([`key.block ${hash}`]);
    expect(await found({ policy: 'apikeys', key: 'sk_live_2' })).toEqual([]);
    await api.delete('/policies/apikeys');
    expect(await found({ key: secret })).toContain(`key.block ${hash}`);
  });
});
