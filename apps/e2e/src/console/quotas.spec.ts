import {
  button,
  confirm,
  expect,
  expectAccessible,
  field,
  openTab,
  test,
} from './testing/fixtures';

test('a quota is put on a zone’s calendar, and a rule announces its use', async ({
  page,
  server: { api },
  signIn,
}) => {
  await api.put('/policies/zoned', { capacity: 10, resets: 'month', perCustomer: true });
  await api.put('/customers/zoned-1', { name: 'Acme Corp', billingAnchor: '2026-01-31T08:30:00Z' });
  await signIn();

  await page.goto('/policy/?name=zoned');
  await openTab(page, 'Edit');
  await expectAccessible(page);
  await field(page, 'Time zone').fill('Berlin');
  await button(page, 'Review and save').click();
  await expect(field(page, 'Time zone')).toHaveAccessibleDescription(/must be UTC or a name from/);
  await field(page, 'Time zone').fill('europe/berlin');
  await button(page, 'Review and save').click();
  await expect(page.getByRole('dialog')).toContainText('10 per calendar month (Europe/Berlin)');
  await confirm(page, 'Save');

  await page.goto('/alerts/?tab=rules');
  await button(page, 'New rule').click();
  await field(page, 'Fire after').fill('soon');
  await field(page, 'Condition').selectOption('A share of a quota is used');
  await field(page, 'Policy').selectOption('zoned');
  await expect(page.getByRole('dialog')).toContainText('has used 80% of its quota');
  await confirm(page, 'Save rule');
  await api.post('/check', { policy: 'zoned', key: 'zoned-1', cost: 8 });

  await openTab(page, 'History');
  const row = page.getByRole('row', { name: /zoned-1/ });
  await expect(row).toContainText('80% of the quota used, 8 of 10');
  await row.getByRole('link', { name: /zoned-1/ }).click();
  await expect(
    page.getByText('per billing month (from day 31, 09:30 Europe/Berlin)').first(),
  ).toBeVisible();
});
