import { carryOf, settle, toRetryAfterMs } from '@spillway/bucket';
import type { Clock } from '../host';
import type { LivePolicy } from '../policies/live-policy';
import type { Terms } from '../rules/policy-limits';
import { Decision } from './decision';
import type { ChargeOptions } from './request';

/**
 * The usual call: one enforced bucket, no queue, and an answer that is known in this process. It
 * is decided as the gate would, with one lookup, one reading of the clock and no allocation.
 */
export class FastPath {
  private allowed = false;
  private key = '';
  private terms!: Terms;
  private cost = 0;
  private spent = 0;
  private carry = 0;
  private retryAfterMs: number | null = 0;

  constructor(private readonly clock: Clock) {}

  /** Decides and counts the call, or returns false having charged nothing. */
  decide(policy: LivePolicy, givenKey: string, options: ChargeOptions | undefined): boolean {
    if (!policy.isPlain) return false;
    const key = policy.keys.fromCaller(givenKey);
    const cost = options === undefined ? 1 : policy.costOf(options?.cost);
    if (cost === 0 || policy.queueOf(key) !== undefined) return false;
    const nowUs = this.clock.nowUs();
    const bucket = policy.source.bucketOf(key, options?.plan, nowUs);
    const { terms } = bucket;
    const { limit } = terms;
    if (cost > limit.capacity) return false;
    // A shortage may mean a wait, or a time to retry that depends on an override's end.
    const mayRefuse = !policy.waits && terms.endsAtUs === Infinity;
    if (!mayRefuse && bucket.peek(cost, 'take', nowUs) !== 'enough') return false;
    const supply = bucket.tryTake(cost, nowUs);
    if (supply === 'unknown') return false;

    const { cells, at } = bucket;
    const allowed = supply === 'enough';
    const spent = settle(cells, at, limit, nowUs);
    policy.meter.countTagged(bucket, key, allowed, cost, limit.capacity - spent, nowUs);
    this.allowed = allowed;
    this.key = key;
    this.terms = terms;
    this.cost = cost;
    this.spent = spent;
    this.carry = carryOf(cells, at);
    this.retryAfterMs = allowed ? 0 : toRetryAfterMs(bucket.readyAtUs(cost) - nowUs);
    return true;
  }

  /** What `decide` has just decided. Inlined in a caller that only reads it, it is never allocated. */
  decision(policy: LivePolicy): Decision {
    const { allowed, terms, key, spent, carry, retryAfterMs, cost } = this;
    const reason = allowed ? 'ok' : 'exhausted';
    return new Decision(reason, policy, terms, key, spent, carry, retryAfterMs, cost);
  }
}
