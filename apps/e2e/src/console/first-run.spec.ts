import { startNode, startServer } from '@spillway/testbed';
import { codeBlocks } from '../sdk/testing/code-blocks';
import { button, confirm, expect, expectAccessible, field, panel, test } from './testing/fixtures';

test('a first start leads from the printed link to a live change, as Getting started says', async ({
  page,
}) => {
  const server = await startServer();
  const [link] = await server.child.untilOutput(/http:\S+\/setup\/#token=[\w-]+/);

  await page.goto(server.url);
  await expect(page.getByText('There is no admin yet')).toBeVisible();
  await page.goto(link);
  await field(page, 'Name').fill('First admin');
  await field(page, 'E-mail').fill('admin@example.com');
  await field(page, 'Password').fill('short');
  await button(page, 'Create admin').click();
  await expect(page.getByText('Password must be at least 12 characters')).toBeVisible();
  await expectAccessible(page);
  await field(page, 'Password').fill('long enough to be safe');
  await page.keyboard.press('Enter');

  await expect(page.getByRole('heading', { name: 'Welcome to Spillway' })).toBeVisible();
  await button(page, 'Create token').click();
  await expect(page.getByText('Copy it now')).toBeVisible();
  await expect(page.getByText('Waiting for a new service')).toBeVisible();
  await expectAccessible(page);

  // The snippet runs exactly as the page shows it, with the variables of the page's command.
  const snippet = await page.getByRole('group', { name: 'Snippet' }).innerText();
  const command = await page.getByRole('group', { name: 'Run command' }).innerText();
  expect(codeBlocks('docs/getting-started.md', 'js')[0]!.code.trim()).toBe(snippet.trim());
  const env = Object.fromEntries([...command.matchAll(/(\w+)=(\S+)/g)].map(([, ...pair]) => pair));
  const service = startNode(snippet, [], { nodeArgs: ['--input-type=module', '--eval'], env });

  await expect(page.getByText('my-service is connected')).toBeVisible();
  await button(page, 'See its traffic').click();
  await expect(panel(page, 'Most exhausted keys')).toContainText('customer-1');

  await button(panel(page, 'Most exhausted keys'), 'Change limit of customer-1').click();
  await field(page, 'Refill').fill('25');
  await confirm(page, 'Save limit');
  await expect(page.getByText('Live on 1 of 1 instance')).toBeVisible();
  await service.untilOutput(/retry in .*\n(admitted\n){5}/);

  await page.goto('about:blank');
  await service.stop();
  await server.stop();
});
