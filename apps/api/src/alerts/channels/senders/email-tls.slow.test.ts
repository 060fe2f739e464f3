import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { canRun, run, startServer, tempFolder, type RunningServer } from '@spillway/testbed';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { startMailServer } from '../../testing/receivers';

// A server of its own, since Node reads NODE_EXTRA_CA_CERTS only as it starts.
describe.runIf(canRun('E-mail over TLS', 'openssl'))('e-mail to a private authority', () => {
  let server: RunningServer;
  let identity: { key: Buffer; cert: Buffer };

  beforeAll(async () => {
    const cwd = tempFolder('mail');
    const request = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key.pem
      -out cert.pem -subj /CN=mail -addext subjectAltName=DNS:localhost`;
    await run('openssl', request.split(/\s+/), { cwd });
    const [key, cert] = [join(cwd, 'key.pem'), join(cwd, 'cert.pem')];
    identity = { key: readFileSync(key), cert: readFileSync(cert) };
    server = await startServer({ env: { NODE_EXTRA_CA_CERTS: cert } });
  });
  afterAll(async () => void (await server?.stop()));

  async function sendTest(security: string, host: string) {
    const { port, received } = await startMailServer({
      ...identity,
      secure: security === 'tls',
      authOptional: false,
      allowInsecureAuth: false,
      onAuth: ({ username, password }, _, done) => done(null, { user: `${username}:${password}` }),
    });
    const { id } = await server.api.post('/channels', {
      ...{ name: `${security} ${host}`, type: 'email', host, port, security },
      ...{
        username: 'me',
        password: 'hunter2',
        from: 'limits@example.com',
        to: ['ops@example.com'],
      },
    });
    return { test: await server.api.post(`/channels/${id}/test`), received };
  }

  it.each(['tls', 'starttls'])('signs in and sends with %s', async (security) => {
    const { test, received } = await sendTest(security, 'localhost');
    expect(test.attempts).toMatchObject([{ ok: true, detail: 'Accepted for 1 of 1 recipient' }]);
    expect(received).toMatchObject([{ secure: true, user: 'me:hunter2', to: ['ops@example.com'] }]);
  });

  it.each(['tls', 'starttls'])('sends nothing with %s under another name', async (security) => {
    const { test, received } = await sendTest(security, '127.0.0.1');
    expect(test.attempts).toMatchObject([{ ok: false, detail: expect.stringMatching(/altnames/) }]);
    expect(received).toEqual([]);
  });
});
