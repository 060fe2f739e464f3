import { expect, it } from 'vitest';
import { Settings } from '../../platform';
import { readOidcSettings } from './oidc-settings';
import { personOf } from './person';

const read = (changes: Record<string, string>) =>
  readOidcSettings(
    new Settings({
      SPILLWAY_OIDC_ISSUER: 'https://id.example.com',
      SPILLWAY_OIDC_CLIENT_ID: 'id',
      SPILLWAY_OIDC_CLIENT_SECRET: 'secret',
      SPILLWAY_OIDC_ROLES: ' Site Reliability = Admin, staff=viewer,finance=billing,help=support,',
      ...changes,
    }),
  )!;

it.each([
  ['SPILLWAY_OIDC_ISSUER', 'http://id.example.com', 'must be https, unless it is on loopback'],
  ['SPILLWAY_OIDC_ISSUER', 'http://127.0.0.1.example.com', 'must be https'],
  ['SPILLWAY_OIDC_ISSUER', 'id.example.com', 'must be a URL'],
  ['SPILLWAY_OIDC_ISSUER', '', 'must be set, since SPILLWAY_OIDC_CLIENT_ID is'],
  ['SPILLWAY_OIDC_CLIENT_SECRET', '', 'must be set, since SPILLWAY_OIDC_ISSUER is'],
  ['SPILLWAY_OIDC_ROLES', '', 'must be set'],
  ['SPILLWAY_OIDC_ROLES', 'sre', 'must be groups with their roles'],
  ['SPILLWAY_OIDC_ROLES', 'sre=sdk', 'must be groups with their roles'],
])('refuses %s=%s', (variable, value, message) => {
  expect(() => read({ [variable]: value })).toThrow(`${variable} ${message}`);
});

it('takes the address of the discovery document for its issuer', () => {
  const SPILLWAY_OIDC_ISSUER = 'https://id.example.com/realms/a/.well-known/openid-configuration';
  expect(read({ SPILLWAY_OIDC_ISSUER }).issuer.href).toBe('https://id.example.com/realms/a');
});

const someone = { iss: 'https://id.example.com', sub: '1' };

it.each([
  [['staff', 'Site Reliability'], 'admin'],
  [['finance', 'staff'], 'viewer'],
  [['help', 'staff'], 'support'],
  ['finance', 'billing'],
  [['Staff', 7, null], undefined],
  [undefined, undefined],
])('gives the groups %j the role %s', (groups, role) => {
  expect(personOf({ ...someone, groups }, read({})).role).toBe(role);
});

it('gives a role by address only if the address is verified', () => {
  const settings = read({
    SPILLWAY_OIDC_GROUPS_CLAIM: 'email',
    SPILLWAY_OIDC_ROLES: 'ada@example.com=admin',
  });
  const roles = [true, 'true', false, undefined].map(
    (email_verified) =>
      personOf({ ...someone, email: 'ada@example.com', email_verified }, settings).role,
  );
  expect(roles).toEqual(['admin', 'admin', undefined, undefined]);
});
