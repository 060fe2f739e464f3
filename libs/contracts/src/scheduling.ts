import { z } from 'zod';
import { durationMs, durationSchema } from './duration';
import { MAX_TENANT_LENGTH, PRIORITIES } from './priorities';

export * from './priorities';

export const prioritySchema = z.enum(PRIORITIES, { error: 'must be "high", "normal" or "low"' });

export const tenantSchema = z.string({ error: 'must be text' }).max(MAX_TENANT_LENGTH);

/** A span of time in a call, as milliseconds. A provider's `Retry-After` may well be 0. */
export const spanMsSchema = z
  .union([z.number().min(0).max(durationMs('366d')), durationSchema, z.literal(['0s', '0ms'])], {
    error: 'must be milliseconds from 0 up, or a duration such as "30s", of at most 366 days',
  })
  .transform((span) => (typeof span === 'number' ? span : durationMs(span)));

/** Where a call stands among those that wait. Unset, its priority is normal and its tenant ''. */
export const trafficClassSchema = z.object({
  priority: prioritySchema.optional(),
  tenant: tenantSchema.optional(),
});
export type TrafficClass = z.output<typeof trafficClassSchema>;

/** Tokens served in one line: each priority's floor, and by "rank:tenant" the counts above it. */
export const turnsSchema = z.object({
  floors: z.array(z.number()),
  served: z.record(z.string(), z.number()),
});
export type Turns = z.output<typeof turnsSchema>;
