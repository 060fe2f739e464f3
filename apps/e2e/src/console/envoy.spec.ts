import { connectAsEnvoy, descriptorOf, startServer } from '@spillway/testbed';
import {
  button,
  confirm,
  expect,
  expectAccessible,
  field,
  panel,
  test as base,
} from './testing/fixtures';

const test = base.extend({
  server: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads the parameter's pattern
    async ({}, use) => {
      const server = await startServer({ env: { SPILLWAY_ENVOY_PORT: '0' } });
      await use({ ...server, replicas: [server] });
      await server.kill();
    },
    { scope: 'worker', timeout: 180_000 },
  ],
} as never) as typeof base;

test('a descriptor that matches nothing is listed, and leads to its policy', async ({
  page,
  server,
  signIn,
}) => {
  const envoy = await connectAsEnvoy((await server.api.get('/envoy')).port, server.adminToken);
  const ask = async (text: string) =>
    (await envoy.ask({ domain: 'edge', descriptors: [descriptorOf(text)] })).overallCode;
  await Promise.all(['generic_key=checkout remote_address=192.0.2.1', 'api_key=secret'].map(ask));
  await signIn();
  await page.goto('/policies/');
  const row = panel(page, 'Not limited').getByRole('row', {
    name: /edge: generic_key, remote_address/,
  });
  await expect(row).toBeVisible({ timeout: 30_000 });
  await expectAccessible(page);

  await button(row, 'Limit these').click();
  await field(panel(page, 'Limit'), 'Name').fill('checkout');
  await field(page.getByRole('group', { name: 'entry generic_key' }), 'Value').fill('checkout');
  await expect(panel(page, 'In words')).toContainText('edge: generic_key=checkout, remote_address');
  await button(page, 'Review and create').click();
  await confirm(page, 'Create');

  await page.goto('/policy/?name=checkout&tab=edit');
  await field(panel(page, 'Limit'), 'Capacity').fill('0');
  await button(page, 'Review and save').click();
  await confirm(page, 'Save');
  expect(await ask('generic_key=checkout remote_address=192.0.2.1')).toBe('OVER_LIMIT');
  envoy.channel.close();
});
