import { z } from 'zod';
import {
  customerRuleSchema,
  keySchema,
  overrideRuleSchema,
  policyNameSchema,
  policySchema,
} from '../policy';
import { holderMessageSchema, ledgerMessageSchema } from './lease';
import { reportSchema } from './report';
import { pauseRequestSchema, pausesSchema, slotAnswersSchema, slotAsksSchema } from './scheduling';

/** One JSON message per text frame. The token goes in the upgrade's `Authorization` header. */
export const SOCKET_PATH = '/api/v1/connect';
export const PROTOCOL_VERSION = 2;
export const MAX_FRAME_BYTES = 16 * 1024 * 1024;
export const MAX_DECLARED_POLICIES = 1000;
export const MAX_UNAPPLIED = 100;
export const MAX_UNAPPLIED_REASON_LENGTH = 500;

export const CLOSE_CODES = {
  goingAway: 1001,
  serverError: 1011,
  badMessage: 4400,
  unauthorised: 4401,
  forbidden: 4403,
  framesLost: 4409,
  unsupportedProtocol: 4426,
  overloaded: 4429,
} as const;

const whole = z.number().int().min(0);

/** Every protocol's hello has these fields, so that an instance can be named even as it is refused. */
export const helloSchema = z.object({
  type: z.literal('hello'),
  protocol: z.number().int(),
  /** Random per limiter, and kept across its reconnects. */
  instanceId: z.uuid(),
  service: z.string().min(1).max(200),
  host: z.string().max(255),
  pid: z.number().int(),
  sdkVersion: z.string().max(64),
  /** Each is read by itself, so that one from a newer SDK does not cost the others their connection. */
  policies: z.array(z.looseObject({ name: policyNameSchema })).max(MAX_DECLARED_POLICIES),
  /** The last report that it has seen acknowledged. It goes on with the next. */
  reported: whole.optional(),
});
export type Hello = z.output<typeof helloSchema>;

/** A policy that the other side could not take in whole, and why. */
const unappliedSchema = z.object({
  policy: policyNameSchema,
  reason: z.string().max(MAX_UNAPPLIED_REASON_LENGTH),
});
export type Unapplied = z.output<typeof unappliedSchema>;

export const instanceMessageSchema = z.discriminatedUnion('type', [
  helloSchema,
  /** Every change up to `version` is in force here, except the policies in `except`. */
  z.object({
    type: z.literal('applied'),
    version: whole,
    except: z.array(unappliedSchema).max(MAX_UNAPPLIED).optional(),
  }),
  /**
   * Sent each `heartbeatMs`. Either side drops a connection that is silent for three of them, or on which
   * it has not received as many frames as the other had `sent` before this one.
   */
  z.object({ type: z.literal('ping'), clockMs: z.number(), sent: whole.optional() }),
  reportSchema,
  pauseRequestSchema,
  slotAsksSchema,
  ...holderMessageSchema.options,
]);
export type InstanceMessage = z.output<typeof instanceMessageSchema>;

/** One edit to the policies in force. */
export const editSchema = z.discriminatedUnion('op', [
  z.object({ op: z.literal('policy'), policy: policySchema }),
  z.object({ op: z.literal('delete-policy'), policy: policyNameSchema }),
  z.object({
    op: z.literal('overrides'),
    policy: policyNameSchema,
    set: z.array(overrideRuleSchema),
    remove: z.array(
      z.object({ key: keySchema, match: z.enum(['exact', 'prefix']), temporary: z.boolean() }),
    ),
  }),
  /** For every `perCustomer` policy. A customer with no plan and no anchor is not sent. */
  z.object({
    op: z.literal('customers'),
    set: z.array(customerRuleSchema),
    remove: z.array(keySchema),
  }),
  /** Fill this key's bucket now. In `fleet` scope: forget what is known of it. */
  z.object({ op: z.literal('refill'), policy: policyNameSchema, key: keySchema }),
]);
export type Edit = z.output<typeof editSchema>;

/**
 * A `snapshot` holds the declared policies, their parents and their overrides, and replaces what the
 * instance had; `change`s follow in version order, for those policies alone. A large one comes in
 * parts, all but the last marked `more`, and takes effect whole.
 */
const syncFields = {
  version: whole,
  /** Each is read by itself, so that one from a newer server does not hold the others up. */
  edits: z.array(z.unknown()),
  more: z.boolean().optional(),
};
/** In microseconds too, it is an exact number. */
const serverTimeMs = z.number().min(0).max(8.64e12);

export const serverMessageSchema = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('welcome'),
    heartbeatMs: z.number().min(10).max(600_000),
    serverTimeMs,
    /** Declared policies that the server lacks, and cannot read. */
    notCreated: z.array(unappliedSchema).optional(),
  }),
  z.object({ type: z.literal('pong'), clockMs: z.number(), serverTimeMs, sent: whole.optional() }),
  z.object({ type: z.literal('snapshot'), ...syncFields }),
  z.object({ type: z.literal('change'), ...syncFields }),
  /** How many instances use each policy, which sizes the share of an outage. */
  z.object({ type: z.literal('peers'), counts: z.array(z.tuple([z.string(), whole])) }),
  /** Every report up to `seq` is stored. */
  z.object({ type: z.literal('reported'), seq: whole }),
  pausesSchema,
  slotAnswersSchema,
  ...ledgerMessageSchema.options,
]);
export type ServerMessage = z.output<typeof serverMessageSchema>;
export type Sync = Extract<ServerMessage, { type: 'snapshot' | 'change' }>;
