import { z } from 'zod';

export const callCountsSchema = z.object({
  /** Calls let through, those that waited or were shadow-rejected among them. */
  admitted: z.number(),
  rejected: z.number(),
  waited: z.number(),
  shadowRejected: z.number(),
});
export type CallCounts = z.output<typeof callCountsSchema>;

/** Estimated from a histogram. */
export const percentilesSchema = z.object({ p50: z.number(), p95: z.number(), p99: z.number() });
export type Percentiles = z.output<typeof percentilesSchema>;

/** All that is known of a key, a policy or an instance over a range. */
export const usageFiguresSchema = callCountsSchema.extend({
  /** Calls that found too few tokens, whether then rejected, delayed or shadow-rejected. */
  exhausted: z.number(),
  /**
   * `rejected`, by reason. `elsewhere` is the calls that a parent or another limit of a `takeAll`
   * refused, and `other` those whose reason is not on record.
   */
  rejectedBy: z.record(z.string(), z.number()),
  /** With what settling later charged or refunded. */
  admittedTokens: z.number(),
  rejectedTokens: z.number(),
  /** Of the calls that waited; `null` if none did. */
  waitMs: percentilesSchema.extend({ mean: z.number() }).nullable(),
  /** The seconds, and the minutes of the clock, in which some call found too few tokens. */
  exhaustedSeconds: z.number(),
  exhaustedMinutes: z.number(),
  /** The most of its capacity that a bucket was missing, from 0 to 1. */
  peakUsed: z.number(),
  lastSeenAt: z.iso.datetime().nullable(),
  lastExhaustedAt: z.iso.datetime().nullable(),
});
export type UsageFigures = z.output<typeof usageFiguresSchema>;

/**
 * Calls that count in their policy's totals but under no key ("other"), because there were more
 * keys than are kept. Where a reply has this, a key's figures are lower bounds. Otherwise `null`.
 */
export const foldedSchema = callCountsSchema.extend({ keyCap: z.number() }).nullable();
export type Folded = z.output<typeof foldedSchema>;

/** One number for each step of the reply's range; `null` where there is no data. */
export const sparklineSchema = z.array(z.number().nullable());
export type Sparkline = z.output<typeof sparklineSchema>;
