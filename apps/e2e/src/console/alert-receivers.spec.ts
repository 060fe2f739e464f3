import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import {
  button,
  confirm,
  expect,
  expectAccessible,
  field,
  openTab,
  panel,
  SLOW,
  test,
} from './testing/fixtures';

test('every channel in trouble is named, and Retry lifts a pause', async ({
  page,
  server: { api },
  signIn,
  startService,
}) => {
  const statuses: Record<string, number> = { Throttled: 429, Crashing: 500, Revoked: 404 };
  await using receiver = createServer((request, response) => {
    const status = statuses[request.url!.slice(1)]!;
    response.writeHead(status, status === 429 ? { 'retry-after': '1800' } : {}).end();
  });
  await once(receiver.listen(0, '127.0.0.1'), 'listening');
  const channelIds: string[] = [];
  for (const name of Object.keys(statuses)) {
    const url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}/${name}`;
    channelIds.push((await api.post('/channels', { name, type: 'slack', url })).id);
  }
  const service = await startService({ troubled: SLOW });
  await service.take('troubled', 'acme', 10);
  const fields = { name: 'Troubled', policy: 'troubled', kind: 'rejections', threshold: 1 };
  const rule = await api.post('/alert-rules', { ...fields, channelIds });
  await signIn('admin');

  const troubles = page.getByRole('list', { name: 'Channels in trouble' });
  for (const path of ['/', '/alerts/?tab=channels']) {
    await page.goto(path);
    await expect(troubles).toContainText('Crashing has 1 message to retry (HTTP 500');
    await expect(troubles).toContainText('Revoked did not get its last message (HTTP 404');
    await expect(troubles).toContainText('Throttled asked for a pause until');
  }
  await expect(page.getByRole('row', { name: /Throttled/ })).toContainText('Paused');
  await expectAccessible(page);

  await openTab(page, 'Deliveries');
  await field(page, 'State').selectOption('Failed or retrying');
  const messages = page.getByRole('row', { name: /\[Firing\] Troubled/ });
  await expect(messages).toHaveCount(3);
  statuses.Throttled = 200;
  await button(messages.filter({ hasText: 'Throttled' }), 'Retry').click();
  await expect(messages).toHaveCount(2);
  await expect(troubles).not.toContainText('Throttled');

  Object.assign(statuses, { Crashing: 200, Revoked: 200 });
  await api.delete(`/alert-rules/${rule.id}`);
  for (const id of channelIds) await api.delete(`/channels/${id}`);
  await expect(troubles).toBeHidden();
  receiver.closeAllConnections();
});

test('the bell silences a key under every rule, and a start needs its time', async ({
  page,
  server: { api },
  signIn,
  startService,
}) => {
  const service = await startService({ belled: SLOW });
  await service.take('belled', 'noisy', 10);
  const rules = [];
  for (const name of ['First bell', 'Second bell']) {
    const fields = { name, policy: 'belled', kind: 'rejections', threshold: 1 };
    rules.push(await api.post('/alert-rules', fields));
  }
  await signIn();
  await page.goto('/alerts/?policy=belled');
  await button(panel(page, 'First bell'), 'Silence noisy').click();

  await field(page, 'Start').pressSequentially('01022099');
  await button(page.getByRole('dialog'), 'Silence').click();
  await expect(page.getByText('Start needs both a date and a time')).toBeVisible();
  await expect(field(page, 'Start')).toHaveAttribute('aria-invalid', 'true');
  const { items } = await api.get('/silences');
  expect(items.filter(({ policy }: any) => policy === 'belled')).toEqual([]);
  await page.keyboard.press('Escape');

  await button(panel(page, 'First bell'), 'Silence noisy').click();
  await confirm(page, 'Silence');
  await expect(panel(page, 'Second bell')).toContainText('Silenced');
  for (const { id } of rules) await api.delete(`/alert-rules/${id}`);
});

test('a channel form names its fields as the screen does', async ({ page, signIn }) => {
  await signIn('admin');
  await page.goto('/alerts/?tab=channels');
  await button(page, 'New channel').click();
  await field(page, 'Type').selectOption('E-mail');
  await field(page, 'To').fill('ops@example.com, nobody');
  await button(page, 'Save channel').click();
  await expect(page.getByText('To must be an e-mail address')).toBeVisible();
  await expect(page.getByRole('dialog')).not.toContainText('to.1');
});
