import type { AlertAdvice, AlertResolution, Delivery, QuotaUse } from '@spillway/contracts';
import type { RuleHeading, Thread } from './thread';

export const MAX_NAMED_ALERTS = 10;

export interface NamedAlert {
  key: string | null;
  /** The customer's, where the key is one's id. */
  name?: string | null;
  /** The service, host and process, in an alert about an instance. */
  instance: string | null;
  value: number;
  summary: string;
  limit: string | null;
  advice: AlertAdvice | null;
  resolution: AlertResolution | null;
  /** Only in an announcement. */
  quota?: QuotaUse;
  url: string;
}

/** The content of one message about one rule's alerts on one policy. It is also the `data` of a webhook. */
export interface AlertNotice {
  event: Delivery['event'];
  /** The same in every message about this rule and policy. */
  group: string;
  at: string;
  since: string;
  rule: RuleHeading | null;
  /** Other names and severities under which the receiver may still hold this incident. */
  formerRules: RuleHeading[];
  policy: string | null;
  /** How many alerts fire, and the worst of them. */
  firing: number;
  alerts: NamedAlert[];
  /** More keys meet the condition than were counted. */
  truncated: boolean;
  /** How many more fire under a silence. */
  silenced: number;
  /** How many ended since the last message, and some of them. */
  resolved: number;
  resolvedAlerts: NamedAlert[];
  /** Some ended, and each because its traffic is healthy again. */
  recovered: boolean;
  url: string;
  /** SPILLWAY_ENVIRONMENT. It is added as the message is sent. */
  environment?: string;
}

export const groupOf = ({ ruleId, policy }: Thread): string => `${ruleId}/${policy ?? ''}`;

/** A message that belongs to no incident. */
export function standaloneNotice(
  fields: Pick<AlertNotice, 'event' | 'group' | 'url'> & Partial<AlertNotice>,
  now: Date,
): AlertNotice {
  return {
    at: now.toISOString(),
    since: now.toISOString(),
    rule: null,
    formerRules: [],
    policy: null,
    firing: 0,
    alerts: [],
    truncated: false,
    silenced: 0,
    resolved: 0,
    resolvedAlerts: [],
    recovered: false,
    ...fields,
  };
}

export const alertsNamedIn = (notice: AlertNotice): NamedAlert[] => [
  ...notice.alerts,
  ...notice.resolvedAlerts,
];

/** With each alert that it names replaced, or left out where `replace` returns nothing. */
export function withAlertsReplaced(
  notice: AlertNotice,
  replace: (alert: NamedAlert) => NamedAlert | undefined,
): AlertNotice {
  const replaced = (alerts: NamedAlert[]): NamedAlert[] =>
    alerts.flatMap((alert) => replace(alert) ?? []);
  return {
    ...notice,
    alerts: replaced(notice.alerts),
    resolvedAlerts: replaced(notice.resolvedAlerts),
  };
}
