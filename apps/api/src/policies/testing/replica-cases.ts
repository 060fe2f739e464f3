import { until } from '@spillway/testbed';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import type { TestApi } from '../../testing';
import { Lifecycle } from '../../platform';
import { PolicyCatalog } from '..';
import { contentsOf, csvOfCustomers, newPolicy } from './calls';

/** There is no Redis here, so every notification between the two servers is lost. */
export function replicaCases(api: TestApi) {
  describe('a second replica', () => {
    let replica: TestApi;
    beforeAll(async () => void (replica = await api.startReplica()));
    afterAll(() => replica.stop());

    const versionOf = (server: TestApi) => server.provider(PolicyCatalog).state.version;
    const converge = async () => {
      await until('both have one version', () => versionOf(api) === versionOf(replica));
      expect(contentsOf(replica)).toEqual(contentsOf(api));
    };

    it('catches up by itself, and announces each version once and in order', async () => {
      await converge();
      const first = versionOf(replica) + 1;
      const seen: number[] = [];
      const stop = replica.provider(PolicyCatalog).subscribe(({ version }) => seen.push(version));
      const { path } = await newPolicy(api);
      await api.post(`${path}/overrides/import`, csvOfCustomers(4500, 1));
      await api.post(`${path}/keys/refill`, { key: 'c1' });
      await converge();
      stop();
      expect(seen).toEqual([first, first + 1, first + 2]);
    });

    it('saves what the other has previewed, however each came to know the policy', async () => {
      const { path } = await newPolicy(api, { plans: { pro: { capacity: 9 }, a: { refill: 2 } } });
      await api.post(`${path}/overrides`, { key: 'acme', capacity: 7, expiresIn: '7d' });
      await api.post(`${path}/overrides`, { key: 'acme', capacity: 8, expiresIn: '1h' });
      await api.put('/customers/previewed', { name: 'Acme', note: 'A note' });
      const started = await api.startReplica();
      onTestFinished(() => started.stop());
      const previewsOn = async (server: TestApi) => [
        (
          await server.post(`${path}/overrides/bulk?dryRun=true`, {
            edit: [{ key: 'acme', capacity: 3 }],
          })
        ).fingerprint,
        (
          await server.post('/customers/import?dryRun=true', 'id,name\npreviewed,Acme Corp', {
            'content-type': 'text/csv',
          })
        ).fingerprint,
      ];
      const fingerprints = await previewsOn(api);
      expect(fingerprints).toEqual([expect.any(String), expect.any(String)]);
      expect(await previewsOn(replica)).toEqual(fingerprints);
      expect(await previewsOn(started)).toEqual(fingerprints);
    });

    it('reads at once what the other has acknowledged, and never loses a race in silence', async () => {
      const { path, saved } = await newPolicy(api);
      expect((await replica.get(path)).version).toBe(saved.version);
      const servers = [api, replica, api, replica, api, replica];
      const headers = { 'if-match': `"${saved.version}"` };
      const replies = await Promise.all(
        servers.map((server, capacity) =>
          server.request('PATCH', path, { body: { capacity: capacity + 1 }, headers }),
        ),
      );
      expect(replies.map(({ status }) => status).sort()).toEqual([200, 412, 412, 412, 412, 412]);

      await Promise.all(
        servers.map((server, index) => server.patch(path, { costs: { [`c${index}`]: 1 } })),
      );
      expect(Object.keys((await replica.get(path)).costs)).toHaveLength(servers.length);
      await converge();
    });

    it('forgets a key that was erased from the log before it could read the deletion', async () => {
      const { path } = await newPolicy(api);
      await api.post(`${path}/overrides/import`, csvOfCustomers(4, 1));
      await converge();
      const lagging = vi.spyOn(replica.provider(PolicyCatalog), 'catchUp').mockResolvedValue();
      await api.post(`${path}/overrides/import?prune=true`, csvOfCustomers(3, 2, 1));
      for (const key of ['c0', 'c1']) await api.post(`${path}/keys/erase`, { key });
      lagging.mockRestore();
      await converge();
    });

    it('stops when the database has lost a change that it holds, though another has its version', async () => {
      const { path, saved } = await newPolicy(api);
      await converge();
      const quiet = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
      onTestFinished(() => quiet.mockRestore());
      await api.stop();
      await replica.database.query('UPDATE changes SET id = gen_random_uuid() WHERE version = $1', [
        saved.version,
      ]);
      expect(await replica.provider(Lifecycle).failure).toContain(`version ${saved.version}`);
      expect((await replica.request('PATCH', path, { body: { capacity: 1 } })).status).toBe(503);
      await api.restart();
    });
  });
}
