import type { Page } from '@playwright/test';
import { startProxy } from '@spillway/testbed';
import { expect, expectLoaded, field, panel, SLOW, test } from './testing/fixtures';

function shownSeconds(page: Page): number {
  const params = new URL(page.url()).searchParams;
  return (Date.parse(params.get('to')!) - Date.parse(params.get('from')!)) / 1000;
}

test.describe('on a phone', () => {
  test.use({ viewport: { width: 390, height: 844 }, hasTouch: true });

  test('a finger reads a chart and zooms it, and long keys show where they differ', async ({
    page,
    signIn,
    startService,
  }) => {
    const service = await startService({ touched: SLOW });
    const keys = ['a', 'b'].map((id) => `tenant:europe-west:org-${id}:/api/v1/orders/export/all`);
    for (const key of keys) await service.take('touched', key, 5);
    await signIn('viewer');
    await page.goto('/policy/?name=touched');
    const figure = panel(page, 'Traffic').getByRole('figure');
    await expect(panel(page, 'Keys').getByRole('link')).toHaveText(keys);
    await expectLoaded(page);

    for (const key of keys) {
      const link = panel(page, 'Keys').getByRole('link', { name: key, exact: true });
      const isDifferenceInView = await link.evaluate((element, at) => {
        const [start, rest] = element.querySelectorAll('bdi');
        const letter = new Range();
        letter.setStart(rest!.firstChild!, at - start!.textContent.length);
        letter.setEnd(rest!.firstChild!, at - start!.textContent.length + 1);
        const ellipsisPx = 12;
        const { right } = letter.getBoundingClientRect();
        return right + ellipsisPx <= element.closest('td')!.getBoundingClientRect().right;
      }, 'tenant:europe-west:org-'.length);
      expect(isDifferenceInView).toBe(true);
    }

    await figure.scrollIntoViewIfNeeded();
    const { x, y, width } = (await figure.boundingBox())!;
    const at = (share: number) => ({ x: x + width * share, y: y + 60 });
    await page.touchscreen.tap(at(0.3).x, at(0.3).y);
    await expect(figure).toContainText(/\d\d:\d\d:\d\d/);
    expect(page.url()).not.toContain('from=');

    const browser = await page.context().newCDPSession(page);
    const touch = (type: 'touchStart' | 'touchMove' | 'touchEnd', ...shares: number[]) =>
      browser.send('Input.dispatchTouchEvent', { type, touchPoints: shares.map(at) });
    await touch('touchStart', 0.4);
    for (const share of [0.5, 0.6, 0.7]) await touch('touchMove', share);
    await touch('touchEnd');
    await expect(page).toHaveURL(/from=.*&to=/);
    expect(shownSeconds(page)).toBeGreaterThan(240);
    expect(shownSeconds(page)).toBeLessThan(400);
  });
});

test('the keyboard zooms a chart, and the range goes along to other pages', async ({
  page,
  signIn,
  startService,
}) => {
  const service = await startService({ ranged: SLOW });
  await service.take('ranged', 'ranged-key', 6);
  await signIn('viewer');
  await page.goto('/policy/?name=ranged&window=1h');
  const figure = panel(page, 'Traffic').getByRole('figure');
  await expect(panel(page, 'Keys')).toContainText('ranged-key');

  await figure.press('End');
  await expect(figure).toContainText('Rejected');
  await figure.press('Shift+PageUp');
  await figure.press('Enter');
  await expect(page).toHaveURL(/from=.*&to=/);
  expect(shownSeconds(page)).toBeGreaterThan(300);
  expect(shownSeconds(page)).toBeLessThan(500);
  await page.goBack();
  await expect(page.getByRole('radio', { name: '1h' })).toBeChecked();

  await page.keyboard.press('/');
  await field(page, 'Find a policy, a key or a page').fill('ranged-k');
  await page.getByRole('option', { name: /ranged-key/ }).click();
  await expect(page).toHaveURL(/\/key\/\?.*window=1h/);
  await page.getByRole('link', { name: 'Overview' }).click();
  await expect(page.getByRole('heading', { name: 'Overview' })).toBeVisible();
  await expect(page.getByRole('radio', { name: '1h' })).toBeChecked();

  await panel(page, 'When keys were exhausted')
    .getByRole('img', { name: /^Exhausted/ })
    .first()
    .press('+');
  await expect(page).toHaveURL(/from=.*&to=/);
  expect(shownSeconds(page)).toBeGreaterThan(800);
  expect(shownSeconds(page)).toBeLessThan(1000);

  // The audit's days are no range.
  await page.goto('/audit/?from=2020-01-01&to=2020-01-02');
  await expect(page.getByRole('link', { name: 'Overview' })).toHaveAttribute('href', '/');
});

test('a page opened while the server is down goes on when it is back', async ({
  page,
  server,
  signIn,
  allowInConsole,
}) => {
  allowInConsole(/net::ERR_|status of 50[23]/);
  const email = await signIn();
  const { url: link } = await server.api.post('/sign-in-links', { email });
  const notAnswering = page.getByRole('heading', { name: 'Spillway is not answering' });

  // The files come, from a cache or a proxy, but no answer from the API.
  for (const address of ['/', link]) {
    await page.route('**/api/v1/**', (route) => route.fulfill({ status: 502 }));
    await page.goto(address);
    await expect(notAnswering).toBeVisible();
    await page.unrouteAll();
    await expect(page.getByRole('heading', { name: /^(Overview|Welcome)/ })).toBeVisible();
  }

  const proxy = await startProxy(server.port);
  await page.goto(`${proxy.url}/instances/`);
  await expect(page.getByRole('heading', { name: 'Instances', level: 1 })).toBeVisible();
  await expectLoaded(page);
  proxy.refuse();
  await expect(page.getByText('Lost the server')).toBeVisible();
  await page.getByRole('link', { name: 'History', exact: true }).click();
  await expect(page.getByText('The page that you asked for opens when it is back')).toBeVisible();
  proxy.heal();
  await expect(page.getByRole('heading', { name: 'History', level: 1 })).toBeVisible();
  await page.goto('about:blank');
  await proxy.stop();
});
