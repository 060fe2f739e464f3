import type { Alert, AlertAdvice } from '@spillway/contracts';
import type { AlertLifecycle } from './evaluation/lifecycle';
import type { RuleHeading } from './notices/thread';

/** What an alert is about: a key, a policy's traffic, an instance, or that a policy has no data. */
export interface AlertTarget {
  policy: string | null;
  key: string | null;
  instance: { id: string; name: string } | null;
  absence: boolean;
}

export interface Reading {
  /** In the unit of the rule's threshold, and in words. */
  value: number;
  summary: string;
  /** The plan that callers named for the key. */
  plan?: string;
  /** The share rejected before the change, which a jump is measured against until it resolves. */
  baseline?: number;
}

export interface TrackedAlert extends AlertTarget, Reading, AlertLifecycle {
  id: string;
  rule: RuleHeading;
  /** It has fired and no silence covers it. */
  audible: boolean;
  /** When it was last evaluated, an instance of its policy was connected, or lost. */
  reportedByInstances: boolean;
  /** None is connected, and one left without closing, so a lack of calls proves nothing. */
  lostItsInstances?: boolean;
  advice: AlertAdvice | null;
  advisedAtMs: number | null;
  /** When its stored copy was last brought up to date, and so when it ended, if it has. */
  storedAtMs: number;
}

/** The key comes last, as the only part that may hold a slash. */
export function subjectId({ policy, key, instance, absence }: AlertTarget): string {
  return `${policy ?? ''}/${absence ? '!' : (instance?.id ?? '')}/${key ?? ''}`;
}

export function consolePathOf({
  policy,
  key,
  instance,
}: Pick<AlertTarget, 'policy' | 'key'> & Partial<AlertTarget>): string {
  if (instance || policy === null) return '/instances/';
  if (key === null) return `/policy/?${new URLSearchParams({ name: policy })}`;
  return `/key/?${new URLSearchParams({ policy, key })}`;
}

const iso = (epochMs: number): string => new Date(epochMs).toISOString();

export function toAlert(
  alert: TrackedAlert,
  now: Pick<Alert, 'limit' | 'silenced' | 'name'>,
): Alert {
  const { id, rule, policy, key, state, value, summary, advice, resolution } = alert;
  return {
    id,
    ruleId: rule.id,
    ruleName: rule.name,
    kind: rule.kind,
    severity: rule.severity,
    policy,
    key,
    instance: alert.instance,
    state,
    value,
    summary,
    advice,
    ...now,
    startedAt: iso(alert.startedAtMs),
    firedAt: alert.firedAtMs === null ? null : iso(alert.firedAtMs),
    resolvedAt: resolution === null ? null : iso(alert.storedAtMs),
    resolution,
    path: consolePathOf(alert),
  };
}
