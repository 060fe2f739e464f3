import { z } from 'zod';
import { MAX_NAME_LENGTH, keySchema } from '../../policy';

/** GET /policies/{name}/balance (viewer) → Balance. Looking charges nothing. */
export const balanceQuerySchema = z.object({
  key: keySchema,
  /** The plan to assume where the ledger does not know which one the key's callers name. */
  plan: z.string().max(MAX_NAME_LENGTH).optional(),
});
export type BalanceQuery = z.output<typeof balanceQuerySchema>;

export const balanceSchema = z.object({
  policy: z.string(),
  key: z.string(),
  scope: z.enum(['fleet', 'instance']),
  capacity: z.number(),
  /**
   * Tokens in the bucket now, leased ones included; negative in debt. `null` in `instance` scope,
   * where each process has a bucket of its own.
   */
  remaining: z.number().nullable(),
  /** Of those, the tokens that instances hold. */
  leases: z.array(
    z.object({ instanceId: z.string(), service: z.string().nullable(), tokens: z.number() }),
  ),
  /** Until this bucket has one token, whatever its parents have, and until it is full. 0 is now; `null` is never. */
  nextTokenInMs: z.number().nullable(),
  fullInMs: z.number().nullable(),
  /** Only for a quota that resets: when this key's next does. */
  resetsAt: z.iso.datetime().optional(),
});
export type Balance = z.output<typeof balanceSchema>;
