import { z } from 'zod';
import { keySchema, policyNameSchema } from '../../policy/fields';
import { pageQuerySchema } from '../page';
import { VERDICTS } from '../usage/tuning';
import { ALERT_KINDS, ALERT_SEVERITIES } from './rule';

export const MAX_ALERTS_PER_RULE = 10_000;

/** `no-data`: nothing reports on the policy, so the alert can be neither confirmed nor resolved. */
export const alertStateSchema = z.enum(['pending', 'firing', 'no-data', 'resolved']);
export type AlertState = z.output<typeof alertStateSchema>;

/** Why an alert ended. Only `recovered` says that the traffic is healthy again. */
export const alertResolutionSchema = z.enum([
  'recovered',
  'no-data',
  'displaced',
  'instance-gone',
  'rule-changed',
  'policy-deleted',
  'announced',
]);
export type AlertResolution = z.output<typeof alertResolutionSchema>;

/** Why the key was exhausted, and the smallest limit that would have admitted its traffic. */
export const alertAdviceSchema = z.object({
  cause: z.enum(VERDICTS),
  summary: z.string(),
  suggestion: z
    .object({
      capacity: z.number(),
      refill: z.number().optional(),
      per: z.string().optional(),
      words: z.string(),
    })
    .nullable(),
});
export type AlertAdvice = z.output<typeof alertAdviceSchema>;

/** What a quota rule announces of a key. */
export interface QuotaUse {
  used: number;
  capacity: number;
  resetsAt: string;
}

export const alertSchema = z.object({
  id: z.uuid(),
  ruleId: z.uuid(),
  ruleName: z.string(),
  kind: z.enum(ALERT_KINDS),
  severity: z.enum(ALERT_SEVERITIES),
  /** Null only for an instance, under a rule that names no policy. */
  policy: z.string().nullable(),
  key: z.string().nullable(),
  /** The customer's, where the key is one's id. */
  name: z.string().nullable(),
  instance: z.object({ id: z.string(), name: z.string() }).nullable(),
  state: alertStateSchema,
  /** The last measure that met the condition, in the unit of the rule's threshold, and in words. */
  value: z.number(),
  summary: z.string(),
  /** The limit in words, while the alert is open. */
  limit: z.string().nullable(),
  /** Worked out for the keys that messages name. */
  advice: alertAdviceSchema.nullable(),
  silenced: z.boolean(),
  startedAt: z.iso.datetime(),
  firedAt: z.iso.datetime().nullable(),
  resolvedAt: z.iso.datetime().nullable(),
  resolution: alertResolutionSchema.nullable(),
  /** The console's page for the key, policy or instance. */
  path: z.string(),
});
export type Alert = z.output<typeof alertSchema>;

/**
 * GET /alerts/history (viewer) → Page<Alert>: alerts that fired and ended, the latest first.
 */
export const alertHistoryQuerySchema = pageQuerySchema.extend({
  ruleId: z.uuid().optional(),
  policy: policyNameSchema.optional(),
  key: keySchema.optional(),
});
export type AlertHistoryQuery = z.output<typeof alertHistoryQuerySchema>;

/**
 * GET /alerts (viewer) → Page<Alert>, the newest first. `firing` includes alerts held for want of
 * data; `open` adds the pending ones.
 */
export const alertQuerySchema = alertHistoryQuerySchema.extend({
  state: z.enum(['firing', 'pending', 'open']).default('firing'),
});
export type AlertQuery = z.output<typeof alertQuerySchema>;

/** GET /alerts/groups (viewer) → Page<AlertGroup>: open alerts by rule and policy, the most severe first. */
export const alertGroupSchema = z.object({
  ruleId: z.uuid(),
  ruleName: z.string(),
  severity: z.enum(ALERT_SEVERITIES),
  policy: z.string().nullable(),
  firing: z.number(),
  pending: z.number(),
  noData: z.number(),
  /** Of those that fire or lack data. */
  silenced: z.number(),
  since: z.iso.datetime(),
  /** The worst few. */
  alerts: z.array(alertSchema),
});
export type AlertGroup = z.output<typeof alertGroupSchema>;
