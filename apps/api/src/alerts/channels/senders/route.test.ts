import { once } from 'node:events';
import { createServer } from 'node:http';
import { connect, type AddressInfo, type Socket } from 'node:net';
import { afterEach, expect, it, onTestFinished, vi } from 'vitest';
import { startReceiver } from '../../testing/receivers';
import { postJson } from './post-json';

// No name is really looked up, and the proxy below connects to nothing but loopback.
vi.mock('node:dns', () => ({
  lookup(name: string, _: object, done: (error: Error | null, found?: object[]) => void) {
    const known = {
      'hooks.test': '127.0.0.1',
      '127.0.0.1': '127.0.0.1',
      'refused.test': 'fe80::1',
    };
    const address = known[name as keyof typeof known];
    if (address) done(null, [{ address, family: address.includes(':') ? 6 : 4 }]);
    else done(new Error(`getaddrinfo ENOTFOUND ${name}`));
  },
}));

afterEach(() => void vi.unstubAllEnvs());

async function startProxy(behaviour: 'tunnel' | 'refuse' | 'hang' = 'tunnel') {
  const asked: { target: string; authorization?: string }[] = [];
  const server = createServer().on('connect', ({ url, headers }, client: Socket) => {
    asked.push({ target: url!, authorization: headers['proxy-authorization'] });
    onTestFinished(() => void client.destroy());
    client.on('error', () => undefined);
    if (behaviour === 'hang') return;
    if (behaviour === 'refuse') return void client.end('HTTP/1.1 403 Forbidden\r\n\r\n');
    const upstream = connect(Number(url!.split(':').at(-1)), '127.0.0.1');
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    client.pipe(upstream.on('error', () => undefined)).pipe(client);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const address = `me:p%40ss@127.0.0.1:${(server.address() as AddressInfo).port}`;
  for (const name of ['http_proxy', 'https_proxy']) vi.stubEnv(name, address);
  for (const name of ['no_proxy', 'NO_PROXY']) vi.stubEnv(name, '');
  return asked;
}

const post = (url: string, timeoutMs = 30_000) =>
  postJson({ url, body: '{}', signal: AbortSignal.timeout(timeoutMs) });

it('tunnels plain HTTP to the address that was checked, under its own name', async () => {
  const [asked, { url, received }] = [await startProxy(), await startReceiver()];
  const { port } = new URL(url);
  expect((await post(`http://hooks.test:${port}/hook`)).result).toBe('delivered');
  expect(asked).toEqual([
    { target: `127.0.0.1:${port}`, authorization: `Basic ${btoa('me:p@ss')}` },
  ]);
  expect(received).toMatchObject([{ path: '/hook', headers: { host: `hooks.test:${port}` } }]);
  expect(received[0]!.headers).not.toHaveProperty('proxy-authorization');
});

it('leaves an HTTPS name for the proxy to resolve, and says when that refuses', async () => {
  const asked = await startProxy('refuse');
  expect(await post('https://outside.test/hook')).toEqual({
    result: 'retry',
    detail: expect.stringContaining('Proxy response (403)'),
  });
  expect(asked).toMatchObject([{ target: 'outside.test:443' }]);
});

it('goes directly to a host that NO_PROXY lists', async () => {
  const [asked, { url }] = [await startProxy(), await startReceiver()];
  vi.stubEnv('NO_PROXY', 'other.test, 127.0.0.1');
  expect((await post(url)).result).toBe('delivered');
  expect(asked).toEqual([]);
});

it.each([
  ['http://refused.test/', 'failed', /link-local/],
  ['https://refused.test/', 'failed', /link-local/],
  ['http://outside.test/', 'retry', /does not resolve here, so it needs https/],
])('does not ask the proxy for %s', async (url, result, detail) => {
  const asked = await startProxy('refuse');
  expect(await post(url)).toEqual({ result, detail: expect.stringMatching(detail) });
  expect(asked).toEqual([]);
});

it('gives up on a proxy that never answers', async () => {
  await startProxy('hang');
  expect((await post('https://outside.test/', 300)).detail).toBe('No answer in time');
});
