import {
  button,
  chooseFromMenu,
  expect,
  expectAccessible,
  expectLoaded,
  field,
  openTab,
  panel,
  SLOW,
  test,
} from './testing/fixtures';

test('the keyboard alone finds a key and raises its limit', async ({
  page,
  signIn,
  startService,
}) => {
  const service = await startService({ typed: { capacity: 2, refill: 1, per: '1h' } });
  await service.take('typed', 'needle-in-haystack', 3);
  await signIn();
  await page.goto('/policy/?name=typed');
  await expect(panel(page, 'Keys')).toContainText('needle');

  const search = page.getByRole('dialog').getByRole('combobox');
  await page.keyboard.press('ControlOrMeta+k');
  await expect(search).toBeFocused();
  await page.keyboard.type('NEEDLE');
  await expect(page.getByRole('option', { selected: true })).toContainText('needle-in-haystack');
  await expectAccessible(page);
  await page.keyboard.press('Enter');

  const raise = button(page, 'Raise for an hour');
  await expect(raise).toBeVisible();
  for (let presses = 0; presses < 40; presses++) {
    if (await raise.evaluate((element) => element.matches(':focus'))) break;
    await page.keyboard.press('Tab');
  }
  await page.keyboard.press('Enter');
  await expect(field(page, 'Capacity')).toBeFocused();
  await page.keyboard.type('9');
  // Only what has been previewed can be saved.
  await expect(page.getByRole('group', { name: 'Limits in force' })).toContainText('burst 9');
  await expect(page.getByRole('button', { name: 'Save limit' })).toBeEnabled();
  await page.keyboard.press('Enter');
  await expect(page.getByRole('dialog')).toBeHidden();
  await expect(raise).toBeFocused();
  expect(await service.admitted('typed', 'needle-in-haystack', 10)).toBe(7);

  await page.keyboard.press('/');
  await expect(search).toBeFocused();
  await page.keyboard.type('typed');
  await expect(page.getByRole('option', { selected: true })).toContainText('typed');
  await page.keyboard.press('Enter');
  await expect(page.getByRole('heading', { level: 1 })).toHaveText('typed');
});

test('on a phone in the dark, no page is wider than the screen, and a chosen theme is kept', async ({
  page,
  server,
  signIn,
  startService,
}) => {
  const key = `customer-${'0123456789'.repeat(20)}`;
  const long = 'a-name-that-is-as-long-as-the-name-of-a-plan-or-a-service-may-be';
  const plans = { [long]: { capacity: 9 } };
  const service = await startService({ phone: { ...SLOW, capacity: 2, plans } }, long);
  await service.take('phone', key, 5);
  await server.api.post('/policies/phone/overrides', { key, capacity: 3, note: 'A note' });
  await signIn();
  await page.setViewportSize({ width: 360, height: 740 });
  await page.emulateMedia({ colorScheme: 'dark' });

  const fits = async (expected: string) => {
    await expect(page.getByRole('main')).toContainText(expected);
    await expectLoaded(page);
    expect(await page.locator('html').evaluate((root) => root.scrollWidth), page.url()).toBe(360);
  };
  await page.goto(`/key/?policy=phone&key=${key}`);
  await fits('3 of its 5 calls');
  await expectAccessible(page);
  await page.getByRole('link', { name: 'phone', exact: true }).click();
  await fits(key);
  for (const [tab, expected] of Object.entries({
    Overrides: key,
    Services: long,
    History: key,
    Edit: 'In words',
  })) {
    await openTab(page, tab);
    await fits(expected);
  }
  for (const [destination, expected] of Object.entries({
    Policies: 'All policies',
    Instances: long,
    Overview: key,
  })) {
    await button(page, 'Menu').click();
    await page.getByRole('navigation').getByRole('link', { name: destination }).click();
    await fits(expected);
  }
  await expectAccessible(page);

  await expect(page.locator('html')).toHaveCSS('color-scheme', 'dark');
  await button(page, 'Menu').click();
  await chooseFromMenu(page, /Test operator/, 'Light theme');
  await expect(page.locator('html')).toHaveCSS('color-scheme', 'light');
  await page.reload();
  await expect(page.locator('html')).toHaveCSS('color-scheme', 'light');
});

test('what is not there is said so, under a strict content security policy', async ({
  page,
  signIn,
  allowInConsole,
}) => {
  allowInConsole(/status of 404/);
  await signIn('viewer');
  const reply = await page.goto('/policy/?name=never-made');
  await expect(page.getByText('There is no policy named “never-made”')).toBeVisible();
  expect(reply!.headers()['content-security-policy']).toMatch(/script-src 'self'/);
  expect(reply!.headers()['content-security-policy']).not.toMatch(/unsafe-/);
  await page.goto('/nowhere/');
  await expect(page.getByRole('heading', { name: 'There is no such page' })).toBeVisible();
});
