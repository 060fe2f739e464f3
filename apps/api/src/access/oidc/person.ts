import { displayNameSchema, USER_ROLES, userEmailSchema, type UserRole } from '@spillway/contracts';
import type { OidcSettings } from './oidc-settings';

export type Claims = { iss: string; sub: string } & Record<string, unknown>;

/** Someone as the provider describes them. */
export interface Person {
  issuer: string;
  subject: string;
  email: string | undefined;
  /** Unset where the provider does not say, as Entra ID does not. */
  isEmailVerified: boolean | undefined;
  name: string | undefined;
  /** Unset if none of their groups has one. */
  role: UserRole | undefined;
  groups: string[];
}

/** Some providers send it as text. */
const flagOf = (claim: unknown): boolean | undefined =>
  claim === undefined ? undefined : String(claim) === 'true';

export function personOf(claims: Claims, { roles, groupsClaim }: OidcSettings): Person {
  const isEmailVerified = flagOf(claims.email_verified);
  const claimed = groupsClaim === 'email' && !isEmailVerified ? [] : [claims[groupsClaim]].flat();
  const groups = claimed.filter((group) => typeof group === 'string');
  const held = roles.filter(({ group }) => groups.includes(group)).map(({ role }) => role);
  return {
    issuer: claims.iss,
    subject: claims.sub,
    email: userEmailSchema.safeParse(claims.email ?? claims.preferred_username).data,
    isEmailVerified: claims.email === undefined ? undefined : isEmailVerified,
    name: displayNameSchema.safeParse(claims.name).data,
    role: USER_ROLES.findLast((role) => held.includes(role)),
    groups,
  };
}
