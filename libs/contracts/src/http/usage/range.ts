import { z } from 'zod';
import { durationSchema } from '../../duration';

export const DEFAULT_WINDOW = '15m';

const LATEST_EPOCH_MS = Date.UTC(2200, 0);
const TIME_HELP = 'must be a time such as "2030-01-31T12:00:00Z", or milliseconds since 1970';

/** Parses to milliseconds since 1970. */
export const rangeInstantSchema = z
  .union([z.iso.datetime({ offset: true }), z.string().regex(/^\d+$/), z.number()], TIME_HELP)
  .transform((time) => (Number.isNaN(Number(time)) ? Date.parse(String(time)) : Number(time)))
  .refine((epochMs) => epochMs >= 0 && epochMs <= LATEST_EPOCH_MS, TIME_HELP);

/** The `window` that ends at `to`, or from `from` to `to`. Left out, `to` is now and `window` 15m. */
export const rangeQuerySchema = z.object({
  window: durationSchema.optional(),
  from: rangeInstantSchema.optional(),
  to: rangeInstantSchema.optional(),
});
export type RangeQuery = z.output<typeof rangeQuerySchema>;

/**
 * The span that a reply covers: the one asked for, widened to the resolution at which it is stored.
 * It is the same on every route, and empty if none of it is kept or it has not yet begun.
 */
export const coveredRangeSchema = z.object({
  from: z.iso.datetime(),
  to: z.iso.datetime(),
  /** Given if the range began earlier: what came before this time is no longer kept. */
  keptFrom: z.iso.datetime().optional(),
});
export type CoveredRange = z.output<typeof coveredRangeSchema>;

/** A range cut into steps. Step `i` starts at `from + i × stepMs`; the last may be unfinished. */
export const steppedRangeSchema = coveredRangeSchema.extend({ stepMs: z.number() });
export type SteppedRange = z.output<typeof steppedRangeSchema>;
