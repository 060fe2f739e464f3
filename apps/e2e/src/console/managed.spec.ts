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

test('a policy that git owns says so, warns before an edit, and shows its drift', async ({
  page,
  server,
  signIn,
}) => {
  const source = 'https://git.example/limits/production.yaml';
  const owned = { capacity: 40, refill: 20, overrides: [{ key: 'acme', capacity: 90 }] };
  const alertRules = [{ name: 'Owned rule', policy: 'owned', kind: 'rejections', threshold: 9 }];
  await server.api.post(`/config/apply?source=${source}`, { policies: { owned }, alertRules });
  await signIn();
  await page.goto('/policy/?name=owned&tab=edit');
  await expect(page.getByRole('link', { name: 'managed in git' })).toHaveAttribute('href', source);
  await expect(page.getByText('A file owns these fields')).toBeVisible();
  await field(page, 'Capacity').fill('99');
  await button(page, 'Review and save').click();
  await expect(page.getByRole('dialog')).toContainText(`"owned" is managed in ${source}`);
  await confirm(page, 'Save');
  await expect(page.getByRole('link', { name: 'differs from its file' })).toBeVisible();
  await expect(page.getByRole('table', { name: 'Changes' })).toHaveText(
    'FieldIn the fileLiveCapacity4099',
  );
  await expectAccessible(page);

  await openTab(page, 'Overrides');
  await expect(page.getByText('A file owns the permanent overrides')).toBeVisible();
  await button(page, 'Remove acme').click();
  await expect(page.getByRole('dialog')).toContainText('the next apply of that file may undo this');

  await page.goto('/alerts/?tab=rules');
  await chooseFromMenu(page, 'Actions for Owned rule', 'Turn off');
  await expect(page.getByRole('dialog')).toContainText(`Change them in ${source}`);
});
