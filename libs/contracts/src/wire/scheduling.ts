import { z } from 'zod';
import { durationMs } from '../duration';
import { keySchema, policyNameSchema } from '../policy/fields';
import { trafficClassSchema, turnsSchema } from '../scheduling';

export const MAX_SLOT_ASKS_PER_MESSAGE = 1000;

const ticketId = z.number().int().min(0);
const spanMs = z.number().min(0).max(durationMs('366d'));

/** One thing that a holder says of one of its tickets. Saying it again changes nothing. */
export const slotAskSchema = trafficClassSchema.extend({
  /**
   * `take` wants a slot now or not at all, and `wait` a place in line too. `keep` states that a call
   * is running, whatever the limit. `release` gives up a slot or a place.
   */
  op: z.enum(['take', 'wait', 'keep', 'release']),
  policy: policyNameSchema,
  key: keySchema,
  id: ticketId,
  /** The slot is not renewed, and lasts this long. Only the server itself may say so. */
  forMs: spanMs.optional(),
});
export type SlotAsk = z.output<typeof slotAskSchema>;

export const slotAsksSchema = z.object({
  type: z.literal('slot-asks'),
  asks: z.array(slotAskSchema).max(MAX_SLOT_ASKS_PER_MESSAGE),
});
export type SlotAsks = z.output<typeof slotAsksSchema>;

/**
 * A ticket in line gets `granted` unasked. `failed`: the store is out of reach. While other instances
 * wait too, an instance's last `full` comes with the slots that each tenant has had.
 */
export const slotAnswersSchema = z.object({
  type: z.literal('slot-answers'),
  answers: z.array(
    z.tuple([ticketId, z.enum(['granted', 'full', 'failed']), turnsSchema.optional()]),
  ),
});
export type SlotAnswers = z.output<typeof slotAnswersSchema>;
export type SlotAnswer = SlotAnswers['answers'][number];

/** It is sent again, with the time that is left, until it is acknowledged. */
export const pauseRequestSchema = z.object({
  type: z.literal('pause'),
  seq: ticketId,
  policy: policyNameSchema,
  key: keySchema,
  forMs: spanMs,
});
export type PauseRequest = z.output<typeof pauseRequestSchema>;

export const pausesSchema = z.object({
  type: z.literal('pauses'),
  /** With the time that is left of each. 0 lifts it. */
  pauses: z.array(z.tuple([policyNameSchema, keySchema, z.number().min(0)])),
  /** These are all that there are. */
  whole: z.boolean().optional(),
  /** The `seq` of a pause that the server has stored, or has `refused` for this reason. */
  acknowledged: ticketId.optional(),
  refused: z.string().optional(),
});
export type PausesMessage = z.output<typeof pausesSchema>;
