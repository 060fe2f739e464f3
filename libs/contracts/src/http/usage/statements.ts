import { z } from 'zod';
import { keySchema, policyNameSchema } from '../../policy/fields';

/** How long statements are kept, and how many keys they name in one day of one policy. */
export const STATEMENT_DAYS = 400;
export const STATEMENT_KEYS_PER_DAY = 1_000_000;

const daySchema = z.iso.date('must be a day such as "2030-01-31"');

/**
 * GET /statements (viewer, billing). Days are those of each policy's time zone. With no period it
 * gives this month, or a `customer`'s present billing period.
 */
export const statementQuerySchema = z.object({
  /** With `customer`: the billing period that starts in this month. Where zones disagree, the later month counts. */
  month: z
    .string()
    .regex(/^(19[7-9]\d|2[01]\d\d)-(0[1-9]|1[0-2])$/, 'must be a month such as "2030-01"')
    .optional(),
  /** The first and the last day, both included. */
  from: daySchema.optional(),
  to: daySchema.optional(),
  /** A customer's id, or any other key. */
  customer: keySchema.optional(),
  policy: policyNameSchema.optional(),
  format: z.enum(['json', 'csv']).default('json'),
  /** Left out, the reply is the whole statement, however long. */
  limit: z.coerce.number().int().min(1).max(1000).optional(),
  cursor: z.string().max(8192).optional(),
});
export type StatementQuery = z.output<typeof statementQuerySchema>;

const statementCountsSchema = z.object({
  admitted: z.number(),
  /** With what settling charged or refunded in the period. */
  admittedTokens: z.number(),
  /** By this limit, or by another of the same call. */
  rejected: z.number(),
});
export type StatementCounts = z.output<typeof statementCountsSchema>;

export const statementItemSchema = z.object({
  policy: z.string(),
  key: z.string(),
  /** The customer's, if the key is one's id and it has a name. */
  name: z.string().nullable(),
  ...statementCountsSchema.shape,
});
export type StatementItem = z.output<typeof statementItemSchema>;

export const statementGapSchema = z.object({
  policy: z.string(),
  /**
   * `unnamed`: calls that are counted under no key. `not-kept`: days with no figures.
   * `unreported`: an instance or a server stopped without a last report.
   */
  kind: z.enum(['unnamed', 'not-kept', 'unreported']),
  message: z.string(),
  /** Of `unnamed` calls. Left out of one key's statement, as they may be other keys'. */
  counts: statementCountsSchema.optional(),
});
export type StatementGap = z.output<typeof statementGapSchema>;

/** A line for each message, since one lost instance leaves the same gap in all its policies. */
export function gapsInWords(missing: StatementGap[]): string[] {
  // Equal counts in two policies are still different calls.
  const lines = new Map<StatementGap | string, { policies: string[]; message: string }>();
  for (const gap of missing) {
    const { policy, message, counts } = gap;
    const id = counts ? gap : message;
    lines.set(id, { policies: [...(lines.get(id)?.policies ?? []), policy], message });
  }
  return [...lines.values()].map(({ policies, message }) => `${policies.join(', ')}: ${message}`);
}

export const statementSchema = z.object({
  /** Each policy that it covers, from one instant until before another. */
  periods: z.array(
    z.object({
      policy: z.string(),
      timeZone: z.string(),
      from: z.iso.datetime(),
      to: z.iso.datetime(),
    }),
  ),
  /** Whether `missing` is empty. A period that has not ended may still grow. */
  complete: z.boolean(),
  missing: z.array(statementGapSchema),
  /** By policy, and then by key. A key with no calls in the period is left out. */
  items: z.array(statementItemSchema),
  nextCursor: z.string().nullable(),
});
export type Statement = z.output<typeof statementSchema>;
