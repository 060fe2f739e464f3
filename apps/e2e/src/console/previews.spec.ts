import type { Page } from '@playwright/test';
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

const BY_MINUTE = {
  capacity: 100,
  refill: 660,
  per: '1m',
  plans: { pro: { capacity: 500, refill: 3000 } },
};

/** The cells "Before" and "After" of the open dialog. */
const inForce = (page: Page) =>
  page.getByRole('group', { name: 'Limits in force' }).getByRole('cell');

test('a permanent override that is given an end ends, and what is not typed stays', async ({
  page,
  server,
  signIn,
  startService,
}) => {
  const service = await startService({ ending: BY_MINUTE });
  await service.take('ending', 'globex', 1, { plan: 'pro' });
  await server.api.post('/policies/ending/overrides', { key: 'acme', capacity: 900 });
  const saved = async () => (await server.api.get('/policies/ending/overrides')).items;
  await signIn();
  await page.goto('/policy/?name=ending&tab=overrides');
  await button(page, 'Edit acme').click();
  await field(page, 'Lasts').selectOption('For an hour');
  await expect(inForce(page)).toHaveText([
    /burst 900/,
    /burst 900.*until.*then 660\/min, burst 100/,
  ]);
  await confirm(page, 'Save limit');
  expect(await saved()).toMatchObject([{ capacity: 900, expiresAt: expect.any(String) }]);

  await untilCounted(server, 'ending', 1);
  await button(page, 'Add override').click();
  await field(page, 'Key').fill('globex');
  await field(page, 'Capacity').fill('800');
  await field(page, 'Lasts').selectOption('For an hour');
  await expect(inForce(page)).toHaveText([
    /^3,000\/min, burst 500 plan pro/,
    /^3,000\/min, burst 800.*then 3,000\/min, burst 500/,
  ]);
  await expectAccessible(page);
  await confirm(page, 'Save limit');
  expect((await saved())[1]).toMatchObject({ capacity: 800, refill: 3000 });
});

test('a restated policy keeps the rates of its plans and overrides, and hashed keys stay hashed', async ({
  page,
  server,
  signIn,
  allowInConsole,
}) => {
  await server.api.put('/policies/restated', BY_MINUTE);
  await server.api.post('/policies/restated/overrides', { key: 'acme', refill: 120 });
  await signIn();
  await page.goto('/policy/?name=restated&tab=edit');
  await field(panel(page, 'Limit'), 'Refill').fill('11');
  await field(panel(page, 'Limit'), 'Per').fill('1s');
  const secret = page.getByRole('checkbox', { name: /Keys are credentials/ });
  await secret.check();
  await button(page, 'Review and save').click();
  await expect(inForce(page)).toHaveText([/^120\/min/, /^120\/min/]);
  await confirm(page, 'Save');
  const limitOf = async (key: string, plan?: string) =>
    (await server.api.post('/policies/restated/keys/lookup', { key, plan })).limit;
  expect([
    await limitOf('acme'),
    await limitOf('other', 'pro'),
    await limitOf('other'),
  ]).toMatchObject([
    { refill: 120, per: '1m' },
    { refill: 3000, per: '1m' },
    { refill: 11, per: '1s' },
  ]);

  allowInConsole(/status of 409/);
  await secret.uncheck();
  await button(page, 'Review and save').click();
  await expect(page.getByRole('dialog')).toContainText('cannot be turned off beside 1 override');
  await expect(button(page.getByRole('dialog'), 'Save')).toBeDisabled();
});

