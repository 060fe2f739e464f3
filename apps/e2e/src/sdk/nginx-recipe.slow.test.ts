import * as testbed from '@spillway/testbed';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { codeBlocks } from './testing/code-blocks';

const recipe = codeBlocks('docs/other-languages.md', 'nginx')[0]!.code;

describe.runIf(testbed.canRun('The nginx recipe', 'nginx'))('the nginx recipe', () => {
  let spillway: testbed.RunningServer;
  let token: string;
  const application = createServer(async (request, response) => {
    response.statusCode = request.url === '/private' ? 403 : 200;
    response.end(`${request.method} ${await text(request)}`);
  });

  beforeAll(async () => {
    await once(application.listen(0, '127.0.0.1'), 'listening');
    spillway = await testbed.startServer();
    await spillway.api.put('/policies/api', { capacity: 2, refill: 1, per: '1h' });
    token = await spillway.api.createToken('sdk');
  });
  afterAll(async () => {
    application.close();
    await spillway.kill();
  });

  async function startNginx({
    sdkToken = token,
    spillwayPort = spillway.port,
    edit = (text: string) => text,
  } = {}) {
    const owner = testbed.unprivilegedFolder('nginx');
    const port = await testbed.freePort();
    const site = edit(recipe)
      .replace(':4700;', `:${spillwayPort};`)
      .replace(':3000;', `:${(application.address() as AddressInfo).port};`)
      .replace('listen 8080;', `listen 127.0.0.1:${port};`)
      .replace('SDK_TOKEN', sdkToken)
      // A loaded test machine must not look like an outage.
      .replaceAll(/_timeout \w+;/g, '_timeout 30s;');
    const folders = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi']
      .map((name) => `${name}_temp_path ${name};`)
      .join('');
    writeFileSync(
      join(owner.cwd, 'nginx.conf'),
      `daemon off; pid pid; events {} http { access_log off; types { text/html html; } ${folders} ${site} }`,
    );
    const args = ['-p', owner.cwd, '-c', 'nginx.conf', '-e', 'stderr'];
    const nginx = new testbed.Child(testbed.programPath('nginx'), args, owner);
    onTestFinished(async () => void (await nginx.stop()));
    await nginx.until('nginx to listen', () => testbed.isListening(port));
    return (customer: string, path = '/', init: RequestInit = {}) =>
      fetch(`http://127.0.0.1:${port}${path}`, {
        ...init,
        headers: { 'x-customer': customer, ...init.headers },
      });
  }

  it('admits, passes the body on, and then answers 429', async () => {
    const request = await startNginx();
    const admitted = await request('acme', '/', { method: 'POST', body: 'an order' });
    expect([admitted.status, await admitted.text()]).toEqual([200, 'POST an order']);
    expect(admitted.headers.get('ratelimit')).toMatch(/^"api";r=1;t=\d+$/);
    expect(admitted.headers.get('ratelimit-policy')).toBe('"api";q=2;w=7200');
    await request('acme');

    const rejected = await request('acme', '/page.html', { method: 'POST', body: 'another' });
    expect([rejected.status, await rejected.json()]).toMatchObject([429, { reason: 'exhausted' }]);
    expect(rejected.headers.get('content-type')).toBe('application/problem+json');
    expect(rejected.headers.get('ratelimit')).toMatch(/^"api";r=0;t=\d+$/);
    expect(Number(rejected.headers.get('retry-after'))).toBeGreaterThan(3000);

    const totals = await testbed.until('the calls to be reported', async () => {
      const { totals } = await spillway.api.get('/policies/api/usage?window=15m&key=acme');
      return totals.rejected > 0 && totals;
    });
    expect(totals).toMatchObject({ admitted: 2, rejected: 1 });
  });

  it('charges the bucket that the documented curl command does', async () => {
    const request = await startNginx();
    const command = codeBlocks('docs/other-languages.md', 'sh')[0]!.code;
    const body = JSON.parse(/-d '(.*)'/.exec(command)![1]!);
    await request('shared');
    const decision = await spillway.api.post('/check', { ...body, key: 'shared' });
    expect(decision).toMatchObject({ allowed: true, remaining: 0 });
  });

  it('lets the client choose nothing but its key', async () => {
    const request = await startNginx();
    const init = { headers: { 'spillway-cost': '0', 'spillway-key': 'other' } };
    const statuses = [];
    for (let call = 0; call < 3; call++) {
      statuses.push((await request('a&cost=0', '/?cost=0', init)).status);
    }
    expect(statuses).toEqual([200, 200, 429]);
    expect((await request('')).status).toBe(400);
  });

  const upload = { method: 'POST', body: 'x'.repeat(2_000_000) };
  const allowUploadsOnTheRoute = (text: string) =>
    text
      .replace('client_max_body_size 20m;', '')
      .replace('location / {', '$& client_max_body_size 3m;');

  it.each([
    ['as it stands', undefined],
    ['with the size set on the route alone', allowUploadsOnTheRoute],
  ])('passes a 2 MB upload, and limits it, %s', async (customer, edit) => {
    const request = await startNginx({ edit });
    const whole = await request(customer, '/', upload);
    const chunks = { ...upload, body: new Blob([upload.body]).stream(), duplex: 'half' as const };
    const chunked = await request(customer, '/', chunks);
    for (const response of [whole, chunked]) {
      expect([response.status, (await response.text()).length]).toEqual([200, 2_000_005]);
    }
    expect((await request(customer, '/', upload)).status).toBe(429);
  });

  it('reads a key in UTF-8 as the key that JSON names', async () => {
    await spillway.api.post('/check', { policy: 'api', key: 'müller', cost: 2 });
    const request = await startNginx();
    expect((await request(Buffer.from('müller').toString('latin1'))).status).toBe(429);
  });

  it("leaves the application's own 403 alone", async () => {
    expect((await (await startNginx())('visitor', '/private')).status).toBe(403);
  });

  it('answers 500, not 401 or 429, when its own token is refused', async () => {
    const body = { name: 'elsewhere', role: 'sdk', policies: ['other'] };
    for (const sdkToken of ['wrong', (await spillway.api.post('/tokens', body)).token]) {
      expect((await (await startNginx({ sdkToken }))('visitor')).status).toBe(500);
    }
  });

  it('admits while Spillway is out of reach', async () => {
    const link = await testbed.startProxy(spillway.port);
    onTestFinished(() => link.stop());
    link.refuse();
    const request = await startNginx({ spillwayPort: link.port, edit: allowUploadsOnTheRoute });
    expect((await request('acme', '/', upload)).status).toBe(200);
    const response = await request('acme');
    expect([response.status, await response.text()]).toEqual([200, 'GET ']);
  });
});
