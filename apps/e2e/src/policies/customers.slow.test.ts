import { createLimiter } from '@spillway/sdk';
import { startServer, tempFolder, until } from '@spillway/testbed';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';

const SLOW = {
  capacity: 4,
  refill: 1,
  per: '1h',
  plans: { pro: { capacity: 10 }, team: { capacity: 30 } },
};
const logger = { info() {}, warn() {}, error() {} };

it(
  "follows a customer's plan in a service, live and from its snapshot file",
  { timeout: 120_000 },
  async () => {
    const server = await startServer();
    onTestFinished(async () => void (await server.stop()));
    const snapshotFile = join(tempFolder('customers'), 'snapshot.json');
    const options = {
      url: server.url,
      token: await server.api.createToken('sdk'),
      timeout: 30_000,
      snapshotFile,
      logger,
      policies: {
        shared: { ...SLOW, perCustomer: true },
        local: { ...SLOW, perCustomer: true, scope: 'instance' },
        later: { ...SLOW, scope: 'instance' },
      },
    } as const;
    const limiter = createLimiter(options);
    await limiter.ready();
    const admitted = async () => {
      const counts = { shared: 0, local: 0, later: 0 };
      for (const policy of ['shared', 'local', 'later'] as const)
        for (let call = 0; call < 40; call++)
          counts[policy] += Number((await limiter.take(policy, '42')).allowed);
      return counts;
    };
    const save = (path: string, body: object) => server.api.patch(`${path}waitMs=30000`, body);

    expect(await admitted()).toEqual({ shared: 4, local: 4, later: 4 });
    const { change } = await save('/customers/42?create=true&', {
      plan: 'pro',
      name: 'Acme Corp',
      note: 'Anvils',
    });
    expect(change.rollout).toMatchObject({ applied: 1, total: 1 });
    // What was spent stays spent.
    expect(await admitted()).toEqual({ shared: 6, local: 6, later: 0 });
    await save('/policies/later?', { perCustomer: true });
    await save('/customers/42?', { plan: 'team' });
    expect(await admitted()).toEqual({ shared: 20, local: 20, later: 26 });
    expect((await limiter.take('local', '42', { plan: 'pro' })).limit).toBe(30);

    await until('the snapshot to be written', () =>
      readFileSync(snapshotFile, 'utf8').includes('"plan":"team"'),
    );
    await limiter.close();
    expect(readFileSync(snapshotFile, 'utf8')).not.toMatch(/Acme|Anvils/);
    await server.stop();
    const offline = createLimiter({ ...options, timeout: 50 });
    expect((await offline.take('local', '42')).limit).toBe(30);
    await offline.close();
  },
);
