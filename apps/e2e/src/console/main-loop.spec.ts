import {
  button,
  confirm,
  expect,
  expectAccessible,
  expectLoaded,
  field,
  panel,
  SLOW,
  test,
  untilCounted,
} from './testing/fixtures';

test('a key is exhausted, is raised from its row, and is admitted again', async ({
  page,
  signIn,
  startService,
}) => {
  const first = await startService({ orders: SLOW });
  const second = await startService({ orders: SLOW });
  await signIn();
  await page.goto('/');
  await expect(panel(page, 'Fleet')).toContainText('2 instances');

  expect(
    (await first.admitted('orders', 'acme', 5)) + (await second.admitted('orders', 'acme', 5)),
  ).toBe(4);
  const row = panel(page, 'Most exhausted keys').getByRole('row', { name: /acme orders/ });
  await expect(row.getByRole('cell', { name: '6', exact: true })).toBeVisible();
  await expect(panel(page, 'When keys were exhausted')).toContainText('acme');
  await expectAccessible(page);

  await button(row, 'Change limit of acme').click();
  await field(page, 'Capacity').fill('10');
  await field(page, 'Reason').fill('Launch day');
  await expect(
    page.getByRole('dialog').getByRole('row', { name: /acme .*burst 4 .*burst 10/ }),
  ).toBeVisible();
  await expectAccessible(page);
  await confirm(page, 'Save limit');

  await expect(page.getByText('Live on 2 of 2 instances')).toBeVisible();
  await expect(row).toContainText('burst 10');
  await expect(panel(page, 'Recent changes')).toContainText('Launch day');
  // What was spent stays spent, so raising 4 to 10 admits 6 more.
  expect(await second.admitted('orders', 'acme', 10)).toBe(6);
  expect(await first.admitted('orders', 'another', 10)).toBe(4);
});

test('live data pauses, rows hold still under the pointer, and the range is in the URL', async ({
  page,
  server,
  signIn,
  startService,
}) => {
  const service = await startService({ live: { ...SLOW, scope: 'instance' } });
  await service.take('live', 'first', 6);
  await service.take('live', 'second', 5);
  await signIn('viewer');
  await page.goto('/policy/?name=live');
  const keys = panel(page, 'Keys').getByRole('link');
  await expect(keys).toHaveText(['first', 'second']);

  await expectLoaded(page);
  await keys.first().hover();
  await service.take('live', 'second', 70);
  await expect(panel(page, 'Keys').getByRole('row', { name: /second/ })).toContainText('71');
  await expect(keys).toHaveText(['first', 'second']);
  await field(page, 'Search keys').fill('sec');
  await expect(keys).toHaveText(['second']);
  await field(page, 'Search keys').clear();
  await page.mouse.move(0, 0);
  await expect(keys).toHaveText(['second', 'first']);

  const traffic = panel(page, 'Traffic');
  await expect(traffic).toContainText('Rejected73');
  await button(page, 'Live').click();
  await service.take('live', 'first', 100);
  await untilCounted(server, 'live', 181);
  await expect(page.getByRole('button', { name: /Paused \d+ \w+ ago/ })).toBeVisible();
  await expect(traffic).toContainText('Rejected73');
  await page.getByRole('button', { name: /Paused/ }).click();
  await expect(traffic).toContainText('Rejected173');

  await page.getByRole('radio', { name: '1h' }).click();
  await field(page, 'Order').selectOption('A to Z');
  await page.reload();
  await expect(page.getByRole('radio', { name: '1h' })).toBeChecked();
  await expect(keys).toHaveText(['first', 'second']);

  // Half an hour ago nothing was connected: that is a gap, not a zero.
  const chart = (await traffic.getByRole('figure').boundingBox())!;
  await page.mouse.move(chart.x + chart.width * 0.3, chart.y + 50);
  await expect(traffic).toContainText('No reports');
  await page.mouse.down();
  await page.mouse.move(chart.x + chart.width * 0.5, chart.y + 50, { steps: 3 });
  await page.mouse.up();
  await expect(page).toHaveURL(/from=.*&to=/);
  await expect(traffic).toContainText('No reports in this range');
  await page.goBack();
  await expect(traffic).toContainText('Rejected173');
});
