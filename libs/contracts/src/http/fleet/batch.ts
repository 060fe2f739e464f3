// POST /check/batch (sdk): what the remote limiter has to say in one turn.
import { z } from 'zod';
import { decisionSchema, REJECTION_REASONS } from '../../decision';
import { policyNameSchema, policySchema } from '../../policy';
import { spanMsSchema } from '../../scheduling';
import { MAX_PER_BATCH, MAX_REPEATS } from './batch-limits';
import {
  checkLimitSchema,
  checkReceiptSchema,
  MAX_LIMITS_PER_CALL,
  checkRequestSchema,
  checkSettleSchema,
} from './check';

/** The items are checked one by one, so that a mistake fails no call but its own. */
const items = z.array(z.unknown()).max(MAX_PER_BATCH).default([]);

export const batchRequestSchema = z.object({
  service: z.string().max(200).optional(),
  /** Policies as the code has them. The server makes those that it lacks. */
  declared: z
    .array(z.looseObject({ name: policyNameSchema }))
    .max(1000)
    .default([]),
  /** The versions that the client has of those policies and their parents. */
  versions: z.record(z.string(), z.number()).default({}),
  /** Each is a FollowUp. They are applied before the calls. */
  followUps: items,
  /** Each is a RepeatedRejection. */
  repeatedRejections: items,
  /** Each is a BatchCall. */
  calls: items,
  /** Otherwise no call waits for tokens, since it would hold up the reply to the others. */
  mayWait: z.boolean().default(false),
});
export type BatchRequest = z.output<typeof batchRequestSchema>;

/** The policies whose keys in this call are hashed already. */
const hashedSchema = z.array(policyNameSchema).max(1000).optional();

/** With `horizonMs` it is a reservation; null stands for the policy's `maxWait`. */
export const batchCallSchema = checkRequestSchema.safeExtend({
  horizonMs: spanMsSchema.nullable().optional(),
  hashed: hashedSchema,
});
export type BatchCall = z.output<typeof batchCallSchema>;

/** Calls on the same limits that the client admitted in an outage. */
const outageAdmissionsSchema = z
  .object({
    action: z.literal('charge'),
    /** Sent twice, it counts once. */
    id: z.uuid(),
    limits: z.array(checkLimitSchema).min(1).max(MAX_LIMITS_PER_CALL),
    hashed: hashedSchema,
    calls: z.int().min(0).max(MAX_REPEATS),
    /** Of each limit, over all the calls. Negative for a refund of what was reported earlier. */
    tokens: z.array(z.int()),
    /** Since the first of the calls. */
    agoMs: spanMsSchema,
  })
  .refine(({ limits, tokens }) => limits.length === tokens.length, 'needs tokens for each limit');
export type OutageAdmissions = z.output<typeof outageAdmissionsSchema>;

export const followUpSchema = z.discriminatedUnion('action', [
  outageAdmissionsSchema,
  checkSettleSchema.extend({ action: z.literal('settle') }),
  checkReceiptSchema.extend({ action: z.enum(['release', 'cancel']) }),
]);
export type FollowUp = z.output<typeof followUpSchema>;

/** Calls that the client rejected from memory, which count as rejected all the same. */
export const repeatedRejectionSchema = z.object({
  policy: policyNameSchema,
  key: z.string().min(1),
  isHashed: z.boolean().optional(),
  plan: z.string().optional(),
  cost: z.union([z.number().min(0), z.string()]).optional(),
  reason: z.enum(REJECTION_REASONS),
  calls: z.int().min(1).max(MAX_REPEATS),
});
export type RepeatedRejection = z.output<typeof repeatedRejectionSchema>;

const timeSchema = z.number().nullable();

const batchDecisionSchema = decisionSchema.extend({
  /** `windowMs`, `fullMs`, `nextTokenMs` and `enforced`. */
  timing: z.tuple([timeSchema, timeSchema, timeSchema, z.boolean()]),
  receipt: z.string().optional(),
  held: z.boolean().optional(),
  delayMs: timeSchema.optional(),
  startAt: timeSchema.optional(),
});
export type BatchDecision = z.output<typeof batchDecisionSchema>;

const batchResultSchema = z.union([
  batchDecisionSchema,
  z.object({ status: z.number(), detail: z.string() }),
  /** Nothing was charged: send it alone, with `mayWait`. */
  z.object({ couldWait: z.literal(true) }),
]);
export type BatchResult = z.output<typeof batchResultSchema>;

export const batchReplySchema = z.object({
  /** One for each call. */
  results: z.array(batchResultSchema),
  /** Those of which the client has another version, for it to follow in an outage. */
  policies: z.array(z.object({ version: z.number(), policy: policySchema })),
  /** What was wrong with follow-ups; null if they are not all applied, and must be sent again. */
  faults: z.array(z.string()).nullable(),
});
export type BatchReply = z.output<typeof batchReplySchema>;
