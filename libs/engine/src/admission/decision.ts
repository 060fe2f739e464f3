import { bucketTimes, toRetryAfterMs, type BucketTimes } from '@spillway/bucket';
import type { DecisionFields, Reason } from '@spillway/contracts';
import type { LivePolicy } from '../policies/live-policy';
import type { Terms } from '../rules/policy-limits';
import type { Bill } from './bill';
import { recordOf, type BillRecord } from './bill-record';
import { Claim } from './claim';
import { cancel, release, settle } from './settlement';

const CANCELLED: Bill = { charges: [], claims: [] };

/** What callers get. Its own properties are the eight public fields and no others. */
export class Decision implements DecisionFields {
  declare readonly allowed: boolean;
  declare readonly reason: Reason;
  declare readonly policy: string;
  declare readonly key: string;
  declare readonly limit: number;
  declare readonly remaining: number;
  declare readonly retryAfterMs: number | null;
  declare waitedMs: number;
  readonly #policy: LivePolicy;
  readonly #terms: Terms;
  /** The bucket as the decision left it. */
  readonly #spent: number;
  readonly #carry: number;
  /** The fast path gives only the cost, and the bill is made if the caller ever settles. */
  #bill: number | Bill;

  constructor(
    reason: Reason,
    policy: LivePolicy,
    terms: Terms,
    key: string,
    spent: number,
    carry: number,
    retryAfterMs: number | null,
    bill: number | Bill,
  ) {
    const { capacity } = terms.limit;
    this.#policy = policy;
    this.#terms = terms;
    this.#spent = spent;
    this.#carry = carry;
    this.#bill = bill;
    this.allowed = reason === 'ok';
    this.reason = reason;
    this.policy = policy.name;
    this.key = key;
    this.limit = capacity;
    this.remaining = spent < capacity ? capacity - spent : 0;
    this.retryAfterMs = retryAfterMs;
    this.waitedMs = 0;
  }

  get held(): boolean {
    return typeof this.#bill !== 'number' && this.#bill.claims.some((claim) => claim.holdsSlot);
  }

  release(): void {
    if (typeof this.#bill !== 'number') release(this.#bill);
  }

  [Symbol.dispose](): void {
    this.release();
  }

  settle(actualCost: number, policy?: string): void {
    const cost = this.#policy.costOf(actualCost ?? NaN);
    if (!this.allowed || this.#bill === CANCELLED) return;
    settle(Decision.#billOf(this), cost, policy, this.#policy.clock.nowUs());
  }

  cancel(): void {
    if (!this.allowed) return;
    cancel(Decision.#billOf(this), this.#policy.clock.nowUs());
    this.#bill = CANCELLED;
  }

  timing(): BucketTimes & { enforced: boolean } {
    const { limit, policy } = this.#terms;
    // A rate's times are the same from any moment, but a quota's run to its reset.
    const nowUs = limit.resets === null ? 0 : this.#policy.clock.nowUs();
    const { windowMs, fullMs, nextTokenMs } = bucketTimes([this.#spent, this.#carry, nowUs], limit);
    return { windowMs, fullMs, nextTokenMs, enforced: policy.mode === 'enforce' };
  }

  /**
   * The figures of each request of the call, in order. One that led to the limit which refused gets
   * this decision. Another is refused if its bucket, or a parent's, is short or paused too.
   */
  parts(): Decision[] {
    if (typeof this.#bill === 'number') return [this];
    return this.#bill.charges.map(({ claims }) => {
      const isNamed = ({ policy, key }: Claim): boolean =>
        policy === this.#policy && key === this.key;
      if (!this.allowed && claims.some(isNamed)) return this;
      const refuser = this.allowed ? undefined : claims.find(wouldRefuse);
      const { policy, terms, key, spent, carry } = refuser ?? claims[0]!;
      if (!refuser) return new Decision('ok', policy, terms, key, spent, carry, 0, CANCELLED);
      const nowUs = policy.clock.nowUs();
      const pausedUntilUs = policy.pausedUntilUs(key);
      const reason = pausedUntilUs > nowUs ? 'paused' : 'exhausted';
      const waitUs = Math.max(refuser.passesAtUs(nowUs), pausedUntilUs) - nowUs;
      return new Decision(
        reason,
        policy,
        terms,
        key,
        spent,
        carry,
        toRetryAfterMs(waitUs),
        CANCELLED,
      );
    });
  }

  /** Unset if there is nothing to wait for. Until then, a record may name a charge that shadow mode will not make. */
  whenCharged(): Promise<unknown> | undefined {
    if (typeof this.#bill === 'number') return undefined;
    const undecided = this.#bill.claims.filter(({ onShadowEnd }) => onShadowEnd);
    if (undecided.length === 0) return undefined;
    return Promise.all(
      undecided.map((claim) => new Promise((resolve) => claim.afterShadow(resolve))),
    );
  }

  /** What another process needs to settle or cancel this admission. */
  toRecord(): BillRecord {
    return recordOf(Decision.#billOf(this));
  }

  /** Static, since a private method of the instance would add a field to every decision. */
  static #billOf(decision: Decision): Bill {
    const cost = decision.#bill;
    if (typeof cost !== 'number') return cost;
    const { keys } = decision.#policy;
    // They may have been made secret since.
    const key = keys.areSecret ? keys.fromPlain(decision.key) : decision.key;
    const claim = new Claim(decision.#policy, key, decision.#terms.plan, cost, undefined);
    claim.source = decision.#policy.buckets;
    claim.terms = decision.#terms;
    claim.carry = decision.#carry;
    claim.markCharged();
    return (decision.#bill = { charges: [{ cost, claims: [claim] }], claims: [claim] });
  }
}

function wouldRefuse({ mode, remaining, cost, policy, key }: Claim): boolean {
  return (
    mode === 'enforce' && (remaining < cost || policy.pausedUntilUs(key) > policy.clock.nowUs())
  );
}
