import { z } from 'zod';
import { durationSchema } from '../../duration';
import { limitSourceSchema, MAX_NAME_LENGTH, pastedKeySchema } from '../../policy';
import { changeReceiptSchema } from './change';
import { customerViewSchema } from './customers';
import { effectiveLimitSchema } from './effects';
import { overrideSchema, overrideViewSchema } from './overrides';

/**
 * A key as the service sees it, or as it is reported: the server hashes a secret one and shortens
 * an overlong one as the SDK does. These calls take it in the body, to keep secrets out of URLs.
 *
 * POST /policies/{name}/keys/refill (operator; ChangeQuery) → KeyReply. Fills its bucket now.
 * POST /policies/{name}/keys/unblock (operator; PreviewQuery) → KeyReply. Deletes its exact
 * overrides of capacity 0.
 * POST /policies/{name}/keys/erase (admin; PreviewQuery) → ChangeReply. Deletes its overrides,
 * history, usage, alerts and bucket. It cannot be rolled back.
 */
export const keyRequestSchema = z.strictObject({
  key: pastedKeySchema,
});
export type KeyRequest = z.output<typeof keyRequestSchema>;

/**
 * POST /policies/{name}/keys/block (operator; PreviewQuery) → KeyReply. A block is a temporary
 * override of capacity 0, and the key's other overrides are still there when it is lifted.
 */
export const blockRequestSchema = keyRequestSchema.extend({
  /** Unset: until it is lifted. */
  expiresIn: durationSchema.optional(),
  note: overrideSchema.shape.note,
});
export type BlockRequest = z.output<typeof blockRequestSchema>;

/** POST /policies/{name}/keys/lookup, or GET with these in the query (viewer) → KeyLookup. */
export const lookupRequestSchema = keyRequestSchema.extend({
  /** The plan that the key's callers name. */
  plan: z.string().max(MAX_NAME_LENGTH).optional(),
});
export type LookupRequest = z.output<typeof lookupRequestSchema>;

export const limitLayerSchema = z.object({
  source: limitSourceSchema,
  override: overrideViewSchema.nullable(),
  /** The plan that the override or the caller names. */
  plan: z.string().nullable(),
  limit: effectiveLimitSchema,
});
export type LimitLayer = z.output<typeof limitLayerSchema>;

/** The layer that is in force, with the reasons. */
export const keyLookupSchema = limitLayerSchema.extend({
  policy: z.string(),
  /** As it is stored and reported. Use this one in links and other calls. */
  key: z.string(),
  /** In a `perCustomer` policy, the customer whose id it is. */
  customer: customerViewSchema.nullable(),
  blocked: z.boolean(),
  explanation: z.string(),
  /** The note of a key that has one and no permanent limit of its own. */
  noted: overrideViewSchema.nullable(),
  /** What would apply next, in order, down to the policy's own limit. */
  beneath: z.array(limitLayerSchema),
  /** The other buckets that each call charges, unless it passes `parentKeys`. Nearest first. */
  parents: z.array(z.object({ policy: z.string(), key: z.string(), limit: effectiveLimitSchema })),
});
export type KeyLookup = z.output<typeof keyLookupSchema>;

export const keyReplySchema = keyLookupSchema.extend({
  /** Of a dry run; see PreviewQuery. */
  fingerprint: z.string().nullable(),
  change: changeReceiptSchema,
});
export type KeyReply = z.output<typeof keyReplySchema>;
