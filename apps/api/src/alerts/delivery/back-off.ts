import type { DeliveryState } from '@spillway/contracts';
import type { SendResult } from '../channels/senders/sender';

const FIRST_DELAY_MS = 2000;
const GROWTH = 3;
const MAX_DELAY_MS = 30 * 60_000;
const JITTER = 0.2;
const GIVE_UP_AFTER_MS = 24 * 3_600_000;

export interface DeliveryProgress {
  state: DeliveryState;
  nextAttemptAt: Date | null;
}

/** What becomes of a delivery after an attempt. `chance` is random, from 0 to 1. */
export function progressAfter(
  { result }: SendResult,
  { earlierAttempts, createdAtMs }: { earlierAttempts: number; createdAtMs: number },
  nowMs: number,
  chance: number,
): DeliveryProgress {
  if (result === 'delivered') return { state: 'delivered', nextAttemptAt: null };
  if (result !== 'retry' || nowMs - createdAtMs >= GIVE_UP_AFTER_MS) {
    return { state: 'failed', nextAttemptAt: null };
  }
  const delayMs = Math.min(FIRST_DELAY_MS * GROWTH ** earlierAttempts, MAX_DELAY_MS);
  const waitMs = delayMs * (1 + JITTER * chance);
  return { state: 'pending', nextAttemptAt: new Date(nowMs + waitMs) };
}
