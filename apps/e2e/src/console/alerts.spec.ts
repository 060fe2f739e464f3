import type { Locator } from '@playwright/test';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import {
  button,
  chooseFromMenu,
  confirm,
  expect,
  expectAccessible,
  field,
  openTab,
  panel,
  SLOW,
  test,
  untilCounted,
} from './testing/fixtures';

test('a channel and a rule are set up, and an alert leads to its fix', async ({
  page,
  server,
  signIn,
  startService,
}) => {
  const received: { body: string; headers: any }[] = [];
  let status = 500;
  await using receiver = createServer(async (request, response) => {
    received.push({ body: await text(request), headers: request.headers });
    response.writeHead(status).end();
  });
  await once(receiver.listen(0, '127.0.0.1'), 'listening');
  const service = await startService({ alerting: SLOW });
  expect(await service.admitted('alerting', '<b>x</b>', 10)).toBe(4);
  await signIn('admin');

  await page.goto('/alerts/?tab=channels');
  await button(page, 'New channel').click();
  await field(page, 'Type').selectOption('Webhook');
  await field(page, 'Name').fill('On call');
  await field(page, 'URL').fill('example.com');
  await button(page, 'Save channel').click();
  await expect(page.getByText('URL must be an http or https URL')).toBeVisible();
  await field(page, 'URL').fill(
    `http://127.0.0.1:${(receiver.address() as AddressInfo).port}/t0ken`,
  );
  const secret = await field(page, 'Signing secret').inputValue();
  await expectAccessible(page);
  await confirm(page, 'Save channel');
  await expect(panel(page, 'Channels').getByRole('row', { name: /On call/ })).toContainText(
    '1 rule',
  );

  await button(page, 'Send a test').click();
  await expect(page.getByText('The test did not reach On call')).toBeVisible();
  expect(new Webhook(secret).verify(received[0]!.body, received[0]!.headers)).toMatchObject({
    type: 'alert.test',
  });
  await chooseFromMenu(page, 'Actions for On call', 'Edit');
  await expect(field(page, 'URL')).toHaveValue('');
  await field(page, 'Name').fill('Pager');
  await confirm(page, 'Save channel');
  status = 200;

  await openTab(page, 'Rules');
  await button(page, 'New rule').click();
  await field(page, 'Name').fill('Half rejected');
  await field(page, 'Condition').selectOption('A high share rejected');
  await field(page, 'Policy').selectOption('alerting');
  await field(page, 'Share rejected (%)').fill('50.5');
  await field(page, 'Out of at least').fill('5');
  await field(page, 'Pager').check();
  await expect(page.getByRole('dialog')).toContainText(
    'A key of alerting has 50.5% or more of its calls rejected in 5 minutes.',
  );
  await expectAccessible(page);
  await untilCounted(server, 'alerting', 10);
  await confirm(page, 'Save rule');

  await openTab(page, 'Firing');
  const firing = panel(page, 'Half rejected');
  await expect(firing).toContainText('<b>x</b>');
  await expect(firing).toContainText('6 of 10 calls rejected (60%)');
  await expect(firing).toContainText('Burst too small');
  await expectAccessible(page);
  await firing.getByRole('button', { name: /Apply suggestion/ }).click();
  await expect(field(page, 'Capacity')).toHaveValue('10');
  await confirm(page, 'Save limit');
  await expect(firing).toContainText('Limit: 1 request an hour, bursts of up to 10');

  await openTab(page, 'Deliveries');
  const message = page.getByRole('row', { name: /Delivered \[Firing\] Half rejected/ });
  await message.getByRole('button').click();
  await expect(page.getByRole('list', { name: 'Attempts' })).toContainText('HTTP 200 OK');
  await page.keyboard.press('Escape');

  await openTab(page, 'Firing');
  await button(firing, 'Silence <b>x</b>').click();
  await field(page, 'Note').fill('Known flood');
  await confirm(page, 'Silence');
  await expect(firing).toContainText('Silenced');
  await page.goto('/');
  await expect(panel(page, 'Alerts')).toContainText('1 silenced');
  const firingCountOf = async (place: Locator) =>
    /(\d+) firing/.exec((await place.textContent()) ?? '')?.[1];
  await expect(async () =>
    expect(await firingCountOf(panel(page, 'Alerts'))).toBe(
      await firingCountOf(page.getByRole('navigation', { name: 'Main' })),
    ),
  ).toPass();
  await page.goto('/alerts/');
  await openTab(page, 'Silences');
  await button(page.getByRole('row', { name: /Known flood/ }), 'End now').click();
  await confirm(page, 'End silence');

  await openTab(page, 'Rules');
  await chooseFromMenu(page, 'Actions for Half rejected', 'Delete');
  await confirm(page, 'Delete rule');
  await openTab(page, 'History');
  await expect(page.getByRole('row', { name: /Half rejected/ })).toContainText('Rule changed');
  await expectAccessible(page);

  const { data } = JSON.parse(received.find(({ body }) => body.includes('alert.firing'))!.body);
  await page.goto(data.alerts[0].url);
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('<b>x</b>');
  receiver.closeAllConnections();
});

test('a conflict keeps what was typed, and the edit is rolled back from the audit page', async ({
  page,
  server,
  signIn,
  allowInConsole,
}) => {
  allowInConsole(/412/);
  const fields = { name: 'Contested', kind: 'rejections', threshold: 1000 };
  const { id } = await server.api.post('/alert-rules', fields);
  const email = await signIn();
  await page.goto('/alerts/?tab=rules');
  await chooseFromMenu(page, 'Actions for Contested', 'Edit');
  await field(page, 'Calls rejected').fill('3,000');
  await field(page, 'Reason').fill('Too noisy');
  await server.api.put(`/alert-rules/${id}`, { ...fields, threshold: 2000 });
  await button(page, 'Save rule').click();
  await expect(page.getByRole('dialog').getByRole('alert')).toContainText(
    'Somebody else has changed this rule',
  );
  await expect(page.getByRole('row', { name: 'threshold 2,000 3,000' })).toBeVisible();
  await confirm(page, 'Save rule');

  await page.getByRole('link', { name: 'History', exact: true }).click();
  await field(page, 'Kind').selectOption('Alert rules');
  await field(page, 'E-mail or token name').fill(email);
  const entries = panel(page, 'Changes').getByRole('listitem');
  await expect(entries).toHaveCount(1);
  await expect(page).toHaveURL(/kind=alert-rule&actor=/);
  await entries.getByRole('button', { name: /Too noisy/ }).click();
  await expectAccessible(page);
  await button(entries, 'Roll back').click();
  await confirm(page, 'Roll back');
  expect((await server.api.get(`/alert-rules/${id}`)).threshold).toBe(2000);
});
