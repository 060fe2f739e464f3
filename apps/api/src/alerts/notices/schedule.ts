import type { ThreadDifference, Thread } from './thread';

/** A first message waits while its group still grows, so that one flood makes one message. */
const MAX_SETTLING_MS = 15_000;

/** The alerts of one rule on one policy that fire and are not silenced. */
export interface GroupOutline {
  audible: number;
  firstFiredAtMs: number;
  lastFiredAtMs: number;
}

export interface Cadence {
  nowMs: number;
  groupEveryMs: number;
  repeatEveryMs: number;
  /** Set for a receiver that forgets an alert unless it is sent again. */
  renewEveryMs: number | undefined;
}

/** Where a thread stands. */
export interface ThreadProgress extends Pick<Thread, 'told' | 'sentAtMs'> {
  difference: ThreadDifference;
  /** Its latest message will not arrive, and another might. */
  isLost: boolean;
}

/**
 * For a thread whose alerts have all ended or are silenced. A silence is no recovery, so by itself it closes nothing:
 * the incident ends with the last unsilenced alert, or else with the last that the channel knows of.
 */
export function isClosingDue({ told, difference, isLost }: ThreadProgress): boolean {
  if (!told.isOpen) return isLost;
  const owesEnd = difference.hasAudibleEnd || (isLost && told.endedIds.length > 0);
  return owesEnd || difference.silencedIds.length === 0;
}

/** For a group with unsilenced alerts. */
export function whatIsDue(
  group: GroupOutline,
  progress: ThreadProgress | undefined,
  { nowMs, groupEveryMs, repeatEveryMs, renewEveryMs }: Cadence,
): 'update' | 'renewal' | undefined {
  if (!progress?.told.isOpen) {
    const growing = group.lastFiredAtMs >= nowMs && nowMs - group.firstFiredAtMs < MAX_SETTLING_MS;
    return growing ? undefined : 'update';
  }
  const { difference, isLost, sentAtMs } = progress;
  if (isLost || difference.isRetitled) return 'update';
  const quietMs = nowMs - sentAtMs;
  const isRenewalDue = quietMs >= (renewEveryMs ?? Infinity);
  const hasChanged = difference.hasChangedAlerts || difference.hasAudibleEnd;
  if (hasChanged && (quietMs >= groupEveryMs || isRenewalDue)) return 'update';
  if (isRenewalDue) return 'renewal';
  return quietMs >= repeatEveryMs ? 'update' : undefined;
}
