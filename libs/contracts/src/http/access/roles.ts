import { z } from 'zod';

/** From the lowest to the highest, though `billing` is no part of `viewer` or `support`. */
export const USER_ROLES = ['billing', 'viewer', 'support', 'operator', 'admin'] as const;
export const userRoleSchema = z.enum(USER_ROLES, `must be one of ${USER_ROLES.join(', ')}`);
export type UserRole = z.output<typeof userRoleSchema>;

export const ROLES = [...USER_ROLES, 'sdk'] as const;
export const roleSchema = z.enum(ROLES, `must be one of ${ROLES.join(', ')}`);
export type Role = z.output<typeof roleSchema>;

const INCLUDED_ROLES: Record<Role, readonly Role[]> = {
  sdk: ['sdk'],
  billing: ['billing'],
  viewer: ['viewer'],
  support: ['support', 'viewer'],
  operator: ['operator', 'support', 'viewer', 'billing', 'sdk'],
  admin: ROLES,
};

/** A role, or several of which any one will do. */
export type NeededRole = Role | readonly Role[];

/** Whether someone with the role `held` may do what needs the role `needed`. */
export function roleIncludes(held: Role, needed: NeededRole): boolean {
  const included = INCLUDED_ROLES[held];
  return typeof needed === 'string'
    ? included.includes(needed)
    : needed.some((role) => included.includes(role));
}

/** The role `support` raises a key for no longer than this: a quota's longest period. */
export const LONGEST_SUPPORT_RAISE_DAYS = 31;

/** The name of a person or a token. It appears in logs and terminals, so it is plain text. */
export const displayNameSchema = z
  .string({ error: 'must be text' })
  .trim()
  .min(1, 'must not be empty')
  .max(100, 'must be at most 100 characters')
  .regex(/^[^\p{Cc}\p{Cs}]*$/u, 'must not hold control characters');
