import type { Page } from '@playwright/test';
import { freePort, startOidcProvider, type OidcProvider } from '@spillway/testbed';
import {
  test as base,
  button,
  chooseFromMenu,
  confirm,
  expect,
  expectAccessible,
  field,
  SLOW,
} from './testing/fixtures';
import { startInstallation } from './testing/installation';

const test = base.extend<object, { port: number; provider: OidcProvider }>({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads dependencies from the pattern
  port: [async ({}, use) => use(await freePort()), { scope: 'worker' }],
  provider: [
    async ({ port }, use) => {
      const provider = await startOidcProvider(`http://127.0.0.1:${port}`);
      const person = { email: 'sam@example.com', email_verified: true, name: 'Sam' };
      provider.people.set('sam', { ...person, groups: ['help'] });
      provider.people.set('guest', { email: 'guest@example.com', groups: ['visitors'] });
      await use(provider);
      await provider.stop();
    },
    { scope: 'worker' },
  ],
  // On replicas, so that one of them starts a sign-in and either may finish it.
  server: [
    async ({ port, provider }, use) => {
      const env = {
        ...provider.env,
        SPILLWAY_OIDC_ROLES: 'sre=admin,help=support',
        SPILLWAY_PASSWORDS: 'off',
        SPILLWAY_ENVIRONMENT: 'production',
      };
      const server = await startInstallation('two replicas', { port, env });
      await use(server);
      await server.stop();
    },
    { scope: 'worker', timeout: 180_000 },
  ],
});

async function signInAs(page: Page, subject: string): Promise<void> {
  await page.getByRole('link', { name: 'Use single sign-on' }).click();
  await field(page, 'Who').fill(subject);
  await button(page, 'Continue').click();
}

test('an alert’s link leads through single sign-on to a key, which support raises and blocks', async ({
  page,
  server,
  startService,
  allowInConsole,
}) => {
  const service = await startService({ orders: SLOW });
  expect(await service.admitted('orders', 'acme', 5)).toBe(4);
  const link = `${server.url}/key/?policy=orders&key=acme&window=1h`;
  await page.goto(link);
  await expect(page).toHaveTitle('[production] Sign in · Spillway');
  await expect(field(page, 'Password')).toBeHidden();
  await expectAccessible(page);
  await signInAs(page, 'sam');
  await expect(page).toHaveURL(link);
  await expect(page.getByRole('banner').first()).toContainText('Environment: production');

  await button(page, 'Raise for an hour').click();
  const dialog = page.getByRole('dialog');
  await expect(dialog).toContainText('Environment: production');
  await expect(field(dialog, 'Lasts')).not.toContainText('Until it is changed');
  await field(dialog, 'Reason').fill('Ticket 7');
  await expectAccessible(page);

  // The session ends over the open dialog, and comes back by way of another tab.
  allowInConsole(/status of 401/);
  await page.request.delete('/api/v1/session', { headers: { origin: server.url } });
  const opened = page.context().waitForEvent('page');
  await page.getByRole('link', { name: 'Use single sign-on, in a new tab' }).click();
  const tab = await opened;
  await expect(tab.getByRole('heading', { name: 'acme' })).toBeVisible();
  await tab.close();
  await page.evaluate(() => window.dispatchEvent(new Event('focus')));
  await expect(page.getByRole('dialog', { name: 'Sign in again' })).toBeHidden();
  await expect(field(dialog, 'Reason')).toHaveValue('Ticket 7');
  await confirm(page, 'Save limit');
  expect(await service.admitted('orders', 'acme', 5)).toBe(4);

  await expect(button(page, 'Change limit')).toBeHidden();
  await button(page, 'More actions').click();
  await expect(page.getByRole('menuitem')).toHaveText(['Refill now', 'Block']);
  await page.keyboard.press('Escape');
  await chooseFromMenu(page, 'More actions', 'Block');
  await confirm(page, 'Block');
  await expect(button(page, 'Unblock')).toBeVisible();
  const { items } = await server.api.get('/audit?action=key.block');
  expect(items).toMatchObject([{ actor: { name: 'sam@example.com' } }]);
});

test('each answer that lets nobody in says why, on the page that was asked for', async ({
  page,
  server,
  provider,
}) => {
  const why = page.getByRole('main').getByRole('alert');
  await page.goto('/audit/?kind=policy');
  await page.getByRole('link', { name: 'Use single sign-on' }).click();
  await button(page, 'Cancel').click();
  await expect(why).toContainText('refused (access_denied');

  for (const [subject, forge, words] of [
    ['guest', undefined, 'none of your groups: "visitors"'],
    ['sam', { claims: { exp: 1000 } }, '"exp"'],
    ['sam', { claims: { aud: 'another-client' } }, '"aud"'],
  ] as const) {
    await page.context().clearCookies();
    provider.forge = forge;
    await signInAs(page, subject);
    await expect(why).toContainText(words);
    await expect(page).toHaveURL(`${server.url}/audit/?kind=policy`);
  }

  provider.forge = undefined;
  await page.context().clearCookies();
  const answered = page.waitForRequest(/\/oidc\/callback/);
  await signInAs(page, 'sam');
  await expect(page.getByRole('heading', { name: 'History', level: 1 })).toBeVisible();
  await chooseFromMenu(page, /Sam/, 'Sign out');
  await expect(page.getByRole('heading', { name: 'Sign in' })).toBeVisible();
  await page.goto((await answered).url());
  await expect(why).toContainText('This answer has been used');
});
