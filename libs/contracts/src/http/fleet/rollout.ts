import { z } from 'zod';
import { instanceSummarySchema } from './instances';

export const MAX_STRAGGLERS_NAMED = 100;

/** GET /policies/{name}/rollout (viewer) → Rollout of every change made to it so far. */
export const rolloutQuerySchema = z.object({
  /** Hold the reply for up to this long, until every instance has applied them. */
  waitMs: z.coerce.number().int().min(0).max(30_000).default(0),
});
export type RolloutQuery = z.output<typeof rolloutQuerySchema>;

/** "Live on `applied` of `total` instances", counting the connected ones that use the policy. */
export const rolloutSchema = z.object({
  applied: z.number(),
  total: z.number(),
  stragglers: z.array(instanceSummarySchema).max(MAX_STRAGGLERS_NAMED),
  /** Instances that used it and lost their connection. If alive, they still enforce what they last had. */
  lost: z.array(instanceSummarySchema).max(MAX_STRAGGLERS_NAMED),
});
export type Rollout = z.output<typeof rolloutSchema>;

/**
 * GET /policies/{name}/declarations (viewer) → Page<Declaration>: one item for each service and
 * each way in which its connected instances declare the policy.
 */
export const declarationSchema = z.object({
  service: z.string(),
  instances: z.number(),
  /** Fields where the code and the server disagree. The server's value is the one in force. */
  differences: z.array(
    z.object({ field: z.string(), code: z.unknown().optional(), server: z.unknown().optional() }),
  ),
});
export type Declaration = z.output<typeof declarationSchema>;
