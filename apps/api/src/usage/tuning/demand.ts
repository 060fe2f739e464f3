import { compileLimit, type Limit } from '@spillway/bucket';
import type { ResolvedTerms } from '@spillway/contracts';
import { firstCallMsOf, lastCallMsOf } from '../storage/call-times';
import * as t from '../storage/tally';

export const SECOND_US = 1e6;

/** Rejections that no change of limit would have avoided. */
const CONCURRENCY = t.rejectedColumn('concurrency');
const OUTAGE = t.rejectedColumn('outage');

const TOO_COSTLY = t.rejectedColumn('too-costly');

/** What one key asked for in one second, across the fleet. */
export class Demand {
  plan: string | undefined;
  admitted = 0;
  admittedTokens = 0;
  /** Calls that the limit rejected. */
  refused = 0;
  refusedTokens = 0;
  rejectedOtherwise = 0;
  /** Each call's cost times itself, summed. */
  squaredTokens = 0;
  /** Charged or, below 0, refunded by settling. */
  settledTokens = 0;
  instances = 0;
  /** Of the refused: those that cost more than the capacity of the time. */
  private tooCostly = 0;
  private capacity = 0;
  /** The most tokens that the bucket was missing. */
  private peakSpent = 0;
  private earliness = 0;
  private lateness = 0;

  constructor(readonly second: number) {}

  get calls(): number {
    return this.admitted + this.refused;
  }

  get tokens(): number {
    return this.admittedTokens + this.refusedTokens;
  }

  /** What settling charged in a second with refusals. It may be what caused them, so it comes first. */
  get chargedBeforeRefusals(): number {
    return this.refused > 0 ? Math.max(0, this.settledTokens) : 0;
  }

  /** What the bucket was missing when the second began, at least. */
  get spentBefore(): number {
    return Math.max(0, this.peakSpent - this.admittedTokens - this.chargedBeforeRefusals);
  }

  /** Calls that were reported without their times are taken to fill the second evenly. */
  get firstUs(): number {
    return this.second * SECOND_US + (this.earliness ? 1000 * firstCallMsOf(this.earliness) : 0);
  }

  get lastUs(): number {
    const afterUs = this.lateness
      ? 1000 * lastCallMsOf(this.lateness)
      : Math.floor(SECOND_US * (1 - 1 / (this.calls || 1)));
    return this.second * SECOND_US + afterUs;
  }

  /**
   * For a bucket that does not refill: what each call gave back before the next one came. If more was
   * spent than the bucket ever missed, refunds must have made up the difference.
   */
  refundBetweenCalls(spentBefore: number): number {
    if (this.admitted < 2 || this.settledTokens >= 0 || this.peakSpent === 0) return 0;
    const between = (spentBefore + this.admittedTokens - this.peakSpent) / (this.admitted - 1);
    return Math.max(0, Math.floor(Math.min(between, -this.settledTokens / this.admitted)));
  }

  /** The same calls, each cheaper by `tokens`. */
  cheaperBy(tokens: number): Demand {
    if (tokens === 0) return this;
    const cheaper = Object.assign(new Demand(this.second), this, {
      admittedTokens: this.admittedTokens - tokens * this.admitted,
      refusedTokens: Math.max(0, this.refusedTokens - tokens * this.refused),
    });
    cheaper.squaredTokens *= (cheaper.tokens / this.tokens) ** 2;
    return cheaper;
  }

  /** Only the admitted calls, or only the refused, with costs that vary as much as those of all. */
  only(kind: 'admitted' | 'refused'): Demand {
    const [admitted, refused] = [
      this.admittedTokens ** 2 / this.admitted || 0,
      this.refusedTokens ** 2 / this.refused || 0,
    ];
    const variety = this.squaredTokens / (admitted + refused) || 0;
    return Object.assign(
      new Demand(this.second),
      this,
      kind === 'admitted'
        ? { refused: 0, refusedTokens: 0, squaredTokens: variety * admitted }
        : { admitted: 0, admittedTokens: 0, squaredTokens: variety * refused },
    );
  }

  /** Calls that are still too costly for this capacity must not raise the mean cost of the others. */
  fitting(capacity: number): Demand {
    if (this.tooCostly === 0) return this;
    const refused = this.refused - this.tooCostly;
    const usualCost = this.admittedTokens / this.admitted || this.capacity;
    const refusedTokens = refused * Math.min(usualCost, this.refusedTokens / this.refused);
    if (this.refusedTokens - refusedTokens <= this.tooCostly * capacity) return this;
    return Object.assign(new Demand(this.second), this, {
      refused,
      refusedTokens,
      squaredTokens: 0,
    });
  }

  add(cell: t.Tally): void {
    const rejected = t.refusedOf(cell);
    const otherwise = cell[CONCURRENCY]! + cell[OUTAGE]! + cell[t.REJECTED_OTHERWISE]!;
    const admittedTokens = cell[t.ADMITTED_TOKENS]!;
    const rejectedTokens = cell[t.REJECTED_TOKENS]!;
    const otherTokens = otherwise && Math.round((rejectedTokens * otherwise) / rejected);
    this.admitted += cell[t.ADMITTED]!;
    this.admittedTokens += admittedTokens;
    this.refused += rejected - otherwise;
    this.refusedTokens += rejectedTokens - otherTokens;
    this.rejectedOtherwise += otherwise;
    this.squaredTokens += cell[t.SQUARED_EXCESS]! + admittedTokens + rejectedTokens;
    this.squaredTokens -= otherwise && otherTokens ** 2 / otherwise;
    this.settledTokens += cell[t.CHARGED_TOKENS]! - cell[t.REFUNDED_TOKENS]!;
    this.instances += cell[t.REPORTERS]!;
    this.tooCostly += cell[TOO_COSTLY]!;
    this.capacity = Math.max(this.capacity, cell[t.CAPACITY]!);
    this.peakSpent = Math.max(
      this.peakSpent,
      Math.round((cell[t.PEAK_USED]! / t.FULLY_USED) * cell[t.CAPACITY]!),
    );
    this.earliness = Math.max(this.earliness, cell[t.EARLINESS]!);
    this.lateness = Math.max(this.lateness, cell[t.LATENESS]!);
  }
}

const compiled = new WeakMap<ResolvedTerms, Limit[]>();

/** The limit of `buckets` equal buckets taken together. */
export function limitOf(terms: ResolvedTerms, buckets = 1): Limit {
  let limits = compiled.get(terms);
  if (!limits) compiled.set(terms, (limits = []));
  return (limits[buckets] ??= compileLimit({
    ...terms,
    capacity: terms.capacity * buckets,
    refill: terms.refill * buckets,
  }));
}
