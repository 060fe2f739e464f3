import type { Page } from '@playwright/test';
import {
  button,
  confirm,
  expect,
  expectAccessible,
  field,
  panel,
  SLOW,
  test,
  untilCounted,
} from './testing/fixtures';

/** Keeps a picture of the page where SHOTS names a folder. */
async function shoot(page: Page, name: string) {
  if (process.env.SHOTS) await page.screenshot({ path: `${process.env.SHOTS}/${name}.png` });
}

test('a parent’s rejection shows on the caller’s key, and leads to the key that refused', async ({
  page,
  server,
  signIn,
  startService,
}) => {
  const before = (await server.api.get('/usage')).totals;
  const service = await startService({
    org: { ...SLOW, capacity: 5 },
    member: { ...SLOW, capacity: 100, parent: { policy: 'org', key: 'default' } },
  });
  await service.take('member', 'alice', 12, { parentKeys: { org: 'acme' } });
  await untilCounted(server, 'member', 12);
  await untilCounted(server, 'org', 12);
  const { totals } = await server.api.get('/usage');
  expect([totals.admitted - before.admitted, totals.rejected - before.rejected]).toEqual([5, 7]);

  await signIn();
  await page.goto('/policy/?name=member');
  await expect(panel(page, 'Traffic')).toContainText(
    '7 of the rejections came from another limit of the same call: org',
  );
  await expect(panel(page, 'Keys').getByRole('row', { name: /alice/ })).toContainText(
    'by acme of org7',
  );
  await expect(panel(page, 'Diagnosis')).toContainText('Another limit');
  await shoot(page, 'policy');
  await panel(page, 'Keys').getByRole('link', { name: 'alice' }).click();

  const why = page.getByText('7 of its 12 calls (58.3%) were rejected, by acme of org');
  await expect(why).toBeVisible();
  await expect(panel(page, 'Limit')).toContainText('the key that the caller names, such as acme');
  await expectAccessible(page);
  await shoot(page, 'key');
  await why.getByRole('link', { name: 'acme' }).click();
  await expect(
    page.getByText('That was under the policy’s own limit (1/h, burst 5).'),
  ).toBeVisible();
});

test('rejections after a raise count, though they share a step with it', async ({
  page,
  server,
  signIn,
  startService,
}) => {
  const service = await startService({ raised: { ...SLOW, plans: { pro: { capacity: 9 } } } });
  await service.take('raised', 'acme', 10);
  await untilCounted(server, 'raised', 10);
  await server.api.post('/policies/raised/overrides', { key: 'acme', capacity: 24 });
  await service.take('raised', 'acme', 80);
  await signIn();
  await page.goto('/key/?policy=raised&key=acme&window=24h');
  await expect(
    page.getByText('60 of its 80 calls (75%) were rejected since the last change'),
  ).toBeVisible();
  await expect(page.getByRole('list', { name: 'Causes' }).getByRole('listitem')).toHaveText([
    /^Exhausted60.*under an override \(1\/h, burst 24\)$/,
    /^Exhausted6.*under the policy’s own limit \(1\/h, burst 4\)\. Not its limit now$/,
  ]);
  await shoot(page, 'raised');
});

test('a page names the limit of the time, and one span in every panel', async ({
  page,
  server,
  signIn,
  startService,
}) => {
  const service = await startService({ tiers: { ...SLOW, plans: { free: { capacity: 2 } } } });
  await service.take('tiers', 'acme', 9, { plan: 'free' });
  await untilCounted(server, 'tiers', 9);
  await signIn();
  await page.goto('/policy/?name=tiers');
  await expect(panel(page, 'Diagnosis')).toContainText('Plan free: The burst is too small');
  await shoot(page, 'plans');

  await server.api.post('/policies/tiers/overrides', { key: 'acme', capacity: 50 });
  await expect(panel(page, 'Keys')).toContainText('Was 1/h, burst 2freeNow 1/h, burst 50');
  await expect(panel(page, 'Diagnosis')).toContainText('7 calls were rejected under plan free');
  await expect(panel(page, 'Diagnosis')).not.toContainText('Limit fits');

  await page.goto(`/policy/?name=tiers&window=7d`);
  const { from } = await server.api.get('/policies/tiers/usage?window=7d');
  const day = new Date(from).toLocaleDateString('en', { month: 'short', day: 'numeric' });
  for (const name of ['Traffic', 'Keys', 'Decided in process'])
    await expect(panel(page, name)).toContainText(new RegExp(`Since ${day}, (\\d{4}, )?\\d\\d:00`));
  await expect(panel(page, 'Diagnosis')).toContainText('This covers only the time since');
  await shoot(page, 'week');
});

