import { z } from 'zod';

export const REJECTION_REASONS = [
  'exhausted',
  'too-costly',
  'blocked',
  'queue-full',
  'deadline',
  'concurrency',
  'outage',
  'paused',
] as const;
export type RejectionReason = (typeof REJECTION_REASONS)[number];
export type Reason = 'ok' | RejectionReason;

export const decisionSchema = z.object({
  allowed: z.boolean(),
  reason: z.enum(['ok', ...REJECTION_REASONS]),
  policy: z.string(),
  key: z.string(),
  /** The key's capacity. */
  limit: z.number(),
  /** Tokens in the whole bucket, as last known. */
  remaining: z.number(),
  /** 0 when allowed; `null` where waiting can never help. */
  retryAfterMs: z.number().nullable(),
  waitedMs: z.number(),
});
export type DecisionFields = z.output<typeof decisionSchema>;
