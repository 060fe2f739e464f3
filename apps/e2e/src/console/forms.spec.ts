import type { Page } from '@playwright/test';
import { button, chooseFile, confirm, expect, field, SLOW, test } from './testing/fixtures';

/** The requests that change something, as they are sent from now on. */
function watchWrites(page: Page, path: string): string[] {
  const sent: string[] = [];
  page.on('request', (request) => {
    if (request.method() !== 'GET' && request.url().endsWith(path)) sent.push(request.url());
  });
  return sent;
}

test('Back closes a dialog, the palette and a review', async ({ page, server, signIn }) => {
  await server.api.put('/policies/back', SLOW);
  await signIn();
  await page.goto('/policies/?search=back');
  await page.getByRole('link', { name: 'back', exact: true }).click();
  const dialog = page.getByRole('dialog');

  await button(page, 'Look up a key').click();
  await expect(dialog).toBeVisible();
  await page.goBack();
  await expect(dialog).toBeHidden();

  await page.keyboard.press('/');
  await expect(dialog).toBeVisible();
  await page.goForward();
  await expect(dialog).toBeHidden();

  // This Back stays on the page, and changes only its range.
  await page.getByRole('radio', { name: '1h' }).click();
  await page.getByRole('tab', { name: 'Edit' }).click();
  await field(page, 'Capacity').fill('5');
  await button(page, 'Review and save').click();
  await expect(dialog).toBeVisible();
  await page.goBack();
  await expect(dialog).toBeHidden();
});

test('a double click acts once, however quick or slow the reply', async ({ page, signIn }) => {
  await signIn('admin');
  await page.goto('/access/');
  const sent = watchWrites(page, '/tokens');
  const dialog = page.getByRole('dialog');

  // The second click lands beside the dialog that the first one opened.
  await button(page, 'New token').dblclick({ delay: 30 });
  await field(dialog, 'Name').fill('clicked twice');
  // Two submissions before the page can draw the button as busy.
  await dialog.locator('form').evaluate((form: HTMLFormElement) => {
    form.requestSubmit();
    form.requestSubmit();
  });
  await expect(dialog).toContainText('The token “clicked twice”');
  expect(sent).toHaveLength(1);

  // The second click comes after the reply, and lands on the next dialog's button.
  await button(dialog, 'Done').click();
  await button(page, 'New token').click();
  await field(dialog, 'Name').fill('clicked slowly');
  await button(dialog, 'Create token').click();
  await expect(dialog).toContainText('The token “clicked slowly”');
  await button(dialog, 'Done').hover();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await expect(dialog).toContainText('The token “clicked slowly”');
  expect(sent).toHaveLength(2);

  await button(dialog, 'Done').click();
  await button(page, 'New token').click();
  await expect(dialog).toBeVisible();
  await page.mouse.click(5, 5);
  await expect(dialog).toBeHidden();
});

test('a field that is off the screen neither blocks a save nor is saved', async ({
  page,
  server,
  signIn,
}) => {
  await server.api.put('/policies/hidden', { ...SLOW, whenEmpty: 'wait', maxWait: '3s' });
  await signIn();
  await page.goto('/policy/?name=hidden&tab=edit');
  await field(page, 'Longest wait').fill('soon');
  await field(page, 'Longest queue').fill('7');
  await expect(page.getByRole('list', { name: 'Not yet a valid policy' })).toContainText(
    'Longest wait must',
  );
  await page.getByRole('radio', { name: 'Reject' }).click();
  await button(page, 'Review and save').click();
  await expect(page.getByRole('dialog')).toContainText('When the bucket is empty');
  await page.getByRole('dialog').locator('[type=submit]').click();
  await expect(page.getByRole('dialog')).toBeHidden();
  expect(await server.api.get('/policies/hidden')).toMatchObject({
    whenEmpty: 'reject',
    maxWait: '3s',
    maxQueue: 100,
  });
});

test('a rule is saved though a channel that was ticked has been deleted', async ({
  page,
  server,
  signIn,
}) => {
  const channel = { name: 'Short-lived', type: 'webhook', url: `${server.url}/nowhere` };
  const { id } = await server.api.post('/channels', channel);
  await signIn();
  await page.goto('/alerts/?tab=rules');
  await button(page, 'New rule').click();
  await field(page, 'Name').fill('Outlives its channel');
  await field(page, 'Short-lived').check();
  await server.api.delete(`/channels/${id}`);
  await expect(field(page, 'Short-lived')).toBeHidden();
  await confirm(page, 'Save rule');

  const { items } = await server.api.get('/alert-rules');
  const rule = items.find(({ name }: { name: string }) => name === 'Outlives its channel');
  expect(rule.channelIds).toEqual([]);
  await server.api.delete(`/alert-rules/${rule.id}`);
});

test('messages name the labels on screen', async ({ page, server, signIn, allowInConsole }) => {
  await server.api.put('/policies/labels', SLOW);
  await signIn('admin');
  allowInConsole(/status of 4(00|22)/);
  const dialog = page.getByRole('dialog');

  await page.goto('/policy/?name=labels&tab=overrides');
  await button(page, 'Import').click();
  await chooseFile(page, 'CSV file', 'limits.csv', 'key,capacity,capasity limit\nacme,5,6\n');
  await expect(dialog.getByRole('alert')).toContainText('set “Ignore other columns”');
  await expect(field(dialog, 'Ignore other columns')).toBeVisible();

  await page.goto('/access/');
  await button(page, 'New token').click();
  await field(dialog, 'Name').fill('restricted');
  await field(dialog, 'Only for some policies').check();
  await field(dialog, 'Policies').fill('labels, no/such');
  await button(dialog, 'Create token').click();
  await expect(field(dialog, 'Policies')).toBeFocused();
  await expect(field(dialog, 'Policies')).toHaveAccessibleDescription(/^Policies must/);
});

test('Connect waits for the token that it made, not for one of the same name', async ({
  page,
  server,
  signIn,
  startService,
}) => {
  const policies = { connected: SLOW };
  await startService(policies, 'earlier', await server.api.createToken('sdk', 'my-service'));
  await signIn('admin');
  await page.goto('/connect/');
  const asked = page.waitForResponse(/instances\?.*tokenId=/);
  await button(page, 'Create token').click();
  const token = await page.getByRole('group', { name: 'Token' }).innerText();
  await asked;
  await expect(page.getByText('Waiting for a new service with this token')).toBeVisible();

  await startService(policies, 'a-stranger');
  await startService(policies, 'earlier', token.trim());
  await expect(page.getByText('earlier is connected')).toBeVisible();
});
