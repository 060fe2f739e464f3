import {
  button,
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

test('a key’s page explains its rejections, and each remedy reaches the service', async ({
  page,
  server,
  signIn,
  startService,
}) => {
  const service = await startService({ support: { ...SLOW, plans: { pro: { capacity: 100 } } } });
  await service.take('support', 'acme', 10);
  await service.take('support', 'acme', 1, { cost: 5 });
  const admitted = () => service.admitted('support', 'acme', 20);
  await signIn('admin');
  await page.goto('/key/?policy=support&key=acme');

  await expect(
    page.getByText(
      '7 of its 11 calls (63.6%) were rejected, most often because the bucket had too few tokens.',
    ),
  ).toBeVisible();
  await expect(page.getByRole('list', { name: 'Causes' })).toHaveText(
    /^Exhausted6.*own limit \(1\/h, burst 4\)Too costly1/,
  );
  await expect(panel(page, 'Tokens now')).toContainText('0 of 4');
  const applying = panel(page, 'Limit').getByRole('listitem').first();
  await expect(applying).toContainText('The policy’s own limit');
  await expectAccessible(page);

  await chooseFromMenu(page, 'More actions', 'Refill now');
  await confirm(page, 'Refill');
  await expect(panel(page, 'Tokens now')).toContainText('4 of 4');
  expect(await admitted()).toBe(4);

  await button(page, 'Raise for an hour').click();
  await confirm(page, 'Save limit');
  await expect(applying).toContainText(
    /Temporary override applies2\/h, burst 8 · ends in (5\d min|1 h)/,
  );
  expect(await admitted()).toBe(4);

  await chooseFromMenu(page, 'More actions', 'Change plan');
  await expect(page.getByRole('dialog')).toContainText('keeps its temporary override');
  await confirm(page, 'Save limit');
  await button(page, 'Remove the temporary override').click();
  await confirm(page, 'Remove');
  await expect(applying).toContainText('Override, to plan pro');
  expect(await admitted()).toBe(20);

  await chooseFromMenu(page, 'More actions', 'Block');
  await confirm(page, 'Block');
  await expect(applying).toContainText('ends when lifted');
  expect(await service.take('support', 'acme')).toMatchObject([{ reason: 'blocked' }]);
  await button(page, 'Unblock').click();
  await confirm(page, 'Unblock');
  await expect(applying).toContainText('Override, to plan pro');

  await chooseFromMenu(page, 'More actions', 'Send a test call');
  await button(page, 'Send').click();
  await expect(page.getByRole('dialog')).toContainText(/Admitted\d+ of 100 tokens remain/);
  await page.keyboard.press('Escape');
  await expect(button(page, 'More actions')).toBeFocused();

  await chooseFromMenu(page, 'More actions', 'Erase its data');
  await confirm(page, 'Erase');
  await expect(applying).toContainText('The policy’s own limit');
  expect((await server.api.get('/policies/support/overrides')).items).toEqual([]);

  await page.goto('/policy/?name=support&tab=history');
  await expect(panel(page, 'History')).toContainText('erased a key of support');
  await page
    .getByRole('button', { name: /added an override to/ })
    .first()
    .click();
  await expect(panel(page, 'History')).not.toContainText('acme');
});

test('the suggested limit is ready to apply', async ({ page, server, signIn, startService }) => {
  const service = await startService({ bursty: { capacity: 10, refill: 10, per: '1h' } });
  await service.take('bursty', 'acme', 18);
  await untilCounted(server, 'bursty', 18);
  await signIn();
  await page.goto('/key/?policy=bursty&key=acme&target=0');
  const diagnosis = panel(page, 'Diagnosis');
  await expect(diagnosis).toContainText('Burst too small');
  const { suggestion } = await server.api.get(
    '/policies/bursty/diagnosis?key=acme&rejectionShare=0',
  );

  await button(diagnosis, 'Review and apply').click();
  await button(page, 'Replay traffic').click();
  await expect(panel(page, 'Replay result')).toContainText(/With this change0/);
  await confirm(page, 'Save limit');
  await expect(diagnosis).toContainText('Today’s limit fits the demand');
  expect((await server.api.get('/policies/bursty/overrides')).items).toMatchObject([
    suggestion.limit,
  ]);

  expect(await service.admitted('bursty', 'acme', 3)).toBe(3);
  await expect(
    page.getByText('None of its 3 calls was rejected since the last change'),
  ).toBeVisible();
});

test('a limit is edited from the plan that the key’s callers name', async ({
  page,
  signIn,
  startService,
}) => {
  const service = await startService({ tiered: { ...SLOW, plans: { pro: { capacity: 7 } } } });
  await service.take('tiered', 'acme', 9, { plan: 'pro' });
  await signIn();
  await page.goto('/policy/?name=tiered');
  await button(panel(page, 'Keys'), 'Change limit of acme').click();
  await expect(field(page, 'Capacity')).toHaveValue('7');
});

test('awkward keys stay text, and each one’s link and editor reach that very key', async ({
  page,
  server,
  signIn,
  startService,
}) => {
  const shown = new Map([
    ['<b>x</b><img src=x>', '<b>x</b><img src=x>'],
    ['__proto__', '__proto__'],
    ['=1+1&key=a/b?c#d%20"\'', '=1+1&key=a/b?c#d%20"\''],
    ['line\nbreak\0 ', 'lineU+000AbreakU+0000U+0020'],
    ['\u202Eright-to-left', 'U+202Eright-to-left'],
  ]);
  const service = await startService({ awkward: SLOW });
  for (const key of shown.keys()) await service.take('awkward', key, 5);
  await signIn();
  await page.goto('/policy/?name=awkward');

  for (const [key, text] of shown) {
    await panel(page, 'Keys').getByRole('link').filter({ hasText: text }).click();
    await expect(page.getByRole('heading', { level: 1 })).toHaveText(text);
    await expect(page.getByText('1 of its 5 calls')).toBeVisible();
    await button(page, 'Raise for an hour').click();
    await confirm(page, 'Save limit');
    await expect(panel(page, 'History')).toContainText(text);
    await expect(page.locator('main b, main img')).toHaveCount(0);
    expect(await server.api.post('/policies/awkward/keys/lookup', { key })).toMatchObject({
      limit: { capacity: 8 },
    });
    await page.goBack();
  }
});

test('a pasted secret finds its key, and never reaches a URL', async ({
  page,
  signIn,
  startService,
}) => {
  const service = await startService({ secrets: { ...SLOW, secretKeys: true } });
  await service.take('secrets', 'made-up-credential', 6);
  await signIn('viewer');
  const urls: string[] = [];
  page.on('request', (request) => urls.push(request.url()));
  await page.goto('/policy/?name=secrets');
  await button(page, 'Look up a key').click();
  await field(page, 'Key').fill('made-up-credential');
  await confirm(page, 'Open');
  await expect(page.getByText('2 of its 6 calls')).toBeVisible();

  await page.keyboard.press('Control+k');
  await page.getByRole('combobox', { name: 'Find a policy' }).fill('made-up-credential');
  await page.getByRole('option', { name: /sha256:/ }).click();
  await expect(page.getByRole('dialog')).toBeHidden();
  expect(urls.join() + page.url() + (await page.content())).not.toContain('made-up-credential');
});
