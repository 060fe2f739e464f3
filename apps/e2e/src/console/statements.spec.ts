import { readFile } from 'node:fs/promises';
import { expect, expectAccessible, field, SLOW, test, untilCounted } from './testing/fixtures';

test('finance reads a statement, narrows it to a customer, and downloads it', async ({
  page,
  server,
  signIn,
  startService,
}) => {
  await server.api.put('/policies/billed', { ...SLOW, perCustomer: true });
  await server.api.put('/customers/b-1', {
    name: 'Acme Corp',
    billingAnchor: '2020-01-15T14:30:00Z',
  });
  const service = await startService({ billed: SLOW });
  await service.take('billed', 'b-1', 3, { cost: 2 });
  await service.take('billed', 'b-2', 1);
  await service.take('billed', 'b-gone', 2);
  await untilCounted(server, 'billed', 6);
  await server.api.post('/policies/billed/keys/erase', { key: 'b-gone' });
  await signIn('viewer');
  await page.goto('/statements/?policy=billed');

  const rows = page.getByRole('table', { name: 'Statement' }).getByRole('row');
  await expect(rows).toHaveText([/^Customer/, 'Acme Corp b-1billed241', 'b-2billed110']);
  await expect(page.getByText('billed: 2 calls are counted under no key')).toBeVisible();
  await expect(page.getByText('Still running')).toBeVisible();
  await expectAccessible(page);
  if (process.env.SHOTS) await page.screenshot({ path: `${process.env.SHOTS}/statements.png` });

  await page.getByRole('link', { name: 'Acme Corp' }).click();
  await expect(page.getByText(/15, \d{4}, 14:30 – .* 15, \d{4}, 14:30 \(UTC\)/)).toBeVisible();
  const download = page.waitForEvent('download');
  await page.getByRole('link', { name: 'Download CSV' }).click();
  const csv = await readFile(await (await download).path(), 'utf8');
  expect(csv).toContain('billed,b-1,Acme Corp,2,4,1');
  expect(csv).not.toContain('b-2');

  await field(page, 'Period').selectOption('Other days…');
  await field(page, 'First day').fill('2020-01-01');
  await field(page, 'Last day').fill('2020-01-31');
  await expect(page.getByText('Jan 1, 2020 – Jan 31, 2020 (UTC)')).toBeVisible();
  await expect(page.getByText(/Days before .* are no longer kept/)).toBeVisible();
  if (process.env.SHOTS) await page.screenshot({ path: `${process.env.SHOTS}/statement-days.png` });
});
