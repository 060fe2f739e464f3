import { createLimiter } from '@spillway/sdk';
import { REPOSITORY_ROOT, startNode, startServer, until } from '@spillway/testbed';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';

const CUSTOMERS = 40_000;

it(
  'bills 40,000 customers exactly, from the SDK and /check to the CLI',
  { timeout: 240_000 },
  async () => {
    const server = await startServer();
    onTestFinished(async () => void (await server.stop()));
    const { api, url, adminToken } = server;
    await api.put('/customers/c-39999', { name: 'Quiet Ltd' });
    const policies = {
      api: { capacity: 5, refill: 1, per: '1h', scope: 'instance', perCustomer: true },
      llm: { capacity: 1000, refill: 1, per: '1h', perCustomer: true },
    } as const;
    const limiter = createLimiter({ url, token: adminToken, policies, timeout: 20_000 });
    await limiter.ready();

    // Far more keys in one second than an instance names of an ordinary policy.
    for (let n = 0; n < CUSTOMERS; n++) await limiter.take('api', `c-${n}`);
    for (let call = 0; call < 9; call++) await limiter.take('api', 'c-0');
    (await limiter.take('llm', 'c-0', { cost: 100 })).settle(640);
    for (const cost of [300, 300]) await api.post('/check', { policy: 'llm', key: 'c-1', cost });
    await limiter.close();

    const since = new Date(Date.now() - 86_400_000).toISOString().slice(0, 10);
    const { items, complete } = await until(
      'every call to be stated',
      async () => {
        const statement = await api.get(`/statements?from=${since}`);
        return (
          statement.items.length === CUSTOMERS + 2 &&
          statement.items.at(-1).admitted === 2 &&
          statement
        );
      },
      { timeoutMs: 60_000, intervalMs: 1000 },
    );
    expect(complete).toBe(true);
    expect(items.filter((item: any) => item.admittedTokens !== 1)).toMatchObject([
      { policy: 'api', key: 'c-0', admitted: 5, rejected: 5 },
      { policy: 'llm', key: 'c-0', admitted: 1, admittedTokens: 640 },
      { policy: 'llm', key: 'c-1', admitted: 2, admittedTokens: 600 },
    ]);
    for (const key of ['c-39999', 'c-31234'])
      expect(await api.get(`/policies/api/usage?key=${key}`)).toMatchObject({
        totals: { admitted: 1 },
        folded: null,
      });

    const cli = startNode(
      join(REPOSITORY_ROOT, 'dist/cli/main.js'),
      ['statement', '--from', since, '--customer', 'c-39999'],
      {
        env: { SPILLWAY_URL: url, SPILLWAY_TOKEN: adminToken },
      },
    );
    expect(await cli.exited).toMatchObject({ code: 0 });
    expect(cli.output).toContain('admittedTokens,rejected\r\napi,c-39999,Quiet Ltd,1,1,0\r\n');
  },
);
