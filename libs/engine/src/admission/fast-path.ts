import { CARRY, SPENT, toRetryAfterMs } from '@spillway/bucket';
import type { Clock } from '../host';
import type { LivePolicy } from '../policies/live-policy';
import type { Terms } from '../rules/policy-limits';
import { OTHER } from '../usage/frame';
import { Decision } from './decision';
import type { ChargeOptions } from './request';

/**
 * The usual call: one enforced bucket, no queue or pause, and an answer that is known in this process. It
 * is decided as the gate would, with one lookup, one reading of the clock and no allocation.
 */
export class FastPath {
  private allowed = false;
  private terms!: Terms;
  private cost = 0;
  private spent = 0;
  private carry = 0;
  private waitUs = 0;

  constructor(private readonly clock: Clock) {}

  /**
   * Decides and counts the call, or returns false having charged nothing. V8 inlines about 900 bytes
   * of bytecode into a function, and never inlines one of over 460. This one is over, and what it
   * calls just fits, so run the `sdk-decisions` benchmark after changing either.
   */
  decide(policy: LivePolicy, key: string, options: ChargeOptions | undefined): boolean {
    const { queues, pauses, source, meter } = policy;
    if (!policy.isPlain || (queues.size > 0 && queues.has(key))) return false;
    if (pauses.size > 0 && pauses.has(key)) return false;
    const given = options?.cost === undefined ? 1 : options.cost;
    const cost = typeof given === 'number' && (given | 0) === given ? given : policy.costOf(given);
    const nowUs = this.clock.nowUs();
    const plan = options?.plan;
    const bucket = source.find?.(key, plan, nowUs) ?? source.bucketOf(key, plan, nowUs);
    const { terms } = bucket;
    const { limit } = terms;
    if (cost <= 0 || cost > limit.capacity) return false;
    // A shortage may mean a wait, or a time to retry that depends on an override's end.
    const mayRefuse = !policy.waits && terms.endsAtUs === Infinity;
    if (!mayRefuse && bucket.peek(cost, 'take', nowUs) !== 'enough') return false;
    const supply = bucket.tryTake(cost, nowUs);
    if (supply === 'unknown') return false;

    const { cells, at } = bucket;
    const allowed = supply === 'enough';
    const spent = cells[at + SPENT]!;
    let row = bucket.usageTag - meter.firstTag;
    if (row < 0 || nowUs >= meter.endsAtUs || (row === OTHER && !allowed && !meter.isFull)) {
      row = meter.retag(bucket, key, allowed, nowUs);
    }
    meter.frame.count(row | 0, allowed, cost, limit.capacity - spent, nowUs);
    this.allowed = allowed;
    this.terms = terms;
    this.cost = cost;
    this.spent = spent;
    this.carry = cells[at + CARRY]!;
    if (!allowed) this.waitUs = bucket.readyAtUs(cost) - nowUs;
    return true;
  }

  /** What `decide` has just decided. Inlined in a caller that only reads it, it is never allocated. */
  decision(policy: LivePolicy, key: string): Decision {
    const { allowed, terms, spent, carry, cost } = this;
    const retryAfterMs = allowed ? 0 : toRetryAfterMs(this.waitUs);
    const reason = allowed ? 'ok' : 'exhausted';
    return new Decision(reason, policy, terms, key, spent, carry, retryAfterMs, cost);
  }
}
