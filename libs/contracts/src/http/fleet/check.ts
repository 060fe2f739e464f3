import { z } from 'zod';
import { MAX_NAME_LENGTH, policyNameSchema } from '../../policy';
import { headerText } from '../header-text';

/** As in the SDK, a key longer than a stored one is shortened, not refused. */
export const MAX_CHECKED_KEY_LENGTH = 8192;

const checkedKeySchema = z
  .string({ error: 'must be text' })
  .min(1, 'must not be empty')
  .max(MAX_CHECKED_KEY_LENGTH);

const costSchema = z.union(
  [z.number().min(0, 'must not be negative'), z.string().max(MAX_NAME_LENGTH)],
  {
    error: "must be a number of tokens or the name of one of the policy's costs",
  },
);

/** POST /check (sdk, operator, admin) → a Decision, with status 200 or 429 and rate-limit headers. */
export const checkRequestSchema = z.strictObject({
  policy: policyNameSchema,
  key: checkedKeySchema,
  /** Tokens, rounded up, or the name of one of the policy's `costs`. */
  cost: costSchema.default(1),
  /** A plan that the policy does not have is no plan. */
  plan: z.string().optional(),
  parentKeys: z.record(policyNameSchema, checkedKeySchema).optional(),
  /** For operators: the keys are as the console shows them, so a secret key's hash is taken as it is. */
  storedKeys: z.boolean().optional(),
});
export type CheckRequest = z.output<typeof checkRequestSchema>;

const headerSchema = z.string({ error: 'must be text' }).overwrite((value) => headerText(value));

/**
 * GET /check (sdk, operator, admin): the same for a proxy that sends no body and cannot encode a
 * query, as nginx's `auth_request`. A rejection is a 403 that has a `Spillway-Reason` header.
 */
export const checkHeadersSchema = z.object({
  'spillway-policy': policyNameSchema,
  'spillway-key': headerSchema.pipe(checkedKeySchema),
  'spillway-cost': headerSchema
    .optional()
    .transform((text = '') => (text === '' ? 1 : /^[\d.]+$/.test(text) ? Number(text) : text))
    .pipe(costSchema),
  'spillway-plan': headerSchema.optional(),
});
