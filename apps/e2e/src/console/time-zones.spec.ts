import { button, confirm, expect, field, panel, SLOW, test } from './testing/fixtures';

// One is 14 hours ahead of UTC and one 9½ behind, so at any hour one of them is on another day.
for (const [timezoneId, offset, offsetHours] of [
  ['Pacific/Kiritimati', '+14', 14],
  ['Pacific/Marquesas', '-9:30', -9.5],
] as const) {
  test.describe(`a browser in ${timezoneId}`, () => {
    test.use({ timezoneId });
    const offsetMs = offsetHours * 3_600_000;
    const onTheWall = (epochMs: number) => new Date(epochMs + offsetMs).toISOString();
    const policy = timezoneId.slice('Pacific/'.length).toLowerCase();

    test('reads and types times on its own clock', async ({
      page,
      server,
      signIn,
      startService,
    }) => {
      const service = await startService({ [policy]: SLOW });
      await service.take(policy, 'acme', 5);
      await signIn();

      await page.goto(`/policy/?name=${policy}&tab=overrides`);
      await button(page, 'Add override').click();
      await field(page, 'Key').fill('acme');
      await field(page, 'Capacity').fill('9');
      await field(page, 'Lasts').selectOption('Until a set time');
      await page.getByRole('dialog').locator('[type=datetime-local]').fill('2099-03-01T00:15');
      await confirm(page, 'Save limit');
      const [{ expiresAt }] = (await server.api.get(`/policies/${policy}/overrides`)).items;
      expect(onTheWall(Date.parse(expiresAt))).toBe('2099-03-01T00:15:00.000Z');

      const [{ at }] = (await server.api.get(`/audit?policy=${policy}&key=acme`)).items;
      const changedAtMs = Date.parse(at);
      const entries = panel(page, 'Changes').getByRole('listitem');
      await page.goto(`/audit/?policy=${policy}&key=acme`);
      await field(page, 'From').fill(onTheWall(changedAtMs + 86_400_000).slice(0, 10));
      await expect(page.getByText('None matches these filters')).toBeVisible();
      await field(page, 'From').fill(onTheWall(changedAtMs).slice(0, 10));
      await field(page, 'To').fill(onTheWall(changedAtMs).slice(0, 10));
      await expect(page).toHaveURL(/&to=/);
      await entries.getByRole('button').first().click();
      await expect(entries).toContainText(`${onTheWall(changedAtMs).slice(11, 19)} GMT${offset}`);
      await expect(entries).toContainText(/Mar 1, 2099(,| at) 00:15/);

      // The address holds instants, so a link shows the same span in every zone.
      const fromMs = Math.floor(changedAtMs / 60_000) * 60_000 - 120_000;
      const [from, to] = [fromMs, fromMs + 300_000].map((ms) => new Date(ms).toISOString());
      await page.goto(`/policy/?name=${policy}&from=${from}&to=${to}`);
      const figure = panel(page, 'Traffic').getByRole('figure');
      await figure.press('Home');
      await expect(figure).toContainText(onTheWall(fromMs).slice(11, 19));
    });
  });
}
