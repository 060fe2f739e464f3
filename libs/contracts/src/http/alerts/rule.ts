import { z } from 'zod';
import { durationMs, durationSchema } from '../../duration';
import { keySchema, policyNameSchema } from '../../policy/fields';
import { changeQuerySchema } from '../policies/change';

export const MAX_ALERT_RULES = 200;
export const MAX_CHANNELS_PER_RULE = 20;

export const ALERT_KINDS = [
  'exhausted',
  'rejections',
  'rejection-share',
  'wait',
  'near-limit',
  'quota',
  'jump-after-change',
  'instance-behind',
  'instance-outage',
] as const;
export type AlertKind = (typeof ALERT_KINDS)[number];

export const ALERT_SEVERITIES = ['info', 'warning', 'critical'] as const;
export type AlertSeverity = (typeof ALERT_SEVERITIES)[number];

/** The name of a rule or a channel. It appears in subjects and labels, so it is one plain line. */
export const alertNameSchema = z
  .string()
  .trim()
  .min(1, 'must not be empty')
  .max(100, 'must be at most 100 characters')
  .regex(/^[^\p{Cc}\p{Cs}]*$/u, 'must be one line of text');

const durationBetween = (least: string, most: string): typeof durationSchema =>
  durationSchema.refine(
    (text) => durationMs(text) >= durationMs(least) && durationMs(text) <= durationMs(most),
    `must be between ${least} and ${most}`,
  );

const SHARE_HELP = 'must be a share above 0 and at most 1, such as 0.25 for 25%';
const share = z.number({ error: SHARE_HELP }).gt(0, SHARE_HELP).max(1, SHARE_HELP);
const calls = z.number().int().min(0).max(1e12);

const everyRule = {
  name: alertNameSchema,
  /** Unset, the rule watches every policy. */
  policy: policyNameSchema.optional(),
  enabled: z.boolean().default(true),
  severity: z.enum(ALERT_SEVERITIES).default('warning'),
  /** How long the condition must hold before the alert fires. Until then it is pending. */
  for: durationBetween('1s', '24h').optional(),
  /** How long it must be clear before the alert resolves. Unset: the window, at most a minute. */
  clearAfter: durationBetween('1s', '24h').optional(),
  /** The least time between two messages about one policy, and the most while alerts fire. */
  groupEvery: durationBetween('1s', '24h').default('1m'),
  repeatEvery: durationBetween('1m', '30d').default('4h'),
};

const usageRule = {
  ...everyRule,
  window: durationBetween('10s', '24h').default('5m'),
  /** One alert for each key, or one for the policy's traffic as a whole. */
  per: z.enum(['key', 'policy']).default('key'),
  /** Watch only this key, or only keys that start with this. */
  key: keySchema.optional(),
  keyPrefix: keySchema.optional(),
  /** When nothing reports on the policy, firing alerts are always held. `fire` also raises one. */
  onNoData: z.enum(['hold', 'fire']).default('hold'),
};

// eslint-disable-next-line @typescript-eslint/explicit-function-return-type -- the type is the schema
const ruleOfEachKind = <Extra extends z.ZodRawShape>(extra: Extra) => {
  const usage = { ...usageRule, ...extra };
  return z.discriminatedUnion(
    'kind',
    [
      /** Exhausted in at least `threshold` of the window's minutes. */
      z.strictObject({
        ...usage,
        kind: z.literal('exhausted'),
        threshold: z.number().int().min(1),
        window: durationBetween('1m', '24h').default('10m'),
      }),
      /** At least `threshold` calls rejected. */
      z.strictObject({ ...usage, kind: z.literal('rejections'), threshold: calls }),
      /** At least this share of calls rejected, out of at least `minCalls`. */
      z.strictObject({
        ...usage,
        kind: z.literal('rejection-share'),
        threshold: share,
        minCalls: calls.default(20),
      }),
      /** The percentile of waits is at least `threshold` milliseconds. */
      z.strictObject({
        ...usage,
        kind: z.literal('wait'),
        threshold: z.number().positive(),
        percentile: z.literal([50, 90, 95, 99]).default(95),
      }),
      /** At least this share of a bucket's capacity was spent at some moment. */
      z.strictObject({ ...usage, kind: z.literal('near-limit'), threshold: share }),
      /**
       * A key has used this share of its quota. It is announced once in each period, and never
       * fires. Keys are looked at for a `window` after their calls.
       */
      z.strictObject({
        ...usage,
        kind: z.literal('quota'),
        threshold: share,
        per: z.literal('key', 'must be "key" in a quota rule').default('key'),
      }),
      /** Within a window of a change, the share rejected is `threshold` times what it was before. */
      z.strictObject({
        ...usage,
        kind: z.literal('jump-after-change'),
        threshold: z.number().gt(1, 'must be a factor above 1').default(3),
        minRejections: calls.default(20),
        window: durationBetween('10s', '1h').default('5m'),
        per: z.enum(['key', 'policy']).default('policy'),
      }),
      /** A connected instance has left a change unapplied for the whole window. */
      z.strictObject({
        ...everyRule,
        ...extra,
        kind: z.literal('instance-behind'),
        window: durationBetween('1s', '24h').default('30s'),
      }),
      /** Within the window an instance lost its connection, or reported decisions made in an outage. */
      z.strictObject({
        ...everyRule,
        ...extra,
        kind: z.literal('instance-outage'),
        window: durationBetween('10s', '15m').default('5m'),
      }),
    ],
    { error: `must be one of ${ALERT_KINDS.join(', ')}` },
  );
};

