import { z } from 'zod';
import { rolloutSchema } from '../fleet/rollout';
import { fieldErrorSchema } from '../problem';
import { limitEffectSchema } from './effects';

export const MAX_REASON_LENGTH = 1000;
export const MAX_WAIT_MS = 30_000;

export const queryFlagSchema = z.stringbool({ error: 'must be true or false' });

/** The query of every call that changes policies or overrides. */
export const changeQuerySchema = z.strictObject({
  /** Why, for the history. */
  reason: z.string().trim().max(MAX_REASON_LENGTH).optional(),
  /** How long the reply may wait for every instance to apply the change. */
  waitMs: z.coerce.number().int().min(0).max(MAX_WAIT_MS).default(250),
});
export type ChangeQuery = z.output<typeof changeQuerySchema>;

/**
 * For calls that can be previewed. If the preview has a `fingerprint`, send it as `If-Match`, and
 * the real call gets 412 unless it would do exactly what the preview showed.
 */
export const previewQuerySchema = changeQuerySchema.extend({
  dryRun: queryFlagSchema.default(false),
});
export type PreviewQuery = z.output<typeof previewQuerySchema>;

/** What became of a change. It is the `change` field of every reply to one. */
export const changeReceiptSchema = z.object({
  /** False after a dry run, and when everything was already so. */
  changed: z.boolean(),
  /** The installation's version, which every change raises by one. */
  version: z.number(),
  /** The audit entry, by which the change can be rolled back. */
  auditId: z.number().nullable(),
  /** `null` when nothing changed. */
  rollout: rolloutSchema.nullable(),
  /** The limit in force before and after, for the keys, prefixes, plans and policies that it touches. */
  effects: z.array(limitEffectSchema),
  /** How many more overrides, plans and policies it touches than `effects` has room for. */
  effectsLeftOut: z.number(),
  /** What was accepted but is probably not meant. */
  warnings: z.array(fieldErrorSchema),
});
export type ChangeReceipt = z.output<typeof changeReceiptSchema>;

/** After a change to one key: the plan that its callers name, if that bears on its limit. */
export function callerPlanIn({ effects }: ChangeReceipt): string | undefined {
  return effects[0]?.after?.phases.find(({ source }) => source === 'plan')?.plan ?? undefined;
}

export const changeReplySchema = z.object({ change: changeReceiptSchema });
export type ChangeReply = z.output<typeof changeReplySchema>;

export const overrideCountsSchema = z.object({
  created: z.number(),
  updated: z.number(),
  deleted: z.number(),
});
export type OverrideCounts = z.output<typeof overrideCountsSchema>;
