import { z } from 'zod';

/** Descriptors that no policy matched. Their values are left out, since they may be credentials. */
export const unmatchedShapeSchema = z.object({
  domain: z.string(),
  keys: z.array(z.string()),
  calls: z.number(),
  lastSeenAt: z.iso.datetime(),
});
export type UnmatchedShape = z.output<typeof unmatchedShapeSchema>;

/** GET /envoy (viewer) */
export const envoyStatusSchema = z.object({
  /** Where this server answers Envoy, or null if it does not. */
  port: z.number().nullable(),
  /** Those seen in the last hour, and since any policy's `envoy` last changed. Most calls first. */
  unmatched: z.array(unmatchedShapeSchema),
});
export type EnvoyStatus = z.output<typeof envoyStatusSchema>;
