import { nextResetEpochUs, type LimitTerms } from '@spillway/bucket';
import type { SimulatedCall } from './instance';
import { START_EPOCH_US } from './event-queue';

/** What a key may be given. Kept apart from the bucket library, so that it can check it. */
export interface TokenBound {
  /** The burst open to a span that starts at this time. */
  capacityAt(atUs: number): number;
  /** All refill, raises and resets up to this time. */
  suppliedBy(atUs: number): number;
}

export function suppliedBetween(limit: LimitTerms, fromUs: number, toUs: number): number {
  if (!limit.resets) return (limit.refill * (toUs - fromUs)) / (limit.perMs * 1000);
  let resets = 0;
  let resetUs = START_EPOCH_US + fromUs;
  while ((resetUs = nextResetEpochUs(limit, resetUs)) <= START_EPOCH_US + toUs) resets++;
  return resets * limit.capacity;
}

export function steadySupply(limit: LimitTerms): TokenBound {
  return {
    capacityAt: () => limit.capacity,
    suppliedBy: (atUs) => suppliedBetween(limit, 0, atUs),
  };
}

const ROUNDING = 1e-6;

/**
 * The most by which any span of time exceeds capacity plus supply, or 0. A span counts the calls
 * that begin and end inside it: a call is admitted at some moment between the two.
 */
export function worstOvershoot(admitted: readonly SimulatedCall[], supply: TokenBound): number {
  const starts = [...new Set(admitted.map((call) => call.startUs))].sort((a, b) => a - b);
  const indexOfStart = new Map(starts.map((startUs, index) => [startUs, index]));
  const spans = new PrefixMaximum(starts.length);
  let opened = 0;
  let worst = 0;
  for (const call of admitted.toSorted((a, b) => a.endUs! - b.endUs!)) {
    for (; starts[opened]! <= call.endUs!; opened++) {
      spans.open(opened, supply.suppliedBy(starts[opened]!) - supply.capacityAt(starts[opened]!));
    }
    spans.addUpTo(indexOfStart.get(call.startUs)!, call.cost);
    worst = Math.max(worst, spans.maximum - supply.suppliedBy(call.endUs!));
  }
  return worst > ROUNDING ? worst : 0;
}

/** A segment tree over span starts: add to all up to an index, and read the greatest. */
class PrefixMaximum {
  private readonly leaves: number;
  private readonly best: Float64Array;
  private readonly added: Float64Array;

  constructor(size: number) {
    this.leaves = 2 ** Math.ceil(Math.log2(size + 1));
    this.best = new Float64Array(2 * this.leaves).fill(-Infinity);
    this.added = new Float64Array(2 * this.leaves);
  }

  get maximum(): number {
    return this.best[1]!;
  }

  /** Gives an index its first value. Nothing has been added at or above it yet. */
  open(index: number, value: number): void {
    this.best[this.leaves + index] = value;
    for (let node = (this.leaves + index) >> 1; node >= 1; node >>= 1) this.refresh(node);
  }

  addUpTo(index: number, amount: number): void {
    let node = this.leaves + index;
    this.best[node]! += amount;
    for (; node > 1; node >>= 1) {
      if (node % 2 === 1) {
        this.best[node - 1]! += amount;
        this.added[node - 1]! += amount;
      }
      this.refresh(node >> 1);
    }
  }

  private refresh(node: number): void {
    this.best[node] = Math.max(this.best[2 * node]!, this.best[2 * node + 1]!) + this.added[node]!;
  }
}
