import type { DeliveryState } from '@spillway/contracts';
import type { Outcome } from '../channels/senders/sender';

const FIRST_DELAY_MS = 2000;
const GROWTH = 3;
const MOST_DELAY_MS = 30 * 60_000;
const JITTER = 0.2;
const GIVE_UP_AFTER_MS = 24 * 3_600_000;

export interface Fate {
  state: DeliveryState;
  nextAttemptAt: Date | null;
}

/** What becomes of a delivery after an attempt. `chance` is random, from 0 to 1. */
export function fateAfter(
  { result }: Outcome,
  { earlierAttempts, createdAtMs }: { earlierAttempts: number; createdAtMs: number },
  nowMs: number,
  chance: number,
): Fate {
  if (result === 'delivered') return { state: 'delivered', nextAttemptAt: null };
  if (result !== 'retry' || nowMs - createdAtMs >= GIVE_UP_AFTER_MS) {
    return { state: 'failed', nextAttemptAt: null };
  }
  const delayMs = Math.min(FIRST_DELAY_MS * GROWTH ** earlierAttempts, MOST_DELAY_MS);
  const waitMs = delayMs * (1 + JITTER * chance);
  return { state: 'pending', nextAttemptAt: new Date(nowMs + waitMs) };
}
