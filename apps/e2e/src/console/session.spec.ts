import { startProxy } from '@spillway/testbed';
import {
  button,
  chooseFromMenu,
  confirm,
  expect,
  expectAccessible,
  field,
  openTab,
  test,
} from './testing/fixtures';

const PASSWORD = 'a password of some length';

test('an invited user sets a password, changes it, and signs in where a link pointed', async ({
  page,
  server,
  allowInConsole,
}) => {
  const email = 'invited@example.com';
  const { link } = await server.api.post('/users', { email, name: 'Invited', role: 'viewer' });
  await page.goto(link.url);
  await expect(page.getByText('with the viewer role')).toBeVisible();
  await field(page, 'Password').fill(PASSWORD);
  await button(page, 'Save and sign in').click();

  await chooseFromMenu(page, /Invited/, 'Change password');
  await field(page, 'Current password').fill(PASSWORD);
  await field(page, 'New password').fill(`${PASSWORD}, changed`);
  await confirm(page, 'Change password');
  await chooseFromMenu(page, /Invited/, 'Sign out');
  await expect(page.getByRole('heading', { name: 'Sign in' })).toBeVisible();

  allowInConsole(/status of (401|410)/);
  await page.goto(link.url);
  await expect(page.getByRole('heading', { name: 'This link cannot be used' })).toBeVisible();

  await page.goto('/policies/?search=nothing-like-this');
  await field(page, 'E-mail').fill(email);
  await field(page, 'Password').fill(PASSWORD);
  await button(page, 'Sign in').click();
  await expect(page.locator('form').getByRole('alert')).toBeVisible();
  await expectAccessible(page);
  await field(page, 'Password').fill(`${PASSWORD}, changed`);
  await button(page, 'Sign in').click();
  await expect(page.getByText('No policy matches')).toBeVisible();
});

test('neither an ended session nor a lost server loses what was typed', async ({
  page,
  server,
  allowInConsole,
}) => {
  await server.api.put('/policies/resilient', { capacity: 5, refill: 1 });
  const { link } = await server.api.post('/users', {
    email: 'resilient@example.com',
    role: 'operator',
  });
  const proxy = await startProxy(server.port);
  await page.goto(proxy.reroute(link.url));
  await field(page, 'Password').fill(PASSWORD);
  await button(page, 'Save and sign in').click();
  await expect(page.getByRole('heading', { name: 'Overview' })).toBeVisible();

  await page.goto(`${proxy.url}/policy/?name=resilient&tab=overrides`);
  await button(page, 'Add override').click();
  await field(page, 'Key').fill('patient');
  await field(page, 'Capacity').fill('77');
  await expect(page.getByRole('group', { name: 'Limits in force' })).toContainText('77');
  await expect(button(page, 'Save limit')).toBeEnabled();

  allowInConsole(/net::ERR_|status of 401/);
  proxy.refuse();
  await expect(page.getByText('Lost the server')).toBeVisible();
  await button(page, 'Save limit').click();
  await expect(page.getByRole('dialog')).toContainText('The server cannot be reached');
  proxy.heal();
  await expect(page.getByText('Lost the server')).toBeHidden();

  const signOut = await page.request.delete('/api/v1/session', { headers: { origin: server.url } });
  expect(signOut.ok()).toBe(true);
  const again = page.getByRole('dialog', { name: 'Sign in again' });
  await field(again, 'Password').fill(PASSWORD);
  await button(again, 'Sign in').click();
  await expect(again).toBeHidden();

  await confirm(page, 'Save limit');
  expect((await server.api.get('/policies/resilient/overrides')).items).toMatchObject([
    { key: 'patient', capacity: 77 },
  ]);
  await page.goto('about:blank');
  await proxy.stop();
});

test('a sign-in link signs a viewer in, who is offered no way to change anything', async ({
  page,
  server,
}) => {
  await server.api.put('/policies/read-only', { capacity: 5, refill: 1 });
  await server.api.post('/policies/read-only/overrides', { key: 'acme', capacity: 9 });
  const { url } = await server.api.post('/sign-in-links', {
    email: 'link@example.com',
    role: 'viewer',
  });
  await page.goto(url);
  await expect(page.getByRole('heading', { name: 'Overview' })).toBeVisible();
  expect(page.url()).not.toContain('token');
  await expect(page.getByRole('link', { name: 'Users and tokens' })).toBeHidden();

  const controls = page.getByRole('button', {
    name: /^(Add o|Import|Edit|Remove|Raise|Change|More|Roll|Review|Delete)/,
    disabled: false,
  });
  await page.goto('/policy/?name=read-only');
  await openTab(page, 'Settings');
  await expect(field(page, 'Capacity')).toBeDisabled();
  await expect(controls).toHaveCount(0);
  await openTab(page, 'Overrides');
  await expect(page.getByRole('link', { name: 'acme' })).toBeVisible();
  await expect(controls).toHaveCount(0);
  await page.getByRole('link', { name: 'acme' }).click();
  await page.getByRole('button', { name: /added an override/ }).click();
  await expect(page.getByRole('table', { name: 'Changes' })).toBeVisible();
  await expect(controls).toHaveCount(0);
});