test('a short raise keeps a long one, and a new limit lifts no block', async ({
  page,
  server,
  signIn,
  startService,
}) => {
  const service = await startService({ layered: SLOW });
  await service.take('layered', 'acme', 3);
  await server.api.post('/policies/layered/overrides', {
    key: 'acme',
    capacity: 90,
    expiresIn: '7d',
  });
  await signIn();
  await page.goto('/key/?policy=layered&key=acme');
  await button(page, 'Raise for an hour').click();
  await expect(inForce(page).last()).toHaveText(
    /burst 180.*then 1\/h, burst 90.*then 1\/h, burst 4/,
  );
  await confirm(page, 'Save limit');
  await chooseFromMenu(page, 'More actions', 'Block');
  await expect(inForce(page).last()).toHaveText(/^Blocked until lifted.*burst 180.*burst 90/);
  await confirm(page, 'Block');
  const layers = panel(page, 'Limit').getByRole('listitem');
  await expect(layers).toHaveText([/Blocked/, /burst 180/, /burst 90/, /burst 4/]);

  await button(page, 'Change limit').click();
  await field(page, 'Capacity').fill('200');
  await expect(inForce(page).last()).toHaveText(/^Blocked.*burst 200.*stays blocked/);
  await untilCounted(server, 'layered', 3);
  await button(page, 'Replay traffic').click();
  await expect(panel(page, 'Replay result')).toContainText('With this change3');
  await confirm(page, 'Save limit');
  await expect(layers).toHaveText([/Blocked/, /burst 200/, /burst 90/, /burst 4/]);
  expect(await service.take('layered', 'acme')).toMatchObject([{ reason: 'blocked' }]);
});

test('a block in shadow mode is said not to be enforced', async ({ page, server, signIn }) => {
  await server.api.put('/policies/shadowed', { ...SLOW, mode: 'shadow' });
  await signIn();
  await page.goto('/key/?policy=shadowed&key=acme');
  await chooseFromMenu(page, 'More actions', 'Block');
  await expect(page.getByRole('dialog')).toContainText('no limit or block is enforced');
  await confirm(page, 'Block');
  await expect(page.getByText('Blocked, not enforced')).toBeVisible();
  await expect(panel(page, 'Limit')).toContainText(/not enforced/i);
});

test('a test call on a secret key that is empty is rejected', async ({
  page,
  server,
  signIn,
  allowInConsole,
}) => {
  await server.api.put('/policies/emptied', { ...SLOW, secretKeys: true });
  const { key } = await server.api.post('/check', { policy: 'emptied', key: 'made-up', cost: 4 });
  await signIn();
  await page.goto(`/key/?policy=emptied&key=${key}`);
  await chooseFromMenu(page, 'More actions', 'Send a test call');
  allowInConsole(/status of 429/);
  await button(page, 'Send').click();
  await expect(page.getByRole('dialog')).toContainText('Rejected by emptied');
});

test('two people who edit one override keep each other’s fields, and see each other’s change', async ({
  page,
  server,
  signIn,
  allowInConsole,
}) => {
  await server.api.put('/policies/contested', SLOW);
  const save = (fields: object) =>
    server.api.post('/policies/contested/overrides', { key: 'eu-', match: 'prefix', ...fields });
  const saved = async () => (await server.api.get('/policies/contested/overrides')).items;
  await save({ capacity: 10, refill: 2 });
  await signIn();
  await page.goto('/policies/?tab=overrides&contains=eu-');
  await button(page, 'Edit eu-').click();
  await field(page, 'Capacity').fill('30');
  await expect(inForce(page).last()).toHaveText(/^2\/h, burst 30/);
  await save({ capacity: 20, refill: 7, note: 'Theirs' });

  allowInConsole(/status of 412/);
  await button(page, 'Save limit').click();
  await expect(inForce(page)).toHaveText([/^7\/h, burst 20/, /^7\/h, burst 30/]);
  expect(await saved()).toMatchObject([{ capacity: 20 }]);
  await confirm(page, 'Save limit');
  expect(await saved()).toMatchObject([{ capacity: 30, refill: 7, note: 'Theirs' }]);
});

