import type { Balance, Policy } from '@spillway/contracts';
import { formatDuration } from '../../ui/format';

/** One of the buckets that a call must pass: its key's own, or a parent's. */
export interface BucketState {
  policy: Pick<Policy, 'name' | 'mode' | 'maxConcurrent'>;
  balance: Pick<Balance, 'key' | 'capacity' | 'remaining' | 'nextTokenInMs'>;
  /** Only where each instance has a bucket of its own does the balance leave a pause out. */
  pausedUntil?: string | null;
}

export const whenInWords = (inMs: number | null): string =>
  inMs === null ? 'never' : inMs === 0 ? 'now' : `in ${formatDuration(inMs)}`;

function waitMsOf({ balance, pausedUntil }: BucketState, nowMs: number): number {
  if (balance.capacity === 0) return Infinity;
  if (balance.remaining !== null) return balance.nextTokenInMs ?? Infinity;
  return pausedUntil ? Math.max(0, Date.parse(pausedUntil) - nowMs) : 0;
}

/** When a call of cost 1 would pass every limit that is enforced. */
export function nextCallInWords(own: BucketState, parents: BucketState[], nowMs: number): string {
  const enforced = [own, ...parents].filter(({ policy }) => policy.mode === 'enforce');
  if (enforced.length === 0) return 'now (not enforced)';
  const waits = enforced.map((bucket) => waitMsOf(bucket, nowMs));
  const waitMs = Math.max(...waits);
  if (waitMs > 0) {
    const slowest = enforced[waits.indexOf(waitMs)]!;
    const when = whenInWords(waitMs === Infinity ? null : waitMs);
    return slowest === own ? when : `${when}, because of ${slowest.policy.name}`;
  }
  const unseen = enforced.find(({ balance }) => balance.remaining === null);
  if (unseen) return `now, if ${unseen.policy.name} has tokens`;
  return enforced.some(({ policy }) => policy.maxConcurrent) ? 'now, if a slot is free' : 'now';
}
