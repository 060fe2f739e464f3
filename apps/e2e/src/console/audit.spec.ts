import { button, expect, expectAccessible, field, panel, SLOW, test } from './testing/fixtures';

test('the audit is searched by part of a name, a deleted policy, an action and a number', async ({
  page,
  server,
  signIn,
}) => {
  const token = await server.api.createToken('operator', 'Nightly Cleanup');
  await server.api.put('/policies/retired', SLOW);
  const { body } = await server.api.request('DELETE', '/policies/retired', {
    headers: { authorization: `Bearer ${token}` },
  });
  const { auditId } = body.change;
  await signIn('viewer');
  await page.goto('/audit/');
  const entries = panel(page, 'Changes').getByRole('listitem');
  const deletion = [new RegExp(`^Nightly Cleanup deleted policy retired.*#${auditId}$`)];

  await field(page, 'E-mail or token name').fill('cleanup');
  await expect(entries).toHaveText(deletion);
  await button(page, 'Clear filters').click();

  await field(page, 'Policy').selectOption('retired (deleted)');
  await expect(entries).toHaveCount(2);
  await field(page, 'Action').selectOption('Policy: delete');
  await expect(entries).toHaveText(deletion);
  await expectAccessible(page);
  await button(page, 'Clear filters').click();

  await field(page, 'Entry number').fill('latest');
  await expect(page.getByText('That is no entry number')).toBeVisible();
  await field(page, 'Entry number').fill(`#${auditId}`);
  await expect(entries).toHaveText(deletion);
});
