import { z } from 'zod';
import { alertNameSchema } from './rule';

export const MAX_CHANNELS = 100;

export const CHANNEL_TYPES = ['webhook', 'slack', 'email', 'pagerduty', 'alertmanager'] as const;
export type ChannelType = (typeof CHANNEL_TYPES)[number];

/** No reply, log line or audit record holds these. A URL is one because its path may be a token. */
export const CHANNEL_SECRETS = [
  'url',
  'secret',
  'authorization',
  'routingKey',
  'password',
] as const;

const url = z.url({ protocol: /^https?$/, error: 'must be an http or https URL' }).max(2048);
const authorization = z
  .string()
  .trim()
  .max(4096)
  .regex(/^[ -~]+$/, 'must be a header value, such as "Bearer abc123"')
  .optional();
const mailbox = z.email({ pattern: z.regexes.html5Email, error: 'must be an e-mail address' });
const SECRET_HELP = 'must be "whsec_" followed by 24 to 64 random bytes in base64';

/** POST /channels (admin) → 201 Channel. */
export const channelInputSchema = z.discriminatedUnion(
  'type',
  [
    z.strictObject({
      name: alertNameSchema,
      type: z.literal('webhook'),
      url,
      /** The Standard Webhooks signing secret, which the receiver needs to verify messages. */
      secret: z
        .string()
        .trim()
        .regex(
          /^(whsec_)?([A-Za-z0-9+/]{4}){8,21}([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/,
          SECRET_HELP,
        )
        .optional(),
      authorization,
    }),
    z.strictObject({ name: alertNameSchema, type: z.literal('slack'), url }),
    z.strictObject({
      name: alertNameSchema,
      type: z.literal('email'),
      host: z.union([z.hostname(), z.ipv6()], { error: 'must be a host name or an IP address' }),
      /** Unset: 587 with `starttls`, 465 with `tls`, 25 with `none`. */
      port: z.number().int().min(1).max(65_535).optional(),
      security: z.enum(['starttls', 'tls', 'none']).default('starttls'),
      username: alertNameSchema.optional(),
      password: z.string().min(1).max(1024).optional(),
      from: mailbox,
      to: z.array(mailbox).min(1, 'must name at least one address').max(50),
    }),
    z.strictObject({
      name: alertNameSchema,
      type: z.literal('pagerduty'),
      routingKey: z
        .string()
        .trim()
        .regex(/^\w{32}$/, 'must be the 32-character integration key'),
      /** Accounts in the EU region use https://events.eu.pagerduty.com/v2/enqueue. */
      url: url.default('https://events.pagerduty.com/v2/enqueue'),
    }),
    z.strictObject({ name: alertNameSchema, type: z.literal('alertmanager'), url, authorization }),
  ],
  { error: `must be one of ${CHANNEL_TYPES.join(', ')}` },
);
export type ChannelInput = z.output<typeof channelInputSchema>;

/**
 * PATCH /channels/{id} (admin) → Channel. A field left out is kept and null removes it; the type is
 * fixed. Credentials must be given again when the host changes. Takes `If-Match`.
 */
export const channelPatchSchema = z.record(z.string(), z.unknown());
export type ChannelPatch = z.output<typeof channelPatchSchema>;

/**
 * `partial`: the last e-mail was refused for some recipients. `paused`: the receiver asked for a
 * pause. `off`: it answered 410 Gone.
 */
export const channelHealthSchema = z.enum([
  'untried',
  'ok',
  'partial',
  'retrying',
  'failed',
  'paused',
  'off',
]);
export type ChannelHealth = z.output<typeof channelHealthSchema>;

/**
 * GET /channels (viewer) → Page<Channel>, by name.
 * DELETE /channels/{id} (admin) → 204, or 409 while a rule uses it. Its open incidents are still closed.
 * POST /channels/{id}/test (admin) → Delivery, after its one attempt.
 */
export const channelSchema = z.object({
  id: z.uuid(),
  version: z.number(),
  name: z.string(),
  type: z.enum(CHANNEL_TYPES),
  /** The host that messages go to, or the recipients of e-mail. */
  target: z.string(),
  /** The fields that are not secret, and the names of the secret ones that are set. */
  settings: z.record(z.string(), z.union([z.string(), z.number(), z.array(z.string())])),
  secretsSet: z.array(z.enum(CHANNEL_SECRETS)),
  /** Its webhook answered 410 Gone. Nothing is sent until it is edited or passes a test. */
  disabled: z.boolean(),
  health: channelHealthSchema,
  /** An edit, a retry or a test that passes ends the pause sooner. */
  pausedUntil: z.iso.datetime().nullable(),
  /** How many of its messages have failed and will be tried again. */
  retrying: z.number(),
  /** How its latest attempt went. */
  lastAttempt: z.object({ at: z.iso.datetime(), ok: z.boolean(), detail: z.string() }).nullable(),
});
export type Channel = z.output<typeof channelSchema>;