/** What a rule watches and when it fires, apart from whom it tells. */
export type AlertCondition = z.output<ReturnType<typeof ruleOfEachKind<Record<never, never>>>>;
export type QuotaCondition = Extract<AlertCondition, { kind: 'quota' }>;
export type UsageCondition = Exclude<Extract<AlertCondition, { per: string }>, QuotaCondition>;

function checkAcrossFields(rule: AlertCondition, context: z.RefinementCtx): void {
  const refuse = (field: string, message: string): void =>
    context.addIssue({ code: 'custom', path: [field], message });
  if (!('per' in rule)) return;
  if (rule.key !== undefined && rule.keyPrefix !== undefined) {
    refuse('keyPrefix', 'cannot be set together with "key"');
  }
  if (rule.per === 'policy' && (rule.key ?? rule.keyPrefix) !== undefined) {
    refuse('per', 'must be "key" in a rule that picks keys');
  }
  if (rule.key !== undefined && rule.policy === undefined) {
    refuse('policy', 'is required in a rule about one key');
  }
  if (rule.kind === 'quota') {
    const unused = {
      for: rule.for,
      clearAfter: rule.clearAfter,
      onNoData: rule.onNoData === 'fire',
    };
    for (const [field, isSet] of Object.entries(unused)) {
      if (isSet) refuse(field, 'cannot be set in a quota rule, which announces and never fires');
    }
  }
  if (rule.kind !== 'exhausted') return;
  const minutes = durationMs(rule.window) / 60_000;
  if (!Number.isInteger(minutes)) refuse('window', 'must be a whole number of minutes');
  else if (rule.threshold > minutes) {
    refuse('threshold', `must be at most ${minutes}, the minutes in the window`);
  }
}

/**
 * POST /alert-rules (operator) → 201 AlertRule.
 * PUT /alert-rules/{id} (operator) → AlertRule; `If-Match` with a stale version gets 412.
 */
export const alertRuleInputSchema = ruleOfEachKind({
  channelIds: z.array(z.uuid()).max(MAX_CHANNELS_PER_RULE).default([]),
}).superRefine(checkAcrossFields);
export type AlertRuleInput = z.output<typeof alertRuleInputSchema>;

/** The query of every call that changes a rule. */
export const reasonQuerySchema = changeQuerySchema.pick({ reason: true });
export type ReasonQuery = z.output<typeof reasonQuerySchema>;

/** A rule under `alertRules` in an exported file. Channels go by name, which installations share. */
export const portableAlertRuleSchema = ruleOfEachKind({
  channels: z.array(alertNameSchema).max(MAX_CHANNELS_PER_RULE).default([]),
}).superRefine(checkAcrossFields);
export type PortableAlertRule = z.output<typeof portableAlertRuleSchema>;

export const alertRuleStatusSchema = z.object({
  /** `unknown` until the first evaluation, and whenever evaluation has stalled. */
  state: z.enum(['ok', 'pending', 'firing', 'no-data', 'error', 'unknown', 'disabled']),
  firing: z.number(),
  pending: z.number(),
  /** Watched policies on which nothing reports. */
  noDataPolicies: z.array(z.string()),
  /** More keys meet the condition than a rule tracks; the worst are kept. */
  truncated: z.boolean(),
  evaluatedAt: z.iso.datetime().nullable(),
  error: z.string().nullable(),
});
export type AlertRuleStatus = z.output<typeof alertRuleStatusSchema>;

/**
 * GET /alert-rules (viewer) → Page<AlertRule>, by name. GET /alert-rules/{id} (viewer).
 * DELETE /alert-rules/{id} (operator) → 204; its alerts close and its channels are told.
 */
export const alertRuleSchema = ruleOfEachKind({
  id: z.uuid(),
  version: z.number(),
  channelIds: z.array(z.uuid()),
  status: alertRuleStatusSchema,
});
export type AlertRule = z.output<typeof alertRuleSchema>;
