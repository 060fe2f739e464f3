import { readFileSync } from 'node:fs';
import {
  button,
  chooseFile,
  chooseFromMenu,
  confirm,
  expect,
  expectAccessible,
  field,
  panel,
  SLOW,
  test,
  untilCounted,
} from './testing/fixtures';

/** Every test's policies are in every customer's table, so each test has plans of its own. */
const perCustomer = (plans: Record<string, { capacity: number }>) => ({
  ...SLOW,
  perCustomer: true,
  plans,
});

test(
  'a customer is found by name, seen to have outgrown its plan, and moved',
  { tag: '@replicas' },
  async ({ page, server, signIn, startService }) => {
    const service = await startService({
      exports: perCustomer({ basic: { capacity: 5 }, business: { capacity: 50 } }),
      invoices: perCustomer({ business: { capacity: 8 } }),
    });
    await signIn();
    await page.goto('/customers/');
    await button(page, 'Add customer').click();
    const dialog = page.getByRole('dialog');
    await field(dialog, 'Id').fill('cus/42');
    await field(dialog, 'Name').fill('Acme Corp');
    await field(dialog, 'Plan').selectOption('basic');
    await expect(dialog.getByRole('group', { name: 'Limits in force' })).toContainText('burst 5');
    await expectAccessible(page);
    await confirm(page, 'Save customer');
    expect(await service.admitted('exports', 'cus/42', 20)).toBe(5);
    await untilCounted(server, 'exports', 20);

    await page.goto('/policy/?name=exports');
    await expect(panel(page, 'Keys').getByRole('link')).toHaveText(['Acme Corp cus/42']);
    await page.keyboard.press('/');
    await field(page, 'Find a policy, a key or a page').fill('acme c');
    await page.getByRole('option', { name: /Acme Corp.*Customer on basic/ }).click();

    const exports = panel(page, 'Limits').getByRole('row', { name: /exports/ });
    await expect(exports).toContainText(/burst 5Its plan, basic0 of 5/);
    await expect(panel(page, 'Limits').getByRole('row', { name: /invoices/ })).toContainText(
      'The policy’s own',
    );
    await expect(panel(page, 'Traffic in exports')).toContainText('Rejected15');
    await expect(panel(page, 'Which plan fits')).toContainText(
      /basicToo smallCurrentexports: rejects 75% of 20/,
    );
    await expectAccessible(page);

    await page.getByRole('link', { name: 'Plans', exact: true }).click();
    await button(
      panel(page, 'Outgrown their plan').getByRole('row', { name: /Acme Corp/ }),
      'Move to business',
    ).click();
    await expect(dialog.getByRole('row', { name: /in exports.*burst 5.*burst 50/ })).toBeVisible();
    // A webhook changes another field meanwhile, and that stands.
    await server.api.patch('/customers/cus%2F42', { note: 'Paid' });
    await confirm(page, 'Save customer');
    expect(await server.api.get('/customers/cus%2F42')).toMatchObject({
      plan: 'business',
      note: 'Paid',
    });
    expect(await service.admitted('invoices', 'cus/42', 10)).toBe(8);

    await page.goto('/customer/?id=cus%2F42');
    await panel(page, 'History')
      .getByRole('button', { name: /Acme Corp cus\/42.*plan basic → business/ })
      .click();
    await expect(
      panel(page, 'History').getByRole('row', { name: 'Plan basic business' }),
    ).toBeVisible();
    await panel(page, 'Limits').getByRole('link', { name: 'exports' }).click();
    await expect(panel(page, 'Limit')).toContainText('Plan business, the customer’s');
  },
);

test('support raises and blocks from a customer’s page, and cannot edit it', async ({
  page,
  server,
  signIn,
  startService,
}) => {
  const service = await startService({ tickets: perCustomer({}) });
  await server.api.put('/customers/globex', { name: 'Globex' });
  await signIn('support');
  await page.goto('/customer/?id=globex');
  const row = panel(page, 'Limits').getByRole('row', { name: /tickets/ });

  await chooseFromMenu(page, 'Actions in tickets', 'Raise for an hour');
  await confirm(page, 'Save limit');
  await expect(row).toContainText(/burst 8An override, until/);
  expect(await service.admitted('tickets', 'globex', 10)).toBe(8);
  await server.api.patch('/policies/tickets', { capacity: 9 });
  await server.api.post('/check/pause', { policy: 'tickets', key: 'globex', duration: '1m' });
  await expect(row).toContainText(/paused until.*burst 9, which is more/);
  await server.api.patch('/policies/tickets', { capacity: 4 });
  await chooseFromMenu(page, 'Actions in tickets', 'Block');
  await confirm(page, 'Block');
  await expect(row).toContainText('Blocked');
  await expect(panel(page, 'History')).toContainText('blocked Globex globex');
  await expect(button(page, 'Edit')).toBeHidden();

  // A row's pencil starts a temporary limit too.
  await service.take('tickets', 'walk-in');
  await page.goto('/policy/?name=tickets');
  await button(page, 'Change limit of walk-in').click();
  await expect(field(page, 'Lasts')).toHaveValue('1h');
  await field(page, 'Capacity').fill('6');
  await confirm(page, 'Save limit');
});

