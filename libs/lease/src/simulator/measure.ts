import { REFUSED, compileLimit, newBucket, take, type LimitTerms } from '@spillway/bucket';
import { LocalResult } from '../holder/outcome';
import type { SimulatedCall } from './instance';
import { steadySupply, worstOvershoot, type TokenBound } from './overshoot';
import { START_EPOCH_US } from './event-queue';

export const isAdmitted = ({ outcome }: SimulatedCall): boolean =>
  outcome === LocalResult.admitted || outcome === LocalResult.admittedInOutage;

export const tokensOf = (calls: readonly SimulatedCall[]): number =>
  calls.reduce((sum, { cost }) => sum + cost, 0);

export interface Comparison {
  readonly admitted: SimulatedCall[];
  /** The calls that one ideal bucket per key admits. */
  readonly ideal: SimulatedCall[];
  /** Rejections of a key whose ideal bucket had stayed above a tenth of its capacity. */
  readonly unfairRejections: number;
}

export function compareWithIdeal(calls: readonly SimulatedCall[], terms: LimitTerms): Comparison {
  const limit = compileLimit(terms, { epochOffsetUs: START_EPOCH_US });
  const keys = new Map<string, { bucket: number[]; lowAtUs: number }>();
  const ideal = calls.filter((call) => {
    const key = keys.get(call.key) ?? { bucket: newBucket(limit, call.startUs), lowAtUs: Infinity };
    keys.set(call.key, key);
    const remaining = take(key.bucket, 0, limit, call.cost, call.startUs);
    if (remaining <= limit.capacity / 10) key.lowAtUs = Math.min(key.lowAtUs, call.startUs);
    return remaining !== REFUSED;
  });
  const unfair = calls.filter(
    (call) => !isAdmitted(call) && call.endUs! < keys.get(call.key)!.lowAtUs,
  );
  return { admitted: calls.filter(isAdmitted), ideal, unfairRejections: unfair.length };
}

/** The worst overshoot of any key, among calls admitted with the ledger's tokens. */
export function overshootOf(
  calls: readonly SimulatedCall[],
  allowed: LimitTerms | TokenBound,
): number {
  const supply = 'capacity' in allowed ? steadySupply(allowed) : allowed;
  const admitted = calls.filter(({ outcome }) => outcome === LocalResult.admitted);
  return byKey(admitted).reduce((worst, each) => Math.max(worst, worstOvershoot(each, supply)), 0);
}

export function byKey(calls: readonly SimulatedCall[]): SimulatedCall[][] {
  const groups = new Map<string, SimulatedCall[]>();
  for (const call of calls) {
    if (!groups.has(call.key)) groups.set(call.key, []);
    groups.get(call.key)!.push(call);
  }
  return [...groups.values()];
}

export function shareInProcess(calls: readonly SimulatedCall[]): number {
  return calls.length === 0 ? 1 : calls.filter((call) => !call.askedBecause).length / calls.length;
}