test('lists, exports, bulk edits and history cover what they say', async ({
  page,
  server,
  signIn,
}) => {
  for (const number of [1, 2, 3, 4, 5]) {
    await server.api.put(`/policies/listed-${number}`, SLOW);
    await server.api.post(`/policies/listed-${number}/overrides`, {
      key: 'initech',
      capacity: number,
    });
  }
  await server.api.post('/policies/listed-1/overrides', {
    key: 'hooli',
    capacity: 9,
    expiresIn: '2h',
  });
  await signIn();
  await page.goto('/policies/?tab=overrides&contains=initech');
  const rows = page.getByRole('table', { name: 'Overrides' }).locator('tbody tr');
  await expect(rows).toHaveText([1, 2, 3, 4, 5].map((number) => new RegExp(`listed-${number}`)));

  await page.goto('/policy/?name=listed-1&tab=overrides');
  await expect(page.getByRole('link', { name: 'Export all' })).toBeVisible();
  for (const key of ['hooli', 'initech']) {
    await field(page, 'Search keys and notes').fill(key);
    await expect(rows).toHaveText([new RegExp(key)]);
    await field(page, `Select ${key}`).check();
  }
  await expect(page.getByRole('link', { name: 'Export matches' })).toBeVisible();
  await button(page, 'Edit').click();
  await field(page, 'Capacity').fill('50');
  await expect(inForce(page)).toHaveCount(4);
  await confirm(page, 'Save changes');
  expect((await server.api.get('/policies/listed-1/overrides')).items).toMatchObject([
    { capacity: 50 },
    { capacity: 50 },
  ]);

  await page.setViewportSize({ width: 390, height: 800 });
  await field(page, 'Search keys and notes').fill('');
  await expect(rows).toHaveCount(2);
  await expect(rows.first().getByText(/^ends in/)).toBeVisible();
  await expect(rows.last().getByText(/^ends/)).toHaveCount(0);
  await button(page, 'Remove initech').click();
  await expect(inForce(page)).toHaveText([/burst 50/, /burst 4/]);
  await confirm(page, 'Remove');

  await page.goto('/policy/?name=listed-1&tab=history');
  await expect(panel(page, 'History').getByRole('listitem')).toHaveText([
    /removed the override for initech.*in listed-1/,
    /changed overrides of listed-1.*2 changed/,
    /added a temporary override for hooli.*in listed-1/,
    /added an override for initech.*in listed-1/,
    /created policy/,
  ]);
});

test('an import shows true counts, every line, and its changes first', async ({
  page,
  server,
  signIn,
  allowInConsole,
}) => {
  await server.api.put('/policies/counted', SLOW);
  await server.api.post('/policies/counted/overrides/import', 'key,capacity\ny,1\nz,1');
  await signIn();
  await page.goto('/policy/?name=counted&tab=overrides');
  await button(page, 'Import').click();
  const dialog = page.getByRole('dialog');
  const rows = (count: number, row: (index: number) => string) =>
    Array.from({ length: count }, (_, index) => row(index));
  const choose = (lines: string[]) =>
    chooseFile(page, 'CSV file', 'customers.csv', ['key,capacity,expiresAt', ...lines].join('\n'));

  allowInConsole(/status of 400/);
  await choose(rows(20, (index) => `c${index},lots,\n`));
  await expect(dialog).toContainText(/Lines 2, 4, 6, 8, .*38,? and 40 \(20 rows\)/);

  await choose([
    ...rows(60, (index) => `old${index},1,2001-01-01T00:00Z`),
    ...rows(500, (index) => `c${index},1,`),
    'y,2,',
    'z,2,',
  ]);
  await expect(dialog).toContainText('Already ended60');
  await expect(dialog).toContainText('Lines 2–61 (60 rows)');
  const changes = dialog.getByRole('list', { name: 'Changed overrides' });
  await expect(changes).toHaveText(/^Changedy.*Changedz.*Addedc0/);
  await button(changes, 'Show more').click();
  await button(changes, 'Show more').click();
  await expect(changes.getByRole('listitem')).toHaveCount(502);
});
