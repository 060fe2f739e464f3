import * as testbed from '@spillway/testbed';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, type Server } from 'node:http';
import { connect, type AddressInfo, type Socket } from 'node:net';
import { join } from 'node:path';
import { createServer as createTlsServer } from 'node:tls';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';

const SERVICE = `
const limiter = require('@spillway/sdk').createLimiter({
  readyTimeout: process.env.PATIENCE ?? '30s',
  policies: { api: { capacity: 1, refill: 1 } },
});
limiter.ready().then(() => console.log('status:', limiter.status));`;

const portOf = (server: Pick<Server, 'address'>) => (server.address() as AddressInfo).port;
const splice = (a: Socket, b: Socket) => {
  for (const socket of [a, b]) socket.on('error', () => (a.destroy(), b.destroy()));
  a.pipe(b).pipe(a);
};

describe.runIf(testbed.canRun('Outbound proxies', 'openssl'))('the SDK behind a proxy', () => {
  const cwd = testbed.tempFolder('proxy');
  let server: testbed.RunningServer;
  let token: string;
  let tlsFront: ReturnType<typeof createTlsServer>;
  const tunnels: string[] = [];

  /** Only this proxy knows the name spillway.test. */
  const proxy = createServer().on('connect', ({ url, headers }, socket: Socket) => {
    if (headers['proxy-authorization'] !== `Basic ${btoa('ada:p@ss')}`) {
      return void socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
    }
    tunnels.push(url!);
    socket.write('HTTP/1.1 200 OK\r\n\r\n');
    splice(socket, connect(url!.endsWith(':443') ? portOf(tlsFront) : server.port, '127.0.0.1'));
  });

  beforeAll(async () => {
    const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key
      -out cert -subj /CN=spillway -addext subjectAltName=DNS:spillway.test`;
    await testbed.run('openssl', request.split(/\s+/), { cwd });
    const [key, cert] = ['key', 'cert'].map((file) => readFileSync(join(cwd, file)));
    server = await testbed.startServer();
    token = await server.api.createToken('sdk');
    tlsFront = createTlsServer({ key, cert }, (socket) =>
      splice(socket, connect(server.port, '127.0.0.1')),
    );
    await Promise.all(
      [proxy, tlsFront].map((each) => once(each.listen(0, '127.0.0.1'), 'listening')),
    );
  });
  afterAll(async () => {
    await server.kill();
    for (const each of [proxy, tlsFront]) each.close();
  });

  /** The service never closes its limiter, so it ends only if the tunnel does not hold it. */
  async function outputOf(url: string, variables: Record<string, string>) {
    tunnels.length = 0;
    const env = Object.fromEntries(
      Object.entries(variables).map(([name, value]) => [
        name,
        value.replace('PROXY', `127.0.0.1:${portOf(proxy)}`),
      ]),
    );
    const service = new testbed.Child(process.execPath, ['--eval', SERVICE], {
      env: {
        SPILLWAY_URL: url,
        SPILLWAY_TOKEN: token,
        NODE_EXTRA_CA_CERTS: join(cwd, 'cert'),
        ...env,
      },
    });
    onTestFinished(async () => void (await service.kill()));
    expect((await service.exited).code, service.output).toBe(0);
    return service.output;
  }

  it.each([
    ['http://spillway.test', { HTTP_PROXY: 'http://ada:p%40ss@PROXY' }, 80],
    ['https://spillway.test', { https_proxy: 'http://ada:p%40ss@PROXY' }, 443],
    ['https://spillway.test', { HTTPS_PROXY: 'ada:p%40ss@PROXY', NO_PROXY: '.other.test' }, 443],
    ['https://spillway.test', { ALL_PROXY: 'http://ada:p%40ss@PROXY' }, 443],
  ])('reaches %s with %j', async (url, variables, port) => {
    expect(await outputOf(url, variables)).toBe('status: connected\n');
    expect(tunnels).toEqual([`spillway.test:${port}`]);
  });

  it.each([
    { HTTP_PROXY: 'http://PROXY', NO_PROXY: 'localhost, 127.0.0.1' },
    { HTTPS_PROXY: 'http://PROXY' },
    { ALL_PROXY: 'socks5://PROXY' },
  ])('goes straight to an http server with %j', async (variables) => {
    expect(await outputOf(server.url, variables as never)).toBe('status: connected\n');
  });

  it("does not take the proxy's refusal for the server's, nor log its password", async () => {
    const variables = { HTTP_PROXY: 'http://ada:wrong@PROXY', PATIENCE: '2s' };
    const output = await outputOf('http://spillway.test', variables);
    expect(output).toMatch(
      /the proxy 127.0.0.1:\d+ answered with HTTP 403[^]*status: disconnected/,
    );
    expect(output).not.toContain('wrong');
  });

  it("still checks the server's certificate", async () => {
    const variables = { HTTPS_PROXY: 'http://ada:p%40ss@PROXY', PATIENCE: '2s' };
    const output = await outputOf('https://other.test', variables);
    expect(output).toMatch(/certificate.*through the proxy[^]*status: disconnected/);
  });
});
