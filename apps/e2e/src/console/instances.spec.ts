import { SOCKET_PATH } from '@spillway/contracts';
import { once } from 'node:events';
import { WebSocket } from 'ws';
import { expect, test } from './testing/fixtures';

test('an instance of an older protocol shows what to do, and no counts that it never sent', async ({
  page,
  server,
  signIn,
}) => {
  const socket = new WebSocket(server.replicas[0]!.url + SOCKET_PATH, {
    headers: { authorization: `Bearer ${server.adminToken}` },
  });
  await once(socket, 'open');
  const process = { service: 'legacy', host: 'web-1', pid: 7, sdkVersion: '0.1.0' };
  const hello = { type: 'hello', protocol: 1, instanceId: crypto.randomUUID(), policies: [] };
  socket.send(JSON.stringify({ ...hello, ...process }));
  await once(socket, 'close');

  await signIn('viewer');
  await page.goto('/instances/');
  await expect(page.getByRole('row', { name: /legacy/ })).toContainText(
    /Upgrade @spillway\/sdk.*Refused.*–––All0\.1\.0/,
  );
});
