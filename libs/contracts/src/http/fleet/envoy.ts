import { z } from 'zod';

/** Descriptors that no policy matched. Their values are left out, since they may be credentials. */
export const unmatchedShapeSchema = z.object({
  domain: z.string(),
  keys: z.array(z.string()),
  calls: z.number(),
  lastSeenAt: z.iso.datetime(),
});
export type UnmatchedShape = z.output<typeof unmatchedShapeSchema>;

/** A descriptor's own `limit` that neither its policy nor any plan of it has. The policy's applied. */
export const ignoredLimitSchema = z.object({
  policy: z.string(),
  requests: z.number(),
  unit: z.string(),
  calls: z.number(),
  lastSeenAt: z.iso.datetime(),
});
export type IgnoredLimit = z.output<typeof ignoredLimitSchema>;

/** GET /envoy (viewer) */
export const envoyStatusSchema = z.object({
  /** Where this server answers Envoy, or null if it does not. */
  port: z.number().nullable(),
  /** Those seen in the last hour, and since any policy's `envoy` last changed. Most calls first. */
  unmatched: z.array(unmatchedShapeSchema),
  /** Those seen in the last hour, and since any policy with `envoy` last changed. */
  ignoredLimits: z.array(ignoredLimitSchema),
});
export type EnvoyStatus = z.output<typeof envoyStatusSchema>;
