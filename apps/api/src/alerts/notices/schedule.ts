import type { Difference, Thread } from './thread';

/** A first message waits while its group still grows, so that one flood makes one message. */
const MOST_SETTLING_MS = 15_000;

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
export interface Progress extends Pick<Thread, 'told' | 'sentAtMs'> {
  difference: Difference;
  /** Its latest message will not arrive, and another might. */
  isLost: boolean;
}

/**
 * For a thread with nothing audible left. A silence is no recovery, so by itself it closes nothing:
 * the incident ends with the last audible alert, or else with the last that the channel heard of.
 */
export function isClosingDue({ told, difference, isLost }: Progress): boolean {
  if (!told.isOpen) return isLost;
  const owesEnd = difference.hasAudibleEnd || (isLost && told.endedIds.length > 0);
  return owesEnd || difference.silencedIds.length === 0;
}

/** For a group with audible alerts. */
export function whatIsDue(
  group: GroupOutline,
  progress: Progress | undefined,
  { nowMs, groupEveryMs, repeatEveryMs, renewEveryMs }: Cadence,
): 'update' | 'renewal' | undefined {
  if (!progress?.told.isOpen) {
    const growing = group.lastFiredAtMs >= nowMs && nowMs - group.firstFiredAtMs < MOST_SETTLING_MS;
    return growing ? undefined : 'update';
  }
  const { difference, isLost, sentAtMs } = progress;
  if (isLost || difference.isRetitled) return 'update';
  const quietMs = nowMs - sentAtMs;
  const isRenewalDue = quietMs >= (renewEveryMs ?? Infinity);
  const hasChanged = difference.hasNews || difference.hasAudibleEnd;
  if (hasChanged && (quietMs >= groupEveryMs || isRenewalDue)) return 'update';
  if (isRenewalDue) return 'renewal';
  return quietMs >= repeatEveryMs ? 'update' : undefined;
}
