import type { AlertKind, AlertSeverity, DeliveryState } from '@spillway/contracts';

/** A rule as a message presents it. */
export interface Heading {
  id: string;
  name: string;
  kind: AlertKind;
  severity: AlertSeverity;
}

/** An alert that has fired and not ended, as channels may know of it. */
export type Standing = 'firing' | 'no-data' | 'silenced';

/** What a receiver knows once it has the latest message of a thread. */
export interface Told {
  heading: Heading;
  /** False once that message closes the incident. */
  isOpen: boolean;
  /** By id, the alerts that it heard start and has not heard end. */
  alerts: Record<string, Standing>;
  /** What that message takes back. Until it is delivered, any that replaces it must do so too. */
  endedIds: string[];
  formerHeadings: Heading[];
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

/** Between what a receiver was told and what is so. */
export interface Difference {
  /** An alert that no silence covers has started, or changed its state. */
  hasNews: boolean;
  /** The rule has another name, kind or severity. */
  isRetitled: boolean;
  endedIds: string[];
  /** One of those was not silenced. */
  hasAudibleEnd: boolean;
  /** Alerts that it heard start, and that a silence now covers. */
  silencedIds: string[];
}

export const sameHeading = (a: Heading, b: Heading): boolean =>
  a.name === b.name && a.kind === b.kind && a.severity === b.severity;

export function differenceOf(
  told: Told,
  heading: Heading,
  alerts: ReadonlyMap<string, Standing>,
): Difference {
  const difference: Difference = {
    hasNews: false,
    isRetitled: !sameHeading(told.heading, heading),
    endedIds: [],
    hasAudibleEnd: false,
    silencedIds: [],
  };
  for (const [id, standing] of alerts) {
    if (standing !== 'silenced') difference.hasNews ||= told.alerts[id] !== standing;
    else if (id in told.alerts) difference.silencedIds.push(id);
  }
  for (const id in told.alerts) {
    if (alerts.has(id)) continue;
    difference.endedIds.push(id);
    difference.hasAudibleEnd ||= told.alerts[id] !== 'silenced';
  }
  return difference;
}
