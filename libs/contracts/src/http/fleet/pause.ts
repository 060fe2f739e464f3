import { z } from 'zod';
import { pastedKeySchema, policyNameSchema } from '../../policy';
import { spanMsSchema } from '../../scheduling';

/** POST /check/pause (sdk, operator, admin) → 204. Pauses that overlap end with the latest. */
export const checkPauseSchema = z.strictObject({
  policy: policyNameSchema,
  key: pastedKeySchema,
  /** Milliseconds, or a duration such as "30s". */
  duration: spanMsSchema,
});
export type CheckPause = z.output<typeof checkPauseSchema>;
