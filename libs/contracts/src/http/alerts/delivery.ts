import { z } from 'zod';
import { pageQuerySchema } from '../page';
import { CHANNEL_TYPES } from './channel';

/** `superseded`: before it got through, a newer message took its place or a silence covered it. */
export const deliveryStateSchema = z.enum(['pending', 'delivered', 'failed', 'superseded']);
export type DeliveryState = z.output<typeof deliveryStateSchema>;

export const deliveryAttemptSchema = z.object({
  at: z.iso.datetime(),
  ok: z.boolean(),
  /** Such as "HTTP 500" or "Connection refused". */
  detail: z.string(),
  tookMs: z.number(),
  /** Recipients that a mail server put off while it took others. Later attempts go only to them. */
  deferred: z.array(z.string()).optional(),
  /** Recipients that it refused for good, in this attempt or an earlier one. */
  refused: z.array(z.string()).optional(),
});
export type DeliveryAttempt = z.output<typeof deliveryAttemptSchema>;

/** POST /deliveries/{id}/retry (operator) → Delivery: a pending or failed one is tried again now, even in a pause. */
export const deliverySchema = z.object({
  id: z.uuid(),
  channelId: z.uuid(),
  channelName: z.string(),
  channelType: z.enum(CHANNEL_TYPES),
  ruleId: z.uuid().nullable(),
  event: z.enum(['firing', 'no-data', 'resolved', 'quota', 'test']),
  title: z.string(),
  state: deliveryStateSchema,
  attempts: z.array(deliveryAttemptSchema),
  createdAt: z.iso.datetime(),
  nextAttemptAt: z.iso.datetime().nullable(),
});
export type Delivery = z.output<typeof deliverySchema>;

/** GET /deliveries (viewer) → Page<Delivery>, the newest first. */
export const deliveryQuerySchema = pageQuerySchema.extend({
  channelId: z.uuid().optional(),
  ruleId: z.uuid().optional(),
  state: deliveryStateSchema.optional(),
  /** Only those that failed, whether for good or to be tried again. */
  failing: z.stringbool().optional(),
});
export type DeliveryQuery = z.output<typeof deliveryQuerySchema>;
