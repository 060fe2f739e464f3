import { ApiClient } from '@spillway/testbed';
import {
  button,
  chooseFromMenu,
  confirm,
  expect,
  expectAccessible,
  field,
  panel,
  test,
} from './testing/fixtures';

test('a viewer sees an instance fall behind and get lost, and is offered no controls', async ({
  page,
  server,
  signIn,
  startService,
}) => {
  const service = await startService({ watched: { capacity: 4, refill: 1 } }, 'ledgerd');
  await signIn('viewer');
  await page.goto('/instances/?policy=watched');
  const row = page.getByRole('row', { name: /ledgerd/ });
  await expect(row).toContainText('In sync');

  service.child.freeze();
  await server.api.patch('/policies/watched', { capacity: 5 });
  await expect(row).toContainText('behind');
  await expect(row).toContainText('Code differs');
  await expectAccessible(page);
  await service.child.kill();
  await expect(row).toContainText('Lost');
  await row.getByRole('button').click();
  await page.getByRole('dialog').getByRole('link', { name: 'watched' }).click();
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('watched');
  await expect(page.getByRole('dialog')).toBeHidden();

  await page.goto('/alerts/?tab=rules');
  await expect(panel(page, 'Rules')).toContainText('Key frequently exhausted');
  await expect(panel(page, 'Rules').getByRole('button', { name: /New rule|Actions/ })).toHaveCount(
    0,
  );
  await page.goto('/access/');
  await expect(page.getByText('This page is for admins')).toBeVisible();
});

test('an admin invites, promotes and removes a user, and makes and revokes a token', async ({
  page,
  server,
  signIn,
}) => {
  const shown = (label: string) =>
    page.getByRole('group', { name: label, exact: true }).locator('code').innerText();
  const inspect = async (link: string) => {
    const body = { token: new URLSearchParams(new URL(link).hash.slice(1)).get('token') };
    return (await server.api.request('POST', '/links/inspect', { body })).status;
  };
  await signIn('admin');
  await page.goto('/access/');

  await button(page, 'Invite a user').click();
  await field(page, 'E-mail').fill('A.Newcomer@example.com');
  await button(page, 'Create invitation').click();
  const first = await shown('Link');
  await confirm(page, 'Done');
  const user = page.getByRole('row', { name: /a\.newcomer/ });
  await expect(user).toContainText('Invited');

  await chooseFromMenu(page, /Actions for a\.newcomer/, 'Make a new invitation');
  await button(page.getByRole('dialog'), 'Make a new invitation').click();
  const second = await shown('Link');
  await confirm(page, 'Done');
  expect([await inspect(first), await inspect(second)]).toEqual([410, 200]);

  await chooseFromMenu(page, /Actions for a\.newcomer/, 'Make a sign-in link');
  await button(page, 'Make the link').click();
  expect(await shown('Link')).toContain('/sign-in/#token=');
  await confirm(page, 'Done');

  await chooseFromMenu(page, /Actions for a\.newcomer/, 'Edit');
  await field(page, 'Role').selectOption('Operator');
  await confirm(page, 'Save user');
  await expect(user).toContainText('Operator');
  await chooseFromMenu(page, /Actions for a\.newcomer/, 'Withdraw invitation');
  await confirm(page, 'Withdraw invitation');
  await expect(user).toBeHidden();

  await button(page, 'New token').click();
  await field(page, 'Name').fill('dashboard');
  await field(page, 'Role').selectOption('Viewer');
  await field(page, 'Expires').selectOption('In 30 days');
  await field(page, 'Only for some policies').check();
  await field(page, 'Policies').fill('reports, exports');
  await button(page, 'Create token').click();
  const client = new ApiClient(server.url, await shown('Token'));
  await confirm(page, 'Done');
  await expect(page.getByRole('row', { name: /dashboard/ })).toContainText(
    /Viewer.*reports, exports.*in 30 d/,
  );
  await expectAccessible(page);
  expect((await client.request('GET', '/policies')).status).toBe(200);

  await button(page, 'Revoke dashboard').click();
  await confirm(page, 'Revoke token');
  expect((await client.request('GET', '/policies')).status).toBe(401);
});
