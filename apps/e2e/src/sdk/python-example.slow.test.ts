import { canRun, programPath, run, startServer } from '@spillway/testbed';
import { expect, it, onTestFinished } from 'vitest';
import { codeBlocks } from './testing/code-blocks';

it.runIf(canRun('The Python example', 'python'))(
  'takes two limits and settles one, from Python',
  async () => {
    const server = await startServer();
    onTestFinished(async () => void (await server.kill()));
    const { api } = server;
    await api.put('/policies/requests', { capacity: 1, refill: 1, per: '1h' });
    await api.put('/policies/tokens', { capacity: 5000, refill: 1, per: '1h' });
    const env = { SPILLWAY_URL: server.url, SPILLWAY_TOKEN: await api.createToken('sdk') };
    const { code } = codeBlocks('docs/other-languages.md', 'python')[0]!;
    const python = () => run(programPath('python'), ['-c', code], { env });

    expect(await python()).toBe('Done\n');
    expect(await python()).toMatch(/^Refused by requests: retry in \d+ ms\n$/);
    await expect
      .poll(() => api.get('/policies/tokens/balance?key=acme'), { timeout: 30_000 })
      .toMatchObject({ remaining: 4260 });
  },
);
