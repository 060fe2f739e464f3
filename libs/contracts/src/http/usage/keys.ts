import { z } from 'zod';
import { MAX_KEY_LENGTH, policyNameSchema } from '../../policy/fields';
import { pageQuerySchema } from '../page';
import { causeSchema } from './causes';
import { foldedSchema, sparklineSchema, usageFiguresSchema } from './figures';
import { rangeQuerySchema, steppedRangeSchema } from './range';

export const keyFiguresSchema = usageFiguresSchema.extend({
  policy: z.string(),
  key: z.string(),
  /** The customer's, where the key is one's id. */
  name: z.string().optional(),
  /** The plan that its callers last named. */
  plan: z.string().optional(),
});
export type KeyFigures = z.output<typeof keyFiguresSchema>;

export const keyRowSchema = keyFiguresSchema.extend({
  /** The limit that applies now. */
  limit: z.object({
    capacity: z.number(),
    refill: z.number(),
    perMs: z.number(),
    resets: z.string().optional(),
    timeZone: z.string().optional(),
    billingAnchor: z.string().optional(),
    source: z.enum(['override', 'plan', 'policy']),
    /** The plan that gives the numbers: the override's, the customer's or the caller's. */
    plan: z.string().optional(),
  }),
  /** The commonest reason why its calls were limited, with the limit of that time. */
  cause: causeSchema.optional(),
  /** Exhausted calls in each step. */
  sparkline: sparklineSchema,
});
export type KeyRow = z.output<typeof keyRowSchema>;

export const keyPageSchema = steppedRangeSchema.extend({
  items: z.array(keyRowSchema),
  nextCursor: z.string().nullable(),
  /** How many keys there are on all pages. */
  total: z.number(),
  folded: foldedSchema,
});
export type KeyPage = z.output<typeof keyPageSchema>;

const keyListQuerySchema = rangeQuerySchema.extend(pageQuerySchema.shape).extend({
  /** The most steps wanted in a sparkline. */
  points: z.coerce.number().int().min(1).max(120).default(30),
});

/** GET /exhausted (viewer) → `KeyPage`, most often exhausted first. */
export const exhaustedQuerySchema = keyListQuerySchema.extend({
  policy: z.union([policyNameSchema, z.literal('')]).optional(),
});
export type ExhaustedQuery = z.output<typeof exhaustedQuerySchema>;

export const KEY_SORTS = [
  'calls',
  'limited',
  'exhausted',
  'rejected',
  'waited',
  'peakUsed',
  'key',
] as const;
export type KeySort = (typeof KEY_SORTS)[number];

/** GET /policies/{name}/usage/keys (viewer) → `KeyPage`: the keys seen, largest first or A to Z. */
export const policyKeysQuerySchema = keyListQuerySchema.extend({
  sort: z.enum(KEY_SORTS).default('calls'),
  /** Part of a key, in any letter case; or a whole secret key. */
  search: z.string().max(8192).optional(),
});
export type PolicyKeysQuery = z.output<typeof policyKeysQuerySchema>;

/** GET /usage/heatmap (viewer): the most exhausted keys against time. */
export const heatmapQuerySchema = rangeQuerySchema.extend({
  policy: exhaustedQuerySchema.shape.policy,
  limit: z.coerce.number().int().min(1).max(100).default(20),
  points: z.coerce.number().int().min(1).max(240).default(60),
});
export type HeatmapQuery = z.output<typeof heatmapQuerySchema>;

export const heatmapSchema = steppedRangeSchema.extend({
  /** `cells` holds the exhausted calls of each step. */
  rows: z.array(
    z.object({
      policy: z.string(),
      key: z.string(),
      name: z.string().optional(),
      cells: sparklineSchema,
    }),
  ),
  /** The largest cell, and how many exhausted keys there are, shown or not. */
  max: z.number(),
  total: z.number(),
  folded: foldedSchema,
});
export type Heatmap = z.output<typeof heatmapSchema>;

/**
 * POST /usage/search (viewer): keys of any policy that were seen today or yesterday (UTC) or have an
 * exact override. Whole matches come first, then those that start with `q`, then the busiest.
 * It is a POST because `q` may be a secret, which a URL would carry into logs.
 */
export const keySearchSchema = z.strictObject({
  /** Part of a key, in any letter case; or a whole secret key. */
  q: z
    .string()
    .min(1)
    .max(16 * MAX_KEY_LENGTH),
  limit: z.number().int().min(1).max(100).default(20),
});
export type KeySearch = z.output<typeof keySearchSchema>;

export const keyMatchSchema = z.object({
  policy: z.string(),
  key: z.string(),
  /** The customer's, where the key is one's id. */
  name: z.string().optional(),
  calls: z.number(),
  exhausted: z.number(),
  overridden: z.boolean(),
});
export type KeyMatch = z.output<typeof keyMatchSchema>;

export const keyMatchesSchema = z.object({
  items: z.array(keyMatchSchema),
  nextCursor: z.null(),
  /** The first policies whose name or labels hold `q`. */
  policies: z.array(z.string()),
});
export type KeyMatches = z.output<typeof keyMatchesSchema>;
