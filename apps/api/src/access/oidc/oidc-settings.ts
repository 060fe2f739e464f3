import { USER_ROLES, userRoleSchema, type UserRole } from '@spillway/contracts';
import { z } from 'zod';
import { StartupError, type Settings } from '../../platform';

export interface OidcSettings {
  issuer: URL;
  clientId: string;
  clientSecret: string;
  /** A group may be listed more than once. */
  roles: { group: string; role: UserRole }[];
  groupsClaim: string;
  /** Unset, they follow from what the provider offers. */
  scopes: string | undefined;
}

const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

const issuerSchema = z
  .url({ protocol: /^https?$/, error: 'must be a URL such as https://example.okta.com' })
  // The library would take such a URL as it is, and no longer check whose document it is.
  .transform((text) => new URL(text.replace(/\/\.well-known\/openid-configuration\/?$/, '')))
  .refine(
    ({ protocol, hostname }) => protocol === 'https:' || LOOPBACK.test(hostname),
    'must be https, unless it is on loopback',
  );

const required = z.string({ error: 'must be set, since SPILLWAY_OIDC_ISSUER is' });

const ROLES_HELP = `must be groups with their roles, such as sre=admin,staff=viewer. The roles are ${USER_ROLES.join(', ')}`;
const rolesSchema = required
  .transform((text) =>
    text
      .split(',')
      .filter((pair) => pair.trim() !== '')
      .map((pair) => {
        const [, group = '', role = ''] = /^(.*)=(.*)$/s.exec(pair) ?? [];
        return { group: group.trim(), role: role.trim().toLowerCase() };
      }),
  )
  .pipe(
    z
      .array(
        z.object({
          group: z.string().min(1, ROLES_HELP),
          role: z.enum(userRoleSchema.options, ROLES_HELP),
        }),
      )
      .min(1, ROLES_HELP),
  );

export function readOidcSettings(settings: Settings): OidcSettings | undefined {
  const optional = (variable: string): string | undefined =>
    settings.read(variable, z.string().optional());
  const issuer = settings.read('SPILLWAY_OIDC_ISSUER', issuerSchema.optional());
  if (!issuer) {
    if (!optional('SPILLWAY_OIDC_CLIENT_ID')) return undefined;
    throw new StartupError('SPILLWAY_OIDC_ISSUER must be set, since SPILLWAY_OIDC_CLIENT_ID is');
  }
  return {
    issuer,
    clientId: settings.read('SPILLWAY_OIDC_CLIENT_ID', required),
    clientSecret: settings.read('SPILLWAY_OIDC_CLIENT_SECRET', required),
    roles: settings.read('SPILLWAY_OIDC_ROLES', rolesSchema),
    groupsClaim: optional('SPILLWAY_OIDC_GROUPS_CLAIM') ?? 'groups',
    scopes: optional('SPILLWAY_OIDC_SCOPES'),
  };
}
