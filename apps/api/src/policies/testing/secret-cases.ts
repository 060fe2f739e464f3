import { hashSecretKey } from '@spillway/contracts/keys';
import { describe, expect, it } from 'vitest';
import { PolicyHooks } from '..';
import type { TestApi } from '../../testing';
import { PlainHistoryStore } from '../secrets/plain-history.store';
import { listAll, newPolicy, refusal, tablesHolding, warningsOf } from './calls';

export function secretCases(api: TestApi) {
  describe('turning secretKeys on', () => {
    it('leaves no plain key in any table, and a history that still works', async () => {
      const { name, path } = await newPolicy(api);
      const [key, gone] = [`sk_${name}_kept`, `sk_${name}_gone`];
      await api.post(`${path}/overrides/import`, `key,capacity\n${key},1\n${gone},1`);
      const { id } = await api.post(`${path}/overrides`, {
        key: `sk_${name}`,
        match: 'prefix',
        capacity: 1,
      });
      await api.delete(`${path}/overrides/${id}`);
      await api.post(`${path}/overrides/import?prune=true`, `key,capacity\n${key},1`);
      const { change } = await api.post(`${path}/overrides?reason=for ${key}`, {
        key,
        capacity: 2,
        note: `${key} asked`,
      });
      await api.post(`${path}/overrides`, { key, capacity: 3, expiresIn: '1h' });
      for (const verb of ['block', 'refill']) await api.post(`${path}/keys/${verb}`, { key });

      const reply = await api.patch(path, { secretKeys: true });
      expect(await tablesHolding(api, `sk_${name}`)).toEqual([]);
      const hash = hashSecretKey(key);
      expect(reply.change.effects).toMatchObject([
        { name: hash, after: reply.change.effects[0].before },
      ]);
      expect(await api.get(`/audit/${change.auditId}`)).toMatchObject({
        key: hash,
        reason: `for ${hash}`,
        after: { key: hash, capacity: 2 },
      });
      await api.post(`/audit/${change.auditId}/rollback`);
      const lookup = await api.post(`${path}/keys/lookup`, { key });
      expect([lookup, ...lookup.beneath].map(({ limit }) => limit.capacity)).toEqual([0, 3, 1, 40]);
    });

    it('lets a pasted secret find the changes that touched it among many', async () => {
      const { name, path } = await newPolicy(api);
      await api.patch(path, { secretKeys: true });
      const set = ['token-1', 'token-2'].map((key) => ({ key, capacity: 3 }));
      await api.post(`${path}/overrides/bulk`, { set });
      const [entry] = await listAll(api, `/audit?policy=${name}&key=token-2`);
      expect(await listAll(api, `/audit/${entry.id}/overrides?key=token-2`)).toMatchObject([
        { after: { key: hashSecretKey('token-2') } },
      ]);
    });

    it('cannot be undone while hashed overrides exist', async () => {
      const { name, path } = await newPolicy(api);
      await api.post(`${path}/overrides`, { key: 'token-1', capacity: 3 });
      const { change } = await api.patch(path, { secretKeys: true });
      expect(await refusal(api, 'PATCH', path, { secretKeys: false })).toEqual([409, 'secretKeys']);
      expect(
        await refusal(api, 'POST', '/config/apply', {
          policies: { [name]: { capacity: 40, refill: 20 } },
        }),
      ).toEqual([409, `policies.${name}.secretKeys`]);
      expect(await refusal(api, 'POST', `/audit/${change.auditId}/rollback?force=true`)).toEqual([
        409,
      ]);
      const [{ id }] = await listAll(api, `${path}/overrides`);
      await api.delete(`${path}/overrides/${id}`);
      expect((await api.patch(path, { secretKeys: false })).secretKeys).toBe(false);
    });

    it('hashes the key that a child names in its parent, also in its history and its file', async () => {
      const { name, path } = await newPolicy(api);
      const [child, key] = [`${name}-child`, `sk_${name}_shared`];
      const file = {
        policies: { [child]: { capacity: 9, refill: 1, parent: { policy: name, key } } },
      };
      const apply = () => api.post(`/config/apply?source=https://git.example/${name}.yaml`, file);
      await apply();
      const { change } = await api.patch(`/policies/${child}`, { capacity: 8 });
      const { version } = (await api.patch(path, { secretKeys: true })).change;
      await api.runJob('parent-keys');
      // As a slow pass does, which began before the child was changed.
      await api.provider(PlainHistoryStore).hashKeys(name, version);
      await api.runJob('secret-keys');
      expect(await tablesHolding(api, key)).toEqual([]);
      expect((await api.get(`/policies/${child}`)).parent.key).toBe(hashSecretKey(key));

      await api.post(`/audit/${change.auditId}/rollback`);
      expect((await api.get(`/config/managed?name=${child}`)).items).toMatchObject([
        { fields: [] },
      ]);
      expect((await apply()).change.changed).toBe(false);
      await api.patch(`/policies/${child}`, { parent: { key: `${key}_next` } });
      expect(await tablesHolding(api, key)).toEqual([]);

      expect(await refusal(api, 'PATCH', path, { secretKeys: false })).toEqual([409, 'secretKeys']);
      await api.post('/config/apply', {
        policies: { ...file.policies, [name]: { capacity: 40, refill: 20 } },
      });
      expect((await api.get(`/policies/${child}`)).parent.key).toBe(key);
    });

    it('asks a feature that fails again, until it has once succeeded', async () => {
      const { name, path } = await newPolicy(api);
      let [isFailing, successes] = [true, 0];
      api.provider(PolicyHooks).onKeysSecret((policy) => {
        if (policy !== name) return;
        if (isFailing) throw new Error('Not now');
        successes++;
      });
      const reply = await api.patch(path, { secretKeys: true });
      isFailing = false;
      expect(warningsOf(reply)).toEqual([expect.stringContaining('not yet hashed')]);
      await api.runJob('secret-keys');
      await api.runJob('secret-keys');
      expect(successes).toBe(1);
    });
  });
}
