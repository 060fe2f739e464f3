import type { AlertKind, AlertSeverity, DeliveryState } from '@spillway/contracts';

/** A rule as a message presents it. */
export interface RuleHeading {
  id: string;
  name: string;
  kind: AlertKind;
  severity: AlertSeverity;
}

/** The status of an open alert, as a channel is told it. */
export type NotifiedStatus = 'firing' | 'no-data' | 'silenced';

/** What a receiver knows once it has the latest message of a thread. */
export interface Told {
  heading: RuleHeading;
  /** False once that message closes the incident. */
  isOpen: boolean;
  /** By id, the alerts that it was told had started, and not yet that they ended. */
  alerts: Record<string, NotifiedStatus>;
  /** What that message retracts. Until it is delivered, any that replaces it must do so too. */
  endedIds: string[];
  formerHeadings: RuleHeading[];
}

/** One channel's messages about one rule's alerts on one policy: an incident, to its receiver. */
export interface Thread {
  ruleId: string;
  policy: string | null;
  channelId: string;
  told: Told;
  sinceMs: number;
  sentAtMs: number;
  /** The latest message. Null if some receiver of the channel was never sent it. */
  message: { id: string; state: DeliveryState } | null;
}

/** How the present state differs from what a receiver was last sent. */
export interface ThreadDifference {
  /** An alert that no silence covers has started, or changed its state. */
  hasChangedAlerts: boolean;
  /** The rule has another name, kind or severity. */
  isRetitled: boolean;
  endedIds: string[];
  /** One of those was not silenced. */
  hasAudibleEnd: boolean;
  /** Alerts that it knows of, and that a silence now covers. */
  silencedIds: string[];
}

export const sameHeading = (a: RuleHeading, b: RuleHeading): boolean =>
  a.name === b.name && a.kind === b.kind && a.severity === b.severity;

export function differenceOf(
  told: Told,
  heading: RuleHeading,
  alerts: ReadonlyMap<string, NotifiedStatus>,
): ThreadDifference {
  const difference: ThreadDifference = {
    hasChangedAlerts: false,
    isRetitled: !sameHeading(told.heading, heading),
    endedIds: [],
    hasAudibleEnd: false,
    silencedIds: [],
  };
  for (const [id, status] of alerts) {
    if (status !== 'silenced') difference.hasChangedAlerts ||= told.alerts[id] !== status;
    else if (id in told.alerts) difference.silencedIds.push(id);
  }
  for (const id in told.alerts) {
    if (alerts.has(id)) continue;
    difference.endedIds.push(id);
    difference.hasAudibleEnd ||= told.alerts[id] !== 'silenced';
  }
  return difference;
}
