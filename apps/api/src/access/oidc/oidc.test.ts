import { OIDC_PATH } from '@spillway/contracts';
import { freePort, startOidcProvider, type OidcProvider } from '@spillway/testbed';
import { afterEach, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { maintenanceOn } from '../../commands/maintenance';
import { Settings } from '../../platform';
import { describeOnEachDatabase, startTestApi, type TestApi } from '../../testing';
import { Browser, tokenOf } from '../testing/browser';
import { Visitor } from '../testing/visitor';

const HOUR_MS = 3_600_000;
const password = 'a password of some length';

describeOnEachDatabase('Single sign-on', (kind) => {
  let api: TestApi;
  let provider: OidcProvider;
  const visitor = () => new Visitor(api.serverUrl);
  const statusOf = async (path: string, body: object) =>
    (await new Browser(api.serverUrl).request('POST', path, { body })).status;

  function person(subject: string, claims: object = {}) {
    const usual = { email: `${subject}@example.com`, email_verified: true, groups: ['staff'] };
    provider.people.set(subject, { ...usual, ...claims });
    return subject;
  }

  async function withPassword(email: string, role: string) {
    const { link, user } = await api.post('/users', { email, role });
    const browser = new Browser(api.serverUrl);
    await browser.post('/session/invite', { token: tokenOf(link), password });
    return { browser, user };
  }

  function moveClockBy(ms: number) {
    vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true, now: Date.now() + ms });
  }

  beforeAll(async () => {
    const PORT = String(await freePort());
    provider = await startOidcProvider(`http://127.0.0.1:${PORT}`);
    const SPILLWAY_OIDC_ROLES = 'sre=admin,staff=viewer,help=support';
    api = await startTestApi(kind, { ...provider.env, PORT, SPILLWAY_OIDC_ROLES });
    return () => Promise.all([api.stop(), provider.stop()]);
  }, 120_000);

  afterEach(() => {
    provider.forge = undefined;
    vi.useRealTimers();
  });

  it('sends the browser off with PKCE, a state and a nonce', async () => {
    const { searchParams } = new URL(await visitor().follow(OIDC_PATH));
    expect(Object.fromEntries(searchParams)).toMatchObject({
      response_type: 'code',
      scope: 'openid email profile groups',
      code_challenge_method: 'S256',
      state: expect.stringMatching(/^.{43}$/),
      nonce: expect.stringMatching(/^.{43}$/),
    });
  });

  it.each([
    ['/key/?policy=api&key=a%20b', '/key/?policy=api&key=a%20b'],
    ['https://elsewhere.invalid/', '/'],
    ['//elsewhere.invalid/', '/'],
    ['/\\elsewhere.invalid/', '/'],
    ['/.//elsewhere.invalid/', '/'],
    ['/api/v1/session/oidc', '/'],
  ])('asked to return to %s, ends on %s', async (returnTo, page) => {
    const browser = visitor();
    const end = await browser.follow(await browser.answerFor(person('returns'), returnTo));
    expect(end).toBe(api.serverUrl + page);
  });

  it('follows groups, name and address at each sign-in, and with no role ends every session', async () => {
    const first = visitor();
    const { user } = await first.signIn(person('ada', { name: 'Ada', groups: ['staff', 'sre'] }));
    expect(user).toMatchObject({ name: 'Ada', role: 'admin', singleSignOn: true });

    person('ada', { name: 'Ada L', email: 'lovelace@example.com', groups: ['help'] });
    expect((await visitor().signIn('ada')).user).toMatchObject({
      id: user.id,
      name: 'Ada L',
      email: 'lovelace@example.com',
      role: 'support',
    });
    expect((await first.session()).role).toBe('support');
    const { items } = await api.get('/audit?action=user.follow-provider');
    expect(items).toMatchObject([{ before: { role: 'admin' }, after: { role: 'support' } }]);

    const refused = visitor();
    expect(await refused.signIn(person('ada', { groups: ['alumni'] }))).toMatchObject({
      user: null,
      signInProblem: expect.stringMatching(/has no role.*none of your groups: "alumni"/),
    });
    expect((await refused.session()).signInProblem).toBeNull();
    expect((await first.session()).user).toBeNull();
  });

  it('gives the command a way back in when the groups leave no admin', async () => {
    await visitor().signIn(person('demoted'));
    const maintenance = maintenanceOn(api.database, new Settings(api.environment));
    const token = tokenOf({ url: await maintenance.resetPassword('demoted@example.com') });
    const body = { token, email: 'demoted@example.com', password };
    expect((await new Browser(api.serverUrl).post('/session/setup', body)).role).toBe('admin');
  });

  it('never takes an unverified address, or another subject, for the same person', async () => {
    const { user: local } = await withPassword('grace@example.com', 'admin');
    const { user: owner } = await visitor().signIn(person('owner'));
    for (const [subject, email, email_verified] of [
      ['unverified', local.email, false],
      ['unsaid', local.email, undefined],
      ['successor', owner.email, true],
      ['nameless', undefined, undefined],
    ] as const) {
      const { user } = await visitor().signIn(person(subject, { email, email_verified }));
      expect([local.id, owner.id]).not.toContain(user.id);
      expect(user).toMatchObject({ role: 'viewer', email: expect.stringMatching(/\+\w{12}@/) });
    }
    expect(await statusOf('/session', { email: local.email, password })).toBe(200);
  });

  it('takes over the account of a verified address, which then has no password', async () => {
    const { browser, user } = await withPassword('moved@example.com', 'operator');
    expect((await visitor().signIn(person('moved'))).user).toMatchObject({
      id: user.id,
      role: 'viewer',
      hasPassword: false,
    });
    expect((await browser.get('/session')).user).toBeNull();

    const { link } = await api.post(`/users/${user.id}/password-reset`);
    expect(await statusOf('/session/invite', { token: tokenOf(link), password })).toBe(200);
    expect(await statusOf('/session', { email: user.email, password })).toBe(401);
  });

  it('ends a session after eight hours', async () => {
    const browser = visitor();
    await browser.signIn(person('daily'));
    moveClockBy(7.9 * HOUR_MS);
    expect((await browser.session()).role).toBe('viewer');
    moveClockBy(0.2 * HOUR_MS);
    expect((await browser.session()).role).toBeNull();
  });

  it('finishes the sign-ins of two tabs in either order', async () => {
    const browser = visitor();
    const answers = [
      await browser.answerFor(person('tabs'), '/audit/'),
      await browser.answerFor('tabs', '/alerts/'),
    ];
    expect(await browser.follow(answers[1]!)).toMatch(/alerts/);
    expect(await browser.follow(answers[0]!)).toMatch(/audit/);
    expect(await browser.session()).toMatchObject({ role: 'viewer', signInProblem: null });
  });

  describe('signs nobody in on an answer that', () => {
    async function expectRefused(browser: Visitor, answer: string, why: RegExp) {
      await browser.follow(answer);
      expect(await browser.session()).toMatchObject({
        user: null,
        signInProblem: expect.stringMatching(why),
      });
    }

    it.each([
      ['has expired', { claims: { exp: 1000 } }, /"exp"/],
      ['is for another client', { claims: { aud: 'another' } }, /"aud"/],
      ['is from another issuer', { claims: { iss: 'https://other.invalid' } }, /"iss"/],
      ['is for another sign-in', { claims: { nonce: 'another' } }, /"nonce"/],
      ['is signed with another key', { withAnotherKey: true }, /signature/],
    ])('%s', async (_, forge, why) => {
      const browser = visitor();
      provider.forge = forge;
      await expectRefused(browser, await browser.answerFor(person('forged')), why);
    });

    it('is replayed, with or without its cookie', async () => {
      const [browser, copy] = [visitor(), visitor()];
      const answer = await browser.answerFor(person('replayed'));
      for (const cookie of browser.jar) copy.jar.set(...cookie);
      await browser.follow(answer);
      await expectRefused(copy, answer, /has expired or has been used/);
      await expectRefused(visitor(), answer, /did not start in this browser/);
    });

    it('comes too late', async () => {
      const browser = visitor();
      const answer = await browser.answerFor(person('late'));
      moveClockBy(11 * 60_000);
      await expectRefused(browser, answer, /took over 10 minutes/);
    });
  });

  // Each of these starts the server again, which one database is enough for.
  describe.runIf(kind === 'postgres')('as it is set up', () => {
    it('says that the provider is down, and goes on limiting', async () => {
      const browser = visitor();
      const answer = await browser.answerFor(person('unlucky'));
      await provider.stop();
      await browser.follow(answer);
      expect((await browser.session()).signInProblem).toMatch(/cannot be reached.*ECONNRE/);

      await api.restart();
      expect(await api.request('GET', '/session/oidc')).toMatchObject({
        status: 502,
        body: { detail: expect.stringContaining(`provider at ${provider.issuer}/ is down`) },
      });
      await api.put('/policies/api', { capacity: 1, refill: 1 });
      expect((await api.post('/check', { policy: 'api', key: 'k' })).allowed).toBe(true);
      await provider.start();
      await expect.poll(() => visitor().follow(OIDC_PATH)).toContain(provider.issuer);
    });

    it('names the variables when the provider does not know the client', async () => {
      await api.restart({ SPILLWAY_OIDC_CLIENT_SECRET: 'an old secret' });
      onTestFinished(() => api.restart(provider.env));
      const { signInProblem } = await visitor().signIn(person('early'));
      expect(signInProblem).toContain('SPILLWAY_OIDC_CLIENT_SECRET');
      expect(api.logs.join()).not.toContain('an old secret');
    });

    it('with passwords off, takes none, while links and the admin token still let people in', async () => {
      const { browser, user } = await withPassword('before@example.com', 'admin');
      await api.restart({ SPILLWAY_PASSWORDS: 'off' });
      expect(await statusOf('/session', { email: user.email, password })).toBe(403);
      const { link } = await api.post('/users', { email: 'after@example.com', role: 'admin' });
      const token = tokenOf(link);
      expect((await api.post('/links/inspect', { token })).setsPassword).toBe(false);
      expect(await statusOf('/session/invite', { token })).toBe(200);

      expect((await browser.get('/session')).role).toBe('admin');
      moveClockBy(8.1 * HOUR_MS);
      expect((await browser.get('/session')).role).toBeNull();
    });
  });
});
