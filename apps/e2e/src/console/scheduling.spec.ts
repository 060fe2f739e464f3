import { button, confirm, expect, expectAccessible, panel, test } from './testing/fixtures';

const QUEUED = { capacity: 1, refill: 20, whenEmpty: 'wait', maxWait: '1m' } as const;

test('a pause shows on its key’s page, and lifting it frees the calls that wait', async ({
  page,
  server,
  signIn,
  startService,
}) => {
  const service = await startService({ provider: QUEUED });
  await service.take('provider', 'main', 10, { priority: 'low' });
  await server.api.post('/check/pause', { policy: 'provider', key: 'main', duration: '50s' });
  await signIn('support');
  await page.goto('/key/?policy=provider&key=main');
  await expect(page.getByText(/^Paused for another \d+/)).toBeVisible();
  await expectAccessible(page);

  const waiting = service.take('provider', 'main', 1, { priority: 'high' });
  await button(page, 'Lift the pause').click();
  await confirm(page, 'Lift the pause');
  expect(await waiting).toMatchObject([{ allowed: true }]);
  expect((await waiting)[0]!.waitedMs).toBeLessThan(30_000);
  await expect(page.getByText(/^Paused for another/)).toBeHidden();
  await expect(panel(page, 'History')).toContainText('lifted the pause of');

  await page.goto('/policy/?name=provider');
  const priorities = panel(page, 'By priority');
  await expect(priorities.getByRole('columnheader')).toHaveText(['High', 'Low']);
  await expect(priorities.getByRole('row', { name: /Calls that waited/ })).toHaveText(/waited1\d$/);
  await expectAccessible(page);

  await server.api.patch('/policies/provider', { maxConcurrent: 2 });
  await expect(page.getByText('The cap on calls at once does not hold in checkout')).toBeVisible();
});
