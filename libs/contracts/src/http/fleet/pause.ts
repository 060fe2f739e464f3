import { z } from 'zod';
import { pastedKeySchema, policyNameSchema } from '../../policy';
import { spanMsSchema } from '../../scheduling';
import { changeQuerySchema } from '../policies/change';

/** POST /check/pause (sdk, operator, admin) → 204. Pauses that overlap end with the latest. */
export const checkPauseSchema = z.strictObject({
  policy: policyNameSchema,
  key: pastedKeySchema,
  /** The key of a `secretKeys` policy is given as its hash. */
  isHashed: z.boolean().optional(),
  /** Milliseconds, or a duration such as "30s". */
  duration: spanMsSchema,
});
export type CheckPause = z.output<typeof checkPauseSchema>;

/** GET /policies/{name}/keys/pause?key= (viewer), and POST …/keys/resume (support) with `{ key }`. */
export const keyPauseSchema = z.object({
  policy: z.string(),
  key: z.string(),
  /** `null` if the key is not paused. */
  until: z.iso.datetime().nullable(),
});
export type KeyPause = z.output<typeof keyPauseSchema>;

export const MAX_PAUSES_LISTED = 100;

/** GET /policies/{name}/pauses (viewer). `total` also counts those that are not listed. */
export const policyPausesSchema = z.object({
  items: z.array(keyPauseSchema.extend({ until: z.iso.datetime() })),
  total: z.number(),
});
export type PolicyPauses = z.output<typeof policyPausesSchema>;

export const resumeQuerySchema = changeQuerySchema.pick({ reason: true });
export type ResumeQuery = z.output<typeof resumeQuerySchema>;
