import { z } from 'zod';
import { perMsOf, type LimitFields } from '../../limit-words';
import { MAX_TOKENS } from '../../policy';

/** A key's limit as an instance enforced it at the time. It may since have changed. */
export const pastLimitSchema = z.object({
  capacity: z.number(),
  refill: z.number(),
  perMs: z.number(),
  resets: z.string().optional(),
  maxConcurrent: z.number().optional(),
  source: z.enum(['override', 'plan', 'policy']),
  /** Named by the caller, or by the override. */
  plan: z.string().optional(),
  /** Of an override that matched by prefix, and of a temporary one. */
  prefix: z.string().optional(),
  expiresAt: z.string().optional(),
});
export type PastLimit = z.output<typeof pastLimitSchema>;

/** What a limit may do to a call, besides rejecting it: the `reason` of such a cause. */
export const DELAYED = 'waited';
export const SHADOWED = 'shadow';

/** Why some calls were not simply let through. */
export const causeSchema = z.object({
  /**
   * A reason for rejection, `waited` or `shadow`. It is `elsewhere` where another limit refused
   * the calls and is not on record.
   */
  reason: z.string(),
  /**
   * Set where calls that waited, were shadow-rejected, or got `deadline` or `queue-full` did not lack
   * tokens: `concurrency`, `paused` or `outage`.
   */
  because: z.string().optional(),
  calls: z.number(),
  /** For a key whose own limit did it. Left out where the instance did not report it. */
  limit: pastLimitSchema.optional(),
  /**
   * The parent, or the other limit of a `takeAll`, that refused. `key` is given for one key's
   * calls, to a caller who may see that policy.
   */
  refusedBy: z.object({ policy: z.string(), key: z.string().optional() }).optional(),
});
export type Cause = z.output<typeof causeSchema>;

const FOR_WANT_OF_TOKENS = [
  'exhausted',
  'too-costly',
  'blocked',
  'queue-full',
  'deadline',
  DELAYED,
  SHADOWED,
];

export const isRejection = ({ reason }: Cause): boolean =>
  reason !== DELAYED && reason !== SHADOWED;

/** What the calls lacked: `tokens` or a slot (`concurrency`) of their own limit, or another reason. */
export function shortageOf({ reason, because = reason, refusedBy }: Cause): string {
  if (refusedBy) return 'elsewhere';
  return FOR_WANT_OF_TOKENS.includes(because) ? 'tokens' : because;
}

/** Whether two limits admit the same calls, wherever each comes from. */
export function isSameLimit(a: LimitFields, b: LimitFields): boolean {
  const isSameRate = (a.refill ?? 0) * perMsOf(b) === (b.refill ?? 0) * perMsOf(a);
  return a.capacity === b.capacity && (a.capacity === 0 || (isSameRate && a.resets === b.resets));
}

/** `limit`, with its capacity and its rate each raised to that of `floor` where that is more. */
export function atLeast<Limit extends LimitFields>(limit: Limit, floor: LimitFields): Limit {
  const refill = Math.ceil(((floor.refill ?? 0) * perMsOf(limit)) / perMsOf(floor));
  return {
    ...limit,
    capacity: Math.max(limit.capacity, floor.capacity),
    refill: Math.max(limit.refill ?? 0, Math.min(refill, MAX_TOKENS)),
  };
}

/** "plan pro", "a temporary override". */
export function pastSourceInWords({ source, plan, prefix, expiresAt }: PastLimit): string {
  if (source === 'policy') return 'the policy’s own limit';
  if (source === 'plan') return `plan ${plan}`;
  const kind = `${expiresAt ? 'temporary ' : ''}${prefix ? 'prefix ' : ''}override`;
  return `${kind === 'override' ? 'an' : 'a'} ${kind}${plan ? ` to plan ${plan}` : ''}`;
}
