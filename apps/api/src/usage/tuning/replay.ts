import {
  accruedIn,
  balance,
  changeLimit,
  charge,
  newBucket,
  refund,
  toMicroseconds,
  type Limit,
} from '@spillway/bucket';
import { durationMs, type CallCounts, type Policy, type ResolvedTerms } from '@spillway/contracts';
import { limitOf, type Demand } from './demand';
import { costsVary, likelyCosts } from './likely-costs';

const MAX_PLAYED_SINGLY = 64;

/** Of some calls: those that found their tokens at once, and those that got them at all. */
interface Served {
  prompt: number;
  passed: number;
}

const NONE: Served = { prompt: 0, passed: 0 };

/** The fields of a policy, other than its limits, that change what becomes of a call. */
export interface Behaviour {
  mode: Policy['mode'];
  perInstance: boolean;
  maxWaitUs: number;
  maxQueue: number;
}

export function behaviourOf({ mode, scope, whenEmpty, maxWait, maxQueue }: Policy): Behaviour {
  const maxWaitUs = whenEmpty === 'wait' ? toMicroseconds(durationMs(maxWait)) : 0;
  return { mode, perInstance: scope === 'instance', maxWaitUs, maxQueue };
}

export function sumOfCounts(all: CallCounts[]): CallCounts {
  const total = { admitted: 0, rejected: 0, waited: 0, shadowRejected: 0 };
  for (const counts of all) {
    total.admitted += counts.admitted;
    total.rejected += counts.rejected;
    total.waited += counts.waited;
    total.shadowRejected += counts.shadowRejected;
  }
  return total;
}

/** One key's bucket, fed a second at a time. Calls that wait put it in debt. */
export class Replay implements CallCounts {
  admitted = 0;
  rejected = 0;
  waited = 0;
  shadowRejected = 0;
  private cells: number[] | undefined;
  private limit!: Limit;
  private maxCost = 0;
  /** The most instances that had calls of this key in one second. */
  private instances = 1;
  /** What the real bucket had spent by the last second that was played, if it does not refill. */
  private reallySpent = Infinity;

  constructor(private readonly behaviour: Behaviour) {}

  get counts(): CallCounts {
    return {
      admitted: this.admitted,
      rejected: this.rejected,
      waited: this.waited,
      shadowRejected: this.shadowRejected,
    };
  }

  get refused(): number {
    return this.rejected + this.shadowRejected;
  }

  /** Returns how many of the second's calls were refused. */
  play(demand: Demand, terms: ResolvedTerms): number {
    const refusedBefore = this.refused;
    this.rejected += demand.rejectedOtherwise;
    if (this.behaviour.mode === 'off') this.admitted += demand.calls;
    else this.decide(demand, terms);
    return this.refused - refusedBefore;
  }

  private decide(demand: Demand, terms: ResolvedTerms): void {
    const { calls, firstUs } = demand;
    this.instances = Math.max(this.instances, demand.instances);
    const limit = limitOf(terms, this.behaviour.perInstance ? this.instances : 1);
    if (!this.cells) {
      this.cells = newBucket(limit, firstUs);
      charge(this.cells, 0, limit, Math.min(demand.spentBefore, limit.capacity), firstUs);
    } else if (limit !== this.limit) changeLimit(this.cells, 0, this.limit, limit, firstUs);
    this.limit = limit;
    this.maxCost = terms.capacity;

    const { prompt, passed } = this.serveAndSettle(demand.fitting(terms.capacity));
    if (this.behaviour.mode === 'shadow') {
      this.admitted += calls;
      this.shadowRejected += calls - prompt;
    } else {
      this.admitted += passed;
      this.waited += passed - prompt;
      this.rejected += calls - passed;
    }
  }

  private serveAndSettle(demand: Demand): Served {
    const { admitted, settledTokens, firstUs, lastUs } = demand;
    const [cells, limit] = [this.cells!, this.limit];
    // Calls that are settled one after another spend their final cost, but each needs room for its estimate.
    const early = this.earlyRefundOf(demand);
    const parts =
      demand.chargedBeforeRefusals > 0
        ? [demand.only('admitted'), demand.only('refused')]
        : [demand.cheaperBy(early)];
    const total = { ...NONE };
    for (const [n, part] of parts.entries()) {
      if (early > 0) charge(cells, 0, limit, early, firstUs);
      const { prompt, passed } = this.serveSecond(part);
      if (early > 0) refund(cells, 0, limit, early, firstUs);
      // With no call admitted in this second, those of earlier ones were settled.
      const share = admitted > 0 ? passed / admitted : Number(n === 0);
      const settled = Math.round(settledTokens * share) + early * passed;
      if (settled > 0) charge(cells, 0, limit, settled, lastUs);
      if (settled < 0) refund(cells, 0, limit, -settled, lastUs);
      total.prompt += prompt;
      total.passed += passed;
    }
    return total;
  }

