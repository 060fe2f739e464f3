import { readFileSync } from 'node:fs';
import {
  button,
  chooseFile,
  confirm,
  expect,
  expectAccessible,
  field,
  test,
} from './testing/fixtures';

test('overrides are imported with a preview, searched, edited in bulk, removed and exported', async ({
  page,
  server,
  signIn,
  allowInConsole,
}) => {
  await server.api.put('/policies/bulk', {
    capacity: 5,
    refill: 1,
    plans: { pro: { capacity: 50 } },
  });
  const saved = async () => (await server.api.get('/policies/bulk/overrides')).items;
  await signIn();
  await page.goto('/policy/?name=bulk&tab=overrides');
  await button(page, 'Import').click();
  const dialog = page.getByRole('dialog');
  const choose = (text: string) => chooseFile(page, 'CSV file', 'customers.csv', text);

  allowInConsole(/status of 4(00|22)/);
  await choose('key,capacity\nfine,1\nbroken,lots\nagain,lots\n');
  await expect(dialog).toContainText(/Lines 3 and 4: capacity/);
  await expect(button(dialog, 'Import')).toBeDisabled();

  await choose('key,capacity,expiresAt\nacme,1,01/02/2099\n');
  await field(page, 'Date order').selectOption('Day first');
  await expect(dialog).toContainText('ends Feb 1, 2099');

  await choose('\uFEFFKey;Capacity;Note\r\n007;10;trial\r\n7;20;trial\r\nacme;30;\r\n');
  await expect(dialog).toContainText('Added3');
  expect(await saved()).toEqual([]);
  await expectAccessible(page);
  await confirm(page, 'Import');

  const keys = page.getByRole('table', { name: 'Overrides' }).getByRole('link');
  await expect(keys).toHaveText(['007', '7', 'acme']);
  await field(page, 'Search keys and notes').fill('TRIAL');
  await expect(keys).toHaveText(['007', '7']);
  await field(page, 'Select all shown').check();
  await expectAccessible(page);
  await button(page, 'Edit').click();
  await field(page, 'Move to plan').selectOption('pro');
  await confirm(page, 'Save changes');
  expect(await saved()).toMatchObject([
    { plan: 'pro', note: 'trial' },
    { plan: 'pro' },
    { capacity: 30 },
  ]);

  await button(page, 'Remove 7').click();
  await confirm(page, 'Remove');
  await expect(keys).toHaveText(['007']);

  const download = page.waitForEvent('download');
  await page.getByRole('link', { name: 'Export' }).click();
  const rows = readFileSync(await (await download).path(), 'utf8')
    .trim()
    .split('\n');
  expect(rows).toEqual([expect.stringContaining('key'), expect.stringMatching(/007.*pro/)]);

  await keys.click();
  await page.getByRole('button', { name: /imported overrides into bulk/ }).click();
  await expect(page.getByRole('list', { name: 'Changed overrides' })).toHaveText(
    'Added007capacity 10, note trial',
  );
});