test.describe('away from UTC', () => {
  test.use({ timezoneId: 'Asia/Kolkata' });

  test('dates are picked in the browser’s zone, and a range that is not kept says so', async ({
    page,
    signIn,
    startService,
  }) => {
    await startService({ dated: SLOW });
    await signIn();
    await page.goto('/policy/?name=dated');
    await button(page, 'Choose dates').click();
    await field(page, 'Start date').fill('2020-01-05');
    await field(page, 'Start time').fill('');
    await field(page, 'End date').fill('2020-01-04');
    await field(page, 'End time').fill('');
    await button(page, 'Show').click();
    await expect(page.getByText('End date must be after the start')).toBeVisible();
    await expectAccessible(page);
    await shoot(page, 'dates');

    await field(page, 'End date').fill('2020-01-06');
    await confirm(page, 'Show');
    expect(Object.fromEntries(new URL(page.url()).searchParams)).toEqual({
      name: 'dated',
      from: '2020-01-04T18:30:00.000Z',
      to: '2020-01-06T18:30:00.000Z',
    });
    await expect(button(page, 'Jan 5, 2020, 00:00 – Jan 7, 00:00')).toBeVisible();
    await expect(page.getByText('This range is no longer kept.')).toBeVisible();
    await expect(panel(page, 'Keys')).toContainText('No longer kept');
    await shoot(page, 'not-kept');

    await button(page, 'Choose dates').click();
    await confirm(page, 'Today');
    await expect(page).toHaveURL(/from=[\d-]+T18%3A30/);
    await expect(page.getByText('no longer kept')).toHaveCount(0);
  });
});

test('the column that keys are ordered by is in view', async ({ page, signIn, startService }) => {
  const service = await startService({ ordered: SLOW });
  await service.take('ordered', 'acme', 6);
  await signIn();
  const columns = {
    calls: 'Admitted',
    peakUsed: 'Peak use',
    waited: 'Delayed',
    limited: 'Rejected',
  };
  for (const width of [1280, 390]) {
    await page.setViewportSize({ width, height: 1400 });
    await page.goto('/policy/?name=ordered');
    for (const [order, name] of Object.entries(columns)) {
      await field(page, 'Order').selectOption(order);
      await expect(panel(page, 'Keys').getByRole('columnheader', { name })).toBeInViewport();
    }
  }
  await shoot(page, 'phone');
});

test('on a phone, a replay’s result comes into view above the footer', async ({
  page,
  server,
  signIn,
  startService,
}) => {
  const service = await startService({ pocket: SLOW });
  await service.take('pocket', 'acme', 9);
  await untilCounted(server, 'pocket', 9);
  await signIn();
  await page.setViewportSize({ width: 390, height: 664 });
  await page.goto('/key/?policy=pocket&key=acme');
  await button(page, 'Raise for an hour').click();
  await button(page, 'Replay traffic').click();
  const figure = panel(page, 'Replay result').getByRole('definition').nth(1);
  await expect(figure).toBeInViewport();
  const [result, save] = [
    await figure.boundingBox(),
    await button(page, 'Save limit').boundingBox(),
  ];
  expect(result!.y + result!.height).toBeLessThan(save!.y - 12);
  await shoot(page, 'replay');
});

test('a policy shows the share decided in process, and why the rest asked', async ({
  page,
  server,
  signIn,
}) => {
  await server.api.put('/policies/checked', SLOW);
  for (let call = 0; call < 3; call++)
    await server.api.post('/check', { policy: 'checked', key: 'a' });
  await signIn();
  await page.goto('/policy/?name=checked');
  await expect(panel(page, 'Decided in process')).toContainText(
    /0% of 3 decisions3 waited for the server:No allowance3/,
  );
});

test('an address with no key says so', async ({ page, signIn }) => {
  await signIn();
  for (const address of ['/key/', '/key/?policy=api']) {
    await page.goto(address);
    await expect(page.getByText('This address names no key')).toBeVisible();
  }
});

test('a policy whose calls have costs is shown in tokens', async ({
  page,
  server,
  signIn,
  startService,
}) => {
  const service = await startService({ llm: { capacity: 50_000, refill: 20_000 } });
  await service.take('llm', 'acme', 3, { cost: 1200 });
  await untilCounted(server, 'llm', 3);
  await signIn();
  for (const address of ['/policy/?name=llm', '/key/?policy=llm&key=acme']) {
    await page.goto(address);
    await expect(page.getByText('20,000 tokens a second')).toBeVisible();
    await expect(page.getByRole('main')).toContainText('Tokens admitted3,600');
  }
});
