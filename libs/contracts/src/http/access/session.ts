import { z } from 'zod';
import { displayNameSchema, roleSchema } from './roles';
import { MAX_PASSWORD_LENGTH, passwordSchema, userEmailSchema, userSchema } from './users';

/**
 * GET /session (anyone) → 200, also when signed out. Each call below that signs in answers with
 * this too, and sets the cookie. DELETE /session (anyone) signs out.
 */
export const sessionSchema = z.object({
  /** Null when signed out. */
  role: roleSchema.nullable(),
  user: userSchema.nullable(),
  /** Set in place of `user` when the caller sent a bearer token. */
  token: z.object({ name: z.string(), policies: z.array(z.string()).nullable() }).nullable(),
  /** Nobody has an account yet: the server's output has the link that creates the first admin. */
  needsSetup: z.boolean(),
  /** The ways in that this server offers. */
  signIn: z.object({ passwords: z.boolean(), singleSignOn: z.boolean() }),
  /** Why this browser's last try at single sign-on failed. It is told once. */
  signInProblem: z.string().nullable(),
  /** SPILLWAY_ENVIRONMENT. */
  environment: z.string().nullable(),
  version: z.string(),
});
export type Session = z.output<typeof sessionSchema>;

/** GET /session/oidc (anyone) redirects to the provider, which sends the browser back to the callback. */
export const OIDC_PATH = '/api/v1/session/oidc';
export const OIDC_CALLBACK_PATH = `${OIDC_PATH}/callback`;

export const oidcQuerySchema = z.object({
  /** The console's page to end on, such as `/alerts/?rule=1`. Anything else ends on the overview. */
  returnTo: z.string().optional(),
});
export type OidcQuery = z.output<typeof oidcQuerySchema>;

const presentedPasswordSchema = z.string({ error: 'must be text' }).max(MAX_PASSWORD_LENGTH);
const linkTokenSchema = z.string({ error: 'must be text' }).trim().min(1).max(200);

/** POST /session (anyone) → Session. 401 for a wrong pair; 429 with Retry-After after too many. */
export const signInSchema = z.strictObject({
  email: userEmailSchema,
  password: presentedPasswordSchema,
});
export type SignIn = z.output<typeof signInSchema>;

/**
 * POST /session/link (anyone) → Session, for `/sign-in/#token=…`.
 * POST /links/inspect (anyone) → LinkDetails, without using the link up.
 * Every call that takes a link's token answers 410 when it is unknown, used or expired.
 */
export const presentLinkSchema = z.strictObject({ token: linkTokenSchema });
export type PresentLink = z.output<typeof presentLinkSchema>;

export const linkDetailsSchema = z.object({
  purpose: z.enum(['setup', 'invite', 'sign-in']),
  user: userSchema.pick({ email: true, name: true, role: true }).nullable(),
  /** False where passwords are off, or the user has single sign-on. The link then only signs in. */
  setsPassword: z.boolean(),
});
export type LinkDetails = z.output<typeof linkDetailsSchema>;

/** POST /session/invite (anyone) → Session, for `/invite/#token=…`: an invitation or a password reset. */
export const acceptInviteSchema = presentLinkSchema.extend({
  name: displayNameSchema.optional(),
  /** Required if the link `setsPassword`. */
  password: passwordSchema.optional(),
});
export type AcceptInvite = z.output<typeof acceptInviteSchema>;

/** POST /session/setup (anyone) → Session, for `/setup/#token=…`: creates the first admin. */
export const setUpSchema = acceptInviteSchema.extend({ email: userEmailSchema });
export type SetUp = z.output<typeof setUpSchema>;

/** PUT /session/password (any signed-in user) → 204. The user's other sessions end. */
export const changePasswordSchema = z.strictObject({
  currentPassword: presentedPasswordSchema,
  newPassword: passwordSchema,
});
export type ChangePassword = z.output<typeof changePasswordSchema>;
