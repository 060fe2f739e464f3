import { ApiClient } from '@spillway/testbed';
import type { IncomingMessage } from 'node:http';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { tablesToBackUp } from '../platform/backup/tables';
import { describeOnEachDatabase, useTestApi } from '../testing';
import { Authenticator } from './authenticator';
import { InvitationsService } from './invitations.service';
import { Browser, tokenOf } from './testing/browser';
import { describeEveryRoute } from './testing/every-route';
import { signInCases } from './testing/sign-in-cases';

const PASSWORD = 'café au lait, twice';

describeOnEachDatabase('Access', (kind) => {
  const api = useTestApi(kind);
  const browser = () => new Browser(api.serverUrl);
  const statusOf = async (client: ApiClient, method: string, path: string, body?: unknown) =>
    (await client.request(method, path, { body })).status;

  async function signedIn(email: string, role?: string) {
    const client = browser();
    const link = await api.post('/sign-in-links', { email, role });
    const { user } = await client.post('/session/link', { token: tokenOf(link) });
    return { client, user };
  }

  async function watch(headers: Record<string, string>) {
    const authenticator = api.provider(Authenticator);
    const actor = await authenticator.authorize(
      { method: 'GET', headers } as IncomingMessage,
      'viewer',
    );
    const onRevoked = vi.fn();
    authenticator.watch(actor, onRevoked);
    return onRevoked;
  }

  describe('the first admin', () => {
    it('is created once, and only with a link that the server made', async () => {
      const invitations = api.provider(InvitationsService);
      const links = [(await invitations.setupLink())!, (await invitations.setupLink())!];
      const person = { email: ' Root@Example.com', password: PASSWORD };
      expect(await browser().get('/session')).toMatchObject({ role: null, needsSetup: true });
      expect(
        await statusOf(browser(), 'POST', '/session/setup', { ...person, token: 'guess' }),
      ).toBe(410);

      const replies = await Promise.all(
        links.map((link) =>
          browser().request('POST', '/session/setup', {
            body: { ...person, token: tokenOf(link) },
          }),
        ),
      );
      expect(replies.map(({ status }) => status).sort()).toEqual([200, 410]);
      const { body, headers } = replies.find(({ status }) => status === 200)!;
      expect(body).toMatchObject({
        role: 'admin',
        user: { email: 'root@example.com' },
        needsSetup: false,
      });
      expect(headers.get('set-cookie')).toMatch(/HttpOnly; SameSite=Strict$/);
      expect(await invitations.setupLink()).toBeUndefined();
    });

    it('cannot be removed or demoted while there is no other', async () => {
      const [root] = (await api.get('/users')).items;
      const { user: second } = await signedIn('second@example.com', 'admin');
      const demote = ({ id }: { id: string }) =>
        statusOf(api, 'PATCH', `/users/${id}`, { role: 'viewer' });
      const statuses = await Promise.all([demote(root), demote(second)]);
      expect(statuses.toSorted()).toEqual([200, 409]);
      const last = statuses[0] === 409 ? root : second;
      expect(await statusOf(api, 'DELETE', `/users/${last.id}`)).toBe(409);
    });
  });

  describe('a password', () => {
    const email = 'ada@example.com';

    it('is chosen at an invitation, which works once and for nothing else', async () => {
      const { link } = await api.post('/users', { email, role: 'operator' });
      const token = tokenOf(link);
      expect(await browser().post('/links/inspect', { token })).toMatchObject({
        purpose: 'invite',
        user: { email },
      });
      expect(await statusOf(api, 'POST', '/users', { email, role: 'viewer' })).toBe(409);
      expect(await statusOf(browser(), 'POST', '/session/link', { token })).toBe(410);
      await expect(browser().post('/session/invite', { token, password: 'short' })).rejects.toThrow(
        'password: must be at least 12',
      );
      expect(await browser().post('/session/invite', { token, password: PASSWORD })).toMatchObject({
        role: 'operator',
      });
      expect(
        await statusOf(browser(), 'POST', '/session/invite', { token, password: PASSWORD }),
      ).toBe(410);
    });

    it('signs in however its accents were typed, and changing it ends other sessions', async () => {
      const here = browser();
      await here.post('/session', {
        email: email.toUpperCase(),
        password: PASSWORD.normalize('NFD'),
      });
      const { client: elsewhere } = await signedIn(email);
      await here.put('/session/password', {
        currentPassword: PASSWORD,
        newPassword: `${PASSWORD}!`,
      });
      expect((await here.get('/session')).role).toBe('operator');
      expect((await elsewhere.get('/session')).role).toBeNull();
      expect(await statusOf(browser(), 'POST', '/session', { email, password: PASSWORD })).toBe(
        401,
      );
    });

    it('stops working when it is reset, as do sessions and earlier links', async () => {
      const { client, user } = await signedIn(email);
      const earlier = await api.post('/sign-in-links', { email });
      const { link } = await api.post(`/users/${user.id}/password-reset`);
      expect(link.url).toContain(`${api.serverUrl}/invite/#token=`);
      expect((await client.get('/session')).role).toBeNull();
      expect(await statusOf(browser(), 'POST', '/session/link', { token: tokenOf(earlier) })).toBe(
        410,
      );
      expect(
        await statusOf(browser(), 'POST', '/session', { email, password: `${PASSWORD}!` }),
      ).toBe(401);
    });

    it.runIf(kind === 'embedded')(
      'can be wrong five times, whatever address a header claims',
      async () => {
        // No token may come back meanwhile, however slow the hashing.
        const clock = vi.spyOn(Date, 'now').mockReturnValue(Date.now());
        onTestFinished(() => clock.mockRestore());
        const guess = (_: unknown, index: number) =>
          browser().request('POST', '/session', {
            body: { email: 'nobody@example.com', password: 'wrong' },
            headers: { 'x-forwarded-for': `192.0.2.${index}` },
          });
        const replies = (await Promise.all(Array.from({ length: 7 }, guess))).sort(
          (a, b) => a.status - b.status,
        );
        expect(replies.map(({ status }) => status)).toEqual([401, 401, 401, 401, 401, 429, 429]);
        expect(Number(replies[6]!.headers.get('retry-after'))).toBeGreaterThan(0);
      },
    );
  });

  describe('a session', () => {
    it.each([
      [{ 'sec-fetch-site': 'cross-site' }, 403],
      [{ 'sec-fetch-site': 'same-site' }, 403],
      [{ origin: 'http://127.0.0.1:1' }, 403],
      [{ origin: 'null' }, 403],
      [{ 'sec-fetch-site': 'same-origin' }, 201],
    ])('answers a change sent with %o with %i', async (headers, status) => {
      const { client } = await signedIn('csrf@example.com', 'admin');
      const body = { name: 'made by a page', role: 'viewer' };
      expect((await client.request('POST', '/tokens', { body, headers })).status).toBe(status);
    });

    it('cannot be opened, or lent to a socket, by another site', async () => {
      const { client } = await signedIn('csrf@example.com');
      const origin = 'https://elsewhere.example';
      expect((await browser().request('POST', '/session', { headers: { origin } })).status).toBe(
        403,
      );
      const upgrade = { cookie: client.cookie, upgrade: 'websocket', host: 'here:4700' };
      await expect(watch({ ...upgrade, origin })).rejects.toMatchObject({ status: 403 });
      await expect(watch({ ...upgrade, origin: 'http://here:4700' })).resolves.toBeDefined();
    });

    it('cannot be made to spend tokens by a link or an image', async () => {
      const { client } = await signedIn('csrf@example.com');
      expect(await statusOf(client, 'GET', '/check?policy=api&key=acme')).toBe(403);
    });

    it('follows a change of role, and ends with its user', async () => {
      const { client, user } = await signedIn('grace@example.com', 'admin');
      const onDemoted = await watch({ cookie: client.cookie });
      await api.patch(`/users/${user.id}`, { role: 'viewer' });
      expect(onDemoted).toHaveBeenCalledOnce();
      expect(await statusOf(client, 'GET', '/users')).toBe(403);

      const onRemoved = await watch({ cookie: client.cookie });
      await api.delete(`/users/${user.id}`);
      expect(onRemoved).toHaveBeenCalledOnce();
      expect(await statusOf(client, 'GET', '/users')).toBe(401);
    });

    it('ends on the server at sign-out', async () => {
      const { client } = await signedIn('csrf@example.com');
      const { cookie } = client;
      await client.delete('/session');
      expect((await browser().request('GET', '/users', { headers: { cookie } })).status).toBe(401);
    });
  });

  describe('a token', () => {
    const create = (fields = {}) => api.post('/tokens', { name: 'ci', role: 'viewer', ...fields });

    it('shows its last use, and ends at once when revoked', async () => {
      const { id, token, lastUsedAt } = await create();
      expect(lastUsedAt).toBeNull();
      const onRevoked = await watch({ authorization: `bearer ${token}` });
      await api.runJob('token-use');
      expect((await api.get('/tokens?limit=1')).items).toMatchObject([
        { id, lastUsedAt: expect.any(String) },
      ]);

      await api.delete(`/tokens/${id}`);
      expect(onRevoked).toHaveBeenCalledOnce();
      expect(await statusOf(new ApiClient(api.serverUrl, token), 'GET', '/users')).toBe(401);
    });

    it('ends when another replica revokes it and no notice arrives', async () => {
      const { id, token } = await create();
      const onRevoked = await watch({ authorization: `Bearer ${token}` });
      await api.database.prisma.apiToken.delete({ where: { id } });
      await api.runJob('credentials');
      expect(onRevoked).toHaveBeenCalledOnce();
    });

    it('ends when it expires', async () => {
      const { token, expiresAt } = await create({ expiresIn: '1h' });
      const onRevoked = await watch({ authorization: `Bearer ${token}` });
      const clock = vi.spyOn(Date, 'now').mockReturnValue(Date.parse(expiresAt));
      await api.runJob('credentials');
      const refusal = await watch({ authorization: `Bearer ${token}` }).catch((problem) => problem);
      clock.mockRestore();
      expect(onRevoked).toHaveBeenCalledOnce();
      expect(refusal).toMatchObject({ status: 401 });
    });

    it.each([
      [{ role: 'admin', policies: ['api'] }, 'policies'],
      [{ policies: [] }, 'policies'],
      [{ expiresAt: '2020-01-01T00:00:00Z' }, 'expiresAt'],
      [{ name: 'a\u0000b' }, 'name'],
      [{ polices: ['api'] }, 'polices'],
    ])('is refused with %j, naming %s', async (fields, field) => {
      await expect(create(fields)).rejects.toThrow(`"detail":"${field}: `);
    });

    it('is listed exactly once across pages', async () => {
      await Promise.all([create(), create(), create()]);
      const paged = [];
      for (let cursor = ''; cursor !== null;) {
        const page = await api.get(`/tokens?limit=2&cursor=${cursor}`);
        paged.push(...page.items.map(({ id }: any) => id));
        cursor = page.nextCursor;
      }
      expect(paged).toEqual((await api.get('/tokens')).items.map(({ id }: any) => id));
      expect(paged.length).toBeGreaterThan(2);
    });
  });

  it('stores and logs no secret, and audits who was let in', async () => {
    const { token } = await api.post('/tokens', { name: 'audited', role: 'viewer' });
    const { client } = await signedIn('csrf@example.com');
    const link = await api.post('/sign-in-links', { email: 'csrf@example.com' });
    let everything = api.logs.join('');
    for (const name of [
      'sessions',
      'access_links',
      ...(await tablesToBackUp(api.database)).map(({ name }) => name),
    ]) {
      everything += JSON.stringify(await api.database.query(`SELECT * FROM "${name}"`));
    }
    expect(everything).toContain('audited');
    for (const secret of [token, api.token, PASSWORD, tokenOf(link), client.cookie.split('=')[1]]) {
      expect(everything).not.toContain(secret);
    }
    const actions = (await api.get('/audit')).items.map(({ action }: any) => action);
    expect(actions).toEqual(
      expect.arrayContaining(['user.set-up', 'user.remove', 'token.create', 'token.revoke']),
    );
  });

  signInCases(api);
  describeEveryRoute(api);
});
