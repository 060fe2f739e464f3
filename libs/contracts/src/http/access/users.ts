import { z } from 'zod';
import { displayNameSchema, userRoleSchema } from './roles';

export const MIN_PASSWORD_LENGTH = 12;
export const MAX_PASSWORD_LENGTH = 256;

export const passwordSchema = z
  .string({ error: 'must be text' })
  .min(MIN_PASSWORD_LENGTH, `must be at least ${MIN_PASSWORD_LENGTH} characters`)
  .max(MAX_PASSWORD_LENGTH, `must be at most ${MAX_PASSWORD_LENGTH} characters`);

export const userEmailSchema = z
  .string({ error: 'must be an e-mail address' })
  .trim()
  .toLowerCase()
  .max(254, 'must be at most 254 characters')
  .regex(/^[^\s@\p{C}]+@[^\s@\p{C}]+$/u, 'must be an e-mail address');

/** GET /users (admin) lists these, in order of e-mail address. DELETE /users/{id} (admin) removes one. */
export const userSchema = z.object({
  id: z.string(),
  email: z.string(),
  name: z.string(),
  role: userRoleSchema,
  /** False until an invitation is accepted, and after a password reset. */
  hasPassword: z.boolean(),
  /** They have signed in through the provider, which sets their name, address and role each time. */
  singleSignOn: z.boolean(),
  createdAt: z.iso.datetime(),
  lastSignInAt: z.iso.datetime().nullable(),
});
export type User = z.output<typeof userSchema>;

/** Works once, and is shown once. The secret is in the fragment: `/invite/#token=…`. */
export const oneTimeLinkSchema = z.object({ url: z.string(), expiresAt: z.iso.datetime() });
export type OneTimeLink = z.output<typeof oneTimeLinkSchema>;

/** POST /users (admin) → 201 Invitation. No e-mail is sent: the admin passes the link on. */
export const inviteUserSchema = z.strictObject({
  email: userEmailSchema,
  name: displayNameSchema.optional(),
  role: userRoleSchema,
});
export type InviteUser = z.output<typeof inviteUserSchema>;

/** Also the reply of POST /users/{id}/password-reset (admin), which ends the password and sessions. */
export const invitationSchema = z.object({ user: userSchema, link: oneTimeLinkSchema });
export type Invitation = z.output<typeof invitationSchema>;

/** PATCH /users/{id} (admin) → User. 409 if it would leave no admin. */
export const updateUserSchema = z.strictObject({
  name: displayNameSchema.optional(),
  role: userRoleSchema.optional(),
});
export type UpdateUser = z.output<typeof updateUserSchema>;

/**
 * POST /sign-in-links (admin) → 201 OneTimeLink, to `/sign-in/#token=…`, which signs that user in.
 * With `role`, a user who does not exist is created.
 */
export const createSignInLinkSchema = inviteUserSchema.partial({ role: true });
export type CreateSignInLink = z.output<typeof createSignInLinkSchema>;
