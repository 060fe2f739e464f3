import { readFileSync } from 'node:fs';
import {
  button,
  chooseFile,
  chooseFromMenu,
  confirm,
  expect,
  expectAccessible,
  field,
  openTab,
  panel,
  test,
} from './testing/fixtures';

test('a policy is created, deleted and brought back', async ({ page, server, signIn }) => {
  await signIn();
  await page.goto('/policies/new/');
  await field(page, 'A key is a').fill('customer');
  await expect(panel(page, 'In words')).toContainText(
    '20 requests a second, bursts of up to 40, per customer, across the fleet.',
  );

  await field(page, 'Refill').fill('1,000,000');
  await expect(panel(page, 'In words')).toContainText('too small for its rate');
  await page.getByRole('radio', { name: 'Each instance' }).click();
  await expect(panel(page, 'In words')).not.toContainText('too small for its rate');
  await field(page, 'Refill').fill('20');

  await button(page, 'Add plan').click();
  await page.keyboard.type('pro');
  await field(page.getByRole('group', { name: 'plan pro' }), 'Capacity').fill('400');
  await button(page, 'Add cost').click();
  await page.keyboard.type('report');
  await field(page, 'Tokens').fill('41');
  await field(panel(page, 'Limit'), 'Name').fill('created');
  await button(page, 'Review and create').click();
  await expect(field(page, 'Tokens')).toBeFocused();
  await expect(field(page, 'Tokens')).toHaveAccessibleDescription(/above the capacity of 40/);
  await expectAccessible(page);
  await field(page, 'Tokens').fill('10');
  await button(page, 'Review and create').click();
  await confirm(page, 'Create');

  await expect(panel(page, 'Plans')).toContainText('20/s, burst 400');
  const expected = {
    capacity: 40,
    refill: 20,
    scope: 'instance',
    plans: { pro: { capacity: 400 } },
    costs: { report: 10 },
  };
  expect(await server.api.get('/policies/created')).toMatchObject(expected);

  await openTab(page, 'Edit');
  await button(page, 'Delete').click();
  await confirm(page, 'Delete policy');
  await expect(page.getByRole('heading', { name: 'Policies', exact: true })).toBeVisible();
  expect((await server.api.request('GET', '/policies/created')).status).toBe(404);

  await page.goto('/audit/?policy=created');
  await page.getByRole('button', { name: /deleted policy created/ }).click();
  await button(page, 'Roll back').click();
  await confirm(page, 'Roll back');
  expect(await server.api.get('/policies/created')).toMatchObject(expected);
});

test('an edit outlives a reload and a conflict, names the straggler, and is rolled back', async ({
  page,
  server,
  signIn,
  startService,
}) => {
  const policies = { edited: { capacity: 10, refill: 5 } };
  await startService(policies, 'quick');
  const slow = await startService(policies, 'frozen');
  await signIn();
  await page.goto('/policy/?name=edited&tab=edit');
  await field(page, 'Capacity').fill('7');
  await expect(panel(page, 'In words')).toContainText('too small to split over 2 instances');
  await page.reload();
  await expect(field(page, 'Capacity')).toHaveValue('7');

  await server.api.patch('/policies/edited', { refill: 6 });
  await button(page, 'Keep my edits on top of it').click();
  await expect(field(page, 'Refill')).toHaveValue('6');
  await button(page, 'Review and save').click();
  await expect(page.getByRole('table', { name: 'Changes' }).getByRole('row')).toHaveText([
    /Field/,
    'Capacity107',
  ]);

  slow.child.freeze();
  await confirm(page, 'Save');
  const message = page.getByRole('status').filter({ hasText: 'Saved edited' });
  await expect(message).toContainText(/Live on 1 of 2 instances. Waiting for frozen on/);
  slow.child.thaw();
  await expect(page.getByRole('main')).toContainText('Live on 2 of 2 instances');
  expect(await server.api.get('/policies/edited')).toMatchObject({ capacity: 7, refill: 6 });

  await openTab(page, 'Services');
  await expect(
    panel(page, 'Declared in code').getByRole('row', { name: 'capacity 10 7' }),
  ).toHaveCount(2);

  await openTab(page, 'History');
  await page.getByRole('button', { name: /capacity 10 → 7/ }).click();
  await button(page, 'Roll back').click();
  await expect(page.getByRole('dialog').getByRole('row', { name: 'capacity 7 10' })).toBeVisible();
  await expectAccessible(page);
  await confirm(page, 'Roll back');
  expect(await server.api.get('/policies/edited')).toMatchObject({ capacity: 10, refill: 6 });
});

test('what-if shows who gains and who loses, and saves nothing', async ({
  page,
  server,
  signIn,
  startService,
}) => {
  const service = await startService({ tuned: { capacity: 10, refill: 1, per: '24h' } });
  await service.take('tuned', 'large', 30);
  await service.take('tuned', 'small', 8);
  await signIn();
  await page.goto('/policy/?name=tuned');
  await expect(panel(page, 'Traffic')).toContainText('Admitted18');
  await expectAccessible(page);

  await openTab(page, 'Edit');
  const result = panel(page, 'Replay result');
  await field(page, 'Capacity').fill('25');
  await button(page, 'Replay traffic').click();
  await expect(result.getByRole('row', { name: /large.* 20 5 15 fewer/ })).toBeVisible();
  await expect(result).toContainText('1 key gains and 0 lose');

  await field(page, 'Capacity').fill('5');
  await expect(result).toBeHidden();
  await button(page, 'Replay traffic').click();
  await expect(result.getByRole('row', { name: /small.* 0 3 3 more/ })).toBeVisible();
  await expect(result).toContainText('What the replay cannot see');
  expect(await server.api.get('/policies/tuned')).toMatchObject({ capacity: 10 });
});

test('policies are exported as YAML, and a file is previewed and applied', async ({
  page,
  server,
  signIn,
}) => {
  await server.api.put('/policies/as-code', { capacity: 4321, refill: 1 });
  await signIn();
  await page.goto('/policies/');
  await expect(page.getByRole('row', { name: /as-code/ })).toContainText('1/s, burst 4,321');
  await expectAccessible(page);

  const download = page.waitForEvent('download');
  await chooseFromMenu(page, 'Policies as code', 'Export as YAML');
  const yaml = readFileSync(await (await download).path(), 'utf8');

  await chooseFromMenu(page, 'Policies as code', 'Apply a file');
  const choose = (text: string | Buffer) =>
    chooseFile(page, 'YAML or JSON file', 'limits.yaml', text);
  await choose('policies: [unclosed');
  await expect(page.getByRole('dialog').getByRole('alert')).toContainText('Line 1');
  await choose(Buffer.from(`\uFEFF${yaml.replace('4321', '1234')}`, 'utf16le'));
  await expect(page.getByRole('table', { name: 'Changes' }).getByRole('row')).toHaveText([
    /Field/,
    'Capacity4,3211,234',
  ]);
  await confirm(page, 'Apply');
  await expect(page.getByRole('row', { name: /as-code/ })).toContainText('burst 1,234');
});
