import type { LimitTerms } from '@spillway/bucket';
import type { FleetOptions } from './fleet';
import { SHAPES, weightOf, type SimulatedLoad } from './load';
import type { Random } from './random';

export interface Scenario extends FleetOptions {
  readonly load: SimulatedLoad;
  /** Demand as a multiple of the sustained rate. */
  readonly pressure: number;
  readonly willWait: boolean;
  readonly faults: number;
  /** Instances that join, leave or are replaced, all cleanly. */
  readonly deploys: number;
}

/** Leases keep their promises where the capacity is at least this many round trips of refill. */
export const ROUND_TRIPS_PER_CAPACITY = 20;
export const FLOOD_CALLS_PER_SECOND = 100;

const rate = (capacity: number, refill: number, perMs: number): LimitTerms => ({
  capacity,
  refill,
  perMs,
});

const LIMITS: readonly LimitTerms[] = [
  rate(5, 5, 60_000),
  rate(100, 100, 60_000),
  rate(10, 3, 7000),
  rate(40, 20, 1000),
  rate(40, 20, 1000),
  rate(200, 100, 1000),
  { capacity: 300, refill: 0, perMs: 1000, resets: 'minute' },
  { capacity: 1000, refill: 0, perMs: 1000, resets: 'hour' },
];
/** These take ten times the calls to test, so one seed in eight has one. */
const LARGE_LIMITS = [rate(1000, 1000, 1000), rate(2000, 10_000, 1000), rate(2000, 100_000, 1000)];

/** An hourly quota is used up within minutes, so that its balance can be checked before it resets. */
const QUOTA_SPAN_US = 200e6;

export function tokensPerSecond({ capacity, refill, perMs, resets }: LimitTerms): number {
  if (resets) return capacity / (resets === 'minute' ? 60 : QUOTA_SPAN_US / 1e6);
  return (refill * 1000) / perMs;
}

/** A run lasts for this many capacities of refill, so that its edges weigh little. */
const CAPACITIES_PER_RUN = 25;
const MAX_CALLS = 12_000;
const FEWEST_CALLS = 1500;
const LONGEST_RUN_US = 3600e6;

export function scenarioOf(seed: number, random: Random): Scenario {
  const limit = random.pick(random.chance(1 / 8) ? LARGE_LIMITS : LIMITS);
  const instances = random.pick([1, 2, 3, 5, 10, 10, 10, 20, 100]);
  const maxCost = random.chance(0.25)
    ? Math.max(1, Math.floor(limit.capacity / random.pick([4, 20, 100])))
    : 1;
  const sustainable = tokensPerSecond(limit) / ((maxCost + 1) / 2);
  const flood = Math.max(3, (FLOOD_CALLS_PER_SECOND * instances) / sustainable);
  const willWait = random.chance(0.1);
  const pressure = random.pick(willWait ? [0.5, 0.9] : [0.3, 0.6, 0.9, 1.2, 2, flood, flood]);
  const callsPerSecond = sustainable * pressure;
  const wanted = (CAPACITIES_PER_RUN * limit.capacity * callsPerSecond) / tokensPerSecond(limit);
  const calls = Math.min(
    Math.max(MAX_CALLS, (pressure < 3 ? 30 : 60) * limit.capacity),
    Math.max(FEWEST_CALLS, wanted),
  );
  const keys = !willWait && random.chance(0.25) ? random.pick([10, limit.resets ? 50 : 1000]) : 1;
  const longestUs = limit.resets === 'hour' ? QUOTA_SPAN_US : LONGEST_RUN_US / Math.sqrt(instances);
  const wantedUs = Math.min(
    longestUs,
    ((limit.resets ? Math.min(calls, MAX_CALLS) : calls) / callsPerSecond / weightOf(keys)) * 1e6,
  );
  // A run that ended just after a reset would be judged on the flood's first moments.
  const spanUs =
    limit.resets === 'minute' && wantedUs > 50e6
      ? Math.min(wantedUs, (Math.round(wantedUs / 60e6) - 0.5) * 60e6)
      : wantedUs;
  const burst = Math.max(1, Math.min(200, Math.floor(limit.capacity / maxCost)));
  const faults = random.chance(0.5) ? 1 + random.below(12) : 0;
  const hasPlan = !limit.resets && random.chance(0.05);
  const shape = random.pick(SHAPES);
  return {
    seed,
    instances,
    limit,
    plan: hasPlan ? { ...limit, capacity: 4 * limit.capacity } : undefined,
    parent: random.chance(0.15) ? { ...limit, capacity: 2 * limit.capacity } : undefined,
    allowances: random.chance(0.85),
    replicas: random.pick([1, 1, 3]),
    onOutage: random.pick(['share', 'share', 'allow', 'deny'] as const),
    delayUs: random.pick(faults > 0 ? [100, 1000, 10_000] : [100, 300, 1000]),
    drift: faults > 0 ? 0.005 : 0,
    load: { shape, callsPerSecond, spanUs, maxCost, burst, keys, onPlan: hasPlan ? 0.5 : 0 },
    pressure,
    willWait,
    faults,
    deploys: random.chance(0.25) ? 1 + random.below(6) : 0,
  };
}