test('plans are edited across policies as one change, with the customers that each edit touches', async ({
  page,
  server,
  signIn,
}) => {
  await server.api.put('/policies/uploads', perCustomer({ gold: { capacity: 10 } }));
  await server.api.put('/policies/downloads', perCustomer({}));
  for (const id of ['gold-1', 'gold-2']) await server.api.put(`/customers/${id}`, { plan: 'gold' });
  await signIn();
  await page.goto('/plans/');
  for (const [policy, capacity] of [
    ['uploads', '12'],
    ['downloads', '30'],
  ] as const) {
    const cell = page.getByTitle(`Edit plan gold in ${policy}`);
    await cell.click();
    await field(page, 'Capacity').fill(capacity);
    await confirm(page, 'Add to the review');
    await expect(cell).toContainText(`burst ${capacity} for 2 customers`);
  }
  await button(page, 'Add plan').click();
  await field(page, 'Name').fill('gold');
  await button(page, 'Add to the review').click();
  await expect(page.getByText('Name is taken')).toBeVisible();
  await button(page, 'Cancel').click();
  await expectAccessible(page);
  expect((await server.api.get('/policies/uploads')).plans.gold.capacity).toBe(10);

  await page.getByRole('link', { name: 'Statements', exact: true }).click();
  await page.goto('/plans/');
  await expect(page.getByText('2 unsaved edits')).toBeVisible();
  await button(page, 'Review and save').click();
  await expect(
    page.getByRole('dialog').getByRole('row', { name: /Plan gold 2 customers/ }),
  ).toHaveCount(2);
  await confirm(page, 'Save plans');
  const [uploads, downloads] = await Promise.all(
    ['uploads', 'downloads'].map((name) => server.api.get(`/policies/${name}`)),
  );
  expect([uploads.plans.gold, downloads.plans.gold]).toEqual([{ capacity: 12 }, { capacity: 30 }]);
  expect(uploads.version).toBe(downloads.version);

  await page.goto('/policy/?name=uploads');
  await panel(page, 'Plans').getByRole('link', { name: '2', exact: true }).click();
  await expect(page).toHaveURL(/customers\/\?plan=gold/);
});

test('billing lands on customers, imports, exports and deletes them, and meets no refusal', async ({
  page,
  server,
  signIn,
}) => {
  await server.api.put('/policies/seats', perCustomer({ team: { capacity: 9 } }));
  await signIn('billing');
  await page.goto('/');
  await expect(page.getByRole('heading', { name: 'Customers', exact: true })).toBeVisible();
  await expect(page.getByRole('link', { name: 'Policies' })).toBeHidden();

  await button(page, 'Import').click();
  await chooseFile(
    page,
    'CSV file',
    'customers.csv',
    'Id;Name;Plan\n007;Müller GmbH;team\n008;Müller AG;\n',
  );
  await expect(page.getByRole('dialog')).toContainText('Added2');
  await confirm(page, 'Import');
  await field(page, 'Search names and ids').fill('MÜLLER G');
  await expect(panel(page, 'All customers').getByRole('row')).toHaveCount(2);
  const downloaded = page.waitForEvent('download');
  await page.getByRole('link', { name: 'Export matches' }).click();
  const csv = readFileSync(await (await downloaded).path(), 'utf8');
  expect([csv.includes('Müller GmbH'), csv.includes('Müller AG')]).toEqual([true, false]);

  await page.keyboard.press('Control+k');
  await field(page, 'Find a policy, a key or a page').fill('gmbh');
  await page.getByRole('option', { name: /Müller GmbH/ }).click();
  await expect(panel(page, 'Limits').getByRole('row', { name: /seats/ })).toContainText('9 of 9');
  await chooseFromMenu(page, 'Actions for Müller GmbH', 'Delete');
  await confirm(page, 'Delete');
  await expect(panel(page, 'All customers')).toContainText('Müller AG');
  await expect(panel(page, 'All customers')).not.toContainText('Müller GmbH');

  await page.goto('/audit/');
  await expect(page.getByText('Your role does not open this page')).toBeVisible();
});

test('an import of customers is read and rolled back from the audit', async ({
  page,
  server,
  signIn,
}) => {
  const { change } = await server.api.post(
    '/customers/import',
    'id,name\nmistake-1,One\nmistake-2,Two\n',
  );
  await signIn();
  await page.goto(`/audit/?entry=${change.auditId}`);
  await panel(page, 'Changes').getByRole('button').click();
  await expect(page.getByRole('list', { name: 'Changed customers' })).toContainText('mistake-2');
  await button(page, 'Roll back').click();
  await expect(page.getByRole('dialog')).toContainText('Customers: 2 removed');
  await confirm(page, 'Roll back');
  expect((await server.api.get('/customers?search=mistake')).items).toEqual([]);
});

test('an admin erases a customer, whose name then shows nowhere', async ({
  page,
  server,
  signIn,
}) => {
  await server.api.put('/policies/forgets', perCustomer({}));
  await server.api.put('/customers/leaver', { name: 'Initech' });
  await server.api.post('/policies/forgets/overrides', { key: 'leaver', capacity: 9 });
  await signIn('admin');
  await page.goto('/policy/?name=forgets&tab=overrides');
  await page.getByRole('link', { name: 'Initech leaver' }).click();
  await page.getByRole('link', { name: 'Initech', exact: true }).click();
  await chooseFromMenu(page, 'Actions for Initech', 'Erase all its data');
  await confirm(page, 'Erase');
  await expect(page.getByRole('heading', { name: 'Customers', exact: true })).toBeVisible();
  await page.getByRole('link', { name: 'History', exact: true }).click();
  await expect(panel(page, 'Changes')).toContainText('erased');
  await expect(page.getByRole('main')).not.toContainText(/Initech|leaver/);
});