  /** The record shows when refunds came only for a single bucket that does not refill. */
  private earlyRefundOf(demand: Demand): number {
    const { limit, behaviour } = this;
    if (limit.tokens > 0 || (behaviour.perInstance && this.instances > 1)) return 0;
    // The replayed bucket knows of resets, which the running sum does not.
    const before = Math.min(this.reallySpent, limit.capacity - this.balanceAt(demand.firstUs));
    this.reallySpent = Math.max(0, before + demand.admittedTokens + demand.settledTokens);
    return demand.refundBetweenCalls(before);
  }

  private serveSecond(demand: Demand): Served {
    const { calls, tokens, firstUs, lastUs } = demand;
    if (calls === 0) return NONE;
    const mayRunShort = tokens > Math.min(this.maxCost, this.balanceAt(firstUs));
    return mayRunShort && costsVary(demand)
      ? this.serveVaried(demand)
      : this.serve(calls, tokens, firstUs, lastUs);
  }

  /**
   * A bucket that runs short lets cheap calls through and rejects expensive ones, so these are played
   * one by one. Of a busy second only the last are: they show how expensive a rejected call is.
   */
  private serveVaried(demand: Demand): Served {
    const { calls, tokens, firstUs, lastUs } = demand;
    const timeOf = (call: number): number =>
      firstUs + Math.round(((lastUs - firstUs) * call) / (calls - 1));
    const earlier = Math.max(0, calls - MAX_PLAYED_SINGLY);
    const meanCost = tokens / calls;
    const bulk = earlier
      ? this.serve(earlier, earlier * meanCost, firstUs, timeOf(earlier - 1))
      : NONE;
    let { prompt, passed } = bulk;
    let [refused, refusedTokens] = [0, 0];
    for (const [n, cost] of likelyCosts(demand, calls - earlier).entries()) {
      const atUs = timeOf(earlier + n);
      const one = this.serve(1, Math.round(cost), atUs, atUs);
      prompt += one.prompt;
      passed += one.passed;
      refused += 1 - one.passed;
      refusedTokens += (1 - one.passed) * cost;
    }
    const spared = Math.round(
      (earlier - bulk.passed) * (refused && Math.max(0, 1 - (meanCost * refused) / refusedTokens)),
    );
    return { prompt: prompt + (prompt === passed ? spared : 0), passed: passed + spared };
  }

  /** Calls of equal cost, evenly spread from the first time to the last. */
  private serve(calls: number, tokens: number, firstUs: number, lastUs: number): Served {
    const { limit, behaviour } = this;
    const cells = this.cells!;
    const cost = tokens / calls;
    if (this.maxCost === 0 || cost > this.maxCost) return NONE;
    if (cost === 0) return { prompt: calls, passed: calls };
    // A quota's reset between the two times would wipe out the first charge.
    if (limit.resets) lastUs = firstUs;

    // All are charged, so that no refill spills; then those that it did not pay for are taken back.
    charge(cells, 0, limit, Math.round(tokens - cost), firstUs);
    charge(cells, 0, limit, Math.round(cost), lastUs);
    const missing = -this.balanceAt(lastUs);
    if (missing <= 0) return { prompt: calls, passed: calls };
    const queued = Math.min(
      accruedIn(limit, behaviour.maxWaitUs),
      behaviour.maxQueue * this.instances * cost,
    );
    const without = (lacking: number): number =>
      calls - Math.min(calls, Math.max(0, Math.ceil((lacking * calls) / tokens)));
    const passed = without(missing - queued);
    refund(cells, 0, limit, Math.round((calls - passed) * cost), lastUs);
    return { prompt: without(missing), passed };
  }

  private balanceAt(nowUs: number): number {
    return balance(this.cells!, 0, this.limit, nowUs);
  }
}
