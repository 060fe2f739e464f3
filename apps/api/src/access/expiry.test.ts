import { durationMs, LIVE_PATH } from '@spillway/contracts';
import { afterEach, expect, it, vi } from 'vitest';
import { describeOnEachDatabase, useTestApi } from '../testing';
import { InvitationsService } from './invitations.service';
import { Browser, tokenOf } from './testing/browser';

const MINUTE_MS = 60_000;
const password = 'a password of some length';

describeOnEachDatabase('Expiry', (kind) => {
  const api = useTestApi(kind);
  const statusOf = async (path: string, body: object) =>
    (await new Browser(api.serverUrl).request('POST', path, { body })).status;

  /** Only the date moves: timers, sockets and the database go on as they are. */
  function moveClockTo(epochMs: number) {
    if (!vi.isFakeTimers()) vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true });
    vi.setSystemTime(epochMs);
  }
  afterEach(() => void vi.useRealTimers());

  const invite = (email: string) => api.post('/users', { email, role: 'viewer' });

  it.each([
    {
      purpose: 'set-up',
      lasts: '1d',
      path: '/session/setup',
      fields: { email: 'first@example.com', password },
      make: async () => (await api.provider(InvitationsService).setupLink())!,
    },
    {
      purpose: 'invitation',
      lasts: '7d',
      path: '/session/invite',
      fields: { password },
      make: async () => (await invite('invited@example.com')).link,
    },
    {
      purpose: 'reset',
      lasts: '7d',
      path: '/session/invite',
      fields: { password },
      async make() {
        const { user } = await invite('forgetful@example.com');
        return (await api.post(`/users/${user.id}/password-reset`)).link;
      },
    },
    {
      purpose: 'sign-in',
      lasts: '1h',
      path: '/session/link',
      fields: {},
      make: () => api.post('/sign-in-links', { email: 'link@example.com', role: 'viewer' }),
    },
  ])('ends a $purpose link after $lasts', async ({ lasts, path, fields, make }) => {
    const token = tokenOf(await make());
    const endMs = Date.now() + durationMs(lasts);

    moveClockTo(endMs - MINUTE_MS);
    expect(await statusOf('/links/inspect', { token })).toBe(200);
    moveClockTo(endMs + MINUTE_MS);
    expect(await statusOf('/links/inspect', { token })).toBe(410);
    expect(await statusOf(path, { ...fields, token })).toBe(410);
  });

  it('ends a session after 14 days, with the event stream that it opened', async () => {
    const browser = new Browser(api.serverUrl);
    const link = await api.post('/sign-in-links', { email: 'stays@example.com', role: 'viewer' });
    const { headers } = await browser.request('POST', '/session/link', {
      body: { token: tokenOf(link) },
    });
    expect(headers.get('set-cookie')).toContain(`Max-Age=${14 * 86_400};`);
    const endMs = Date.now() + durationMs('14d');

    moveClockTo(endMs - MINUTE_MS);
    const stream = await fetch(`${api.serverUrl}${LIVE_PATH}`, {
      headers: { cookie: browser.cookie },
    });
    expect(stream.status).toBe(200);
    moveClockTo(endMs + MINUTE_MS);
    expect((await browser.request('GET', '/policies')).status).toBe(401);
    expect(await browser.get('/session')).toMatchObject({ user: null, role: null });
    expect(await stream.text()).toContain('"reason":"revoked"');
  });
});
