import { accrualTimeUs, charge, newBucket, refund, settle } from '@spillway/bucket';
import { MAX_TOKENS, type ResolvedTerms, type Verdict } from '@spillway/contracts';
import { limitOf, SECOND_US, type Demand } from './demand';
import { Replay, type Behaviour } from './replay';

/** A stretch no longer than this, or than the bucket takes to fill, is a burst. */
const BURST_SECONDS = 3;
/** A flood is this many times the rate and, in all, this many times the capacity; or its square at once. */
const FLOOD_FACTOR = 10;

/** The run of seconds in which demand got furthest ahead of the refill. */
export interface Stretch {
  seconds: number;
  /** Admitted calls count as they were settled, and rejected ones as they asked. */
  tokens: number;
  /** The same, before any settling. */
  estimated: number;
  /** How far ahead. */
  excess: number;
}

export interface DemandAnalysis {
  verdict: Verdict;
  calls: number;
  rejected: number;
  peakPerSecond: number;
  stretch: Stretch;
}

/** Calls that a limit, if enforced, rejects for want of tokens. */
export function rejectedUnder(
  terms: ResolvedTerms,
  behaviour: Behaviour,
  seconds: Demand[],
): number {
  const replay = new Replay({ ...behaviour, mode: 'enforce' });
  let rejected = 0;
  for (const demand of seconds) rejected += replay.play(demand, terms) - demand.rejectedOtherwise;
  return rejected;
}

/** Says what is wrong, if anything, with one key's limit. */
export function analyseDemand(
  terms: ResolvedTerms,
  behaviour: Behaviour,
  seconds: Demand[],
  share: number,
): DemandAnalysis {
  const buckets = behaviour.perInstance
    ? seconds.reduce((most, { instances }) => Math.max(most, instances), 1)
    : 1;
  const limit = limitOf(terms, buckets);
  const bucket = newBucket(limit, (seconds[0]?.second ?? 0) * SECOND_US);
  let stretch: Stretch = { seconds: 0, tokens: 0, estimated: 0, excess: 0 };
  let run = { from: 0, tokens: 0, estimated: 0 };
  let calls = 0;
  let peakPerSecond = 0;
  // With every call charged, what the bucket is missing is how far demand is ahead.
  for (const demand of seconds) {
    const nowUs = demand.second * SECOND_US;
    if (settle(bucket, 0, limit, nowUs) === 0)
      run = { from: demand.second, tokens: 0, estimated: 0 };
    const { tokens, settledTokens } = demand;
    charge(bucket, 0, limit, tokens + Math.max(0, settledTokens), nowUs);
    run.tokens = Math.max(0, run.tokens + tokens + settledTokens);
    run.estimated += tokens;
    // Before the second's refunds, since a call must find its whole estimate in the bucket.
    const excess = settle(bucket, 0, limit, nowUs);
    if (excess > stretch.excess)
      stretch = {
        seconds: demand.second - run.from + 1,
        tokens: run.tokens,
        estimated: run.estimated,
        excess,
      };
    if (settledTokens < 0) refund(bucket, 0, limit, -settledTokens, nowUs);
    calls += demand.calls;
    peakPerSecond = Math.max(peakPerSecond, tokens + settledTokens);
  }
  const rejected = rejectedUnder(terms, behaviour, seconds);

  const verdictOf = (): Verdict => {
    if (calls === 0) return 'no-data';
    if (terms.capacity === 0) return 'blocked';
    if (rejected <= share * calls) return 'healthy';
    const timesCapacity = stretch.excess / limit.capacity;
    if (
      timesCapacity >= FLOOD_FACTOR ** 2 &&
      (limit.tokens === 0 || stretch.seconds <= BURST_SECONDS)
    )
      return 'flood';
    if (limit.tokens === 0) return 'quota-too-small';
    const timesRate = accrualTimeUs(limit, stretch.tokens) / (stretch.seconds * SECOND_US);
    if (stretch.seconds > BURST_SECONDS && Math.min(timesRate, timesCapacity) >= FLOOD_FACTOR)
      return 'flood';
    const burstSeconds = Math.max(BURST_SECONDS, accrualTimeUs(limit, limit.capacity) / SECOND_US);
    return stretch.seconds <= burstSeconds ? 'burst-too-small' : 'rate-too-low';
  };
  return { verdict: verdictOf(), calls, rejected, peakPerSecond, stretch };
}

/**
 * The smallest raise that `meets`. The refill goes no higher than `maxPerSecond`, since a rate above
 * what was ever sustained would only stand in for capacity. Undefined if no limit does.
 */
export function smallestRaise(
  today: ResolvedTerms,
  maxPerSecond: number,
  meets: (terms: ResolvedTerms) => boolean,
): ResolvedTerms | undefined {
  const maxRefill =
    today.refill === 0
      ? 0
      : Math.min(
          MAX_TOKENS,
          Math.max(today.refill, Math.ceil((maxPerSecond * today.perMs) / 1000)),
        );
  const capacity = smallest(today.capacity, MAX_TOKENS, (capacity) =>
    meets({ ...today, capacity, refill: maxRefill }),
  );
  if (capacity === undefined) return undefined;
  const refill = smallest(today.refill, maxRefill, (refill) =>
    meets({ ...today, capacity, refill }),
  );
  return { ...today, capacity, refill: refill ?? maxRefill };
}

/** Doubles until it passes, and then halves the gap. */
function smallest(
  least: number,
  most: number,
  passes: (value: number) => boolean,
): number | undefined {
  let failing = least - 1;
  let passing = least;
  while (!passes(passing)) {
    if (passing >= most) return undefined;
    failing = passing;
    passing = Math.min(most, 2 * passing + 1);
  }
  while (passing - failing > 1) {
    const middle = Math.floor((failing + passing) / 2);
    if (passes(middle)) passing = middle;
    else failing = middle;
  }
  return passing;
}
