import { PLAN, type SimulatedFleet } from './fleet';
import type { Random } from './random';

export interface Arrival {
  readonly atUs: number;
  readonly instance: number;
  readonly key: string;
  readonly cost: number;
  readonly plan?: string | undefined;
}

export const SHAPES = ['even', 'skewed', 'moving', 'bursty'] as const;

export interface SimulatedLoad {
  readonly shape: (typeof SHAPES)[number];
  readonly callsPerSecond: number;
  readonly spanUs: number;
  /** Costs are spread evenly from 1 to this. */
  readonly maxCost?: number;
  /** Calls in a burst, at most. */
  readonly burst?: number;
  /** The key of rank r gets about 1/r of the first one's calls. `callsPerSecond` is the first one's. */
  readonly keys?: number;
  /** The part of the calls that name the plan. */
  readonly onPlan?: number;
}

const MOVES = 8;

/** Poisson arrivals: spread evenly, mostly on one instance, wandering, or in bursts. */
export function arrivalsOf(load: SimulatedLoad, instances: number, random: Random): Arrival[] {
  const { shape, spanUs, maxCost = 1, burst = 1, keys = 1, onPlan = 0 } = load;
  const maxAtOnce = shape === 'bursty' ? burst : 1;
  const meanGapUs = ((1e6 / load.callsPerSecond / weightOf(keys)) * (maxAtOnce + 1)) / 2;
  const homes = Array.from({ length: MOVES }, () => random.below(instances));
  const instanceAt = (atUs: number): number => {
    if (shape === 'moving') return homes[Math.floor((atUs / spanUs) * MOVES)]!;
    return shape === 'skewed' && random.chance(0.8) ? 0 : random.below(instances);
  };
  const arrivals: Arrival[] = [];
  for (let atUs = random.gap(meanGapUs); atUs < spanUs; atUs += random.gap(meanGapUs)) {
    const instance = instanceAt(atUs);
    const key = keys === 1 ? 'key' : longTailedKey(keys, random);
    const plan = onPlan > 0 && random.chance(onPlan) ? PLAN : undefined;
    for (let left = random.below(maxAtOnce); left >= 0; left--) {
      arrivals.push({
        atUs: Math.ceil(atUs),
        instance,
        key,
        plan,
        cost: 1 + random.below(maxCost),
      });
    }
  }
  return arrivals;
}

/** All keys' calls, as a multiple of the first one's. */
export function weightOf(keys: number): number {
  return Math.log(keys + 1) / Math.LN2;
}

function longTailedKey(keys: number, random: Random): string {
  return `key-${Math.floor((keys + 1) ** random.between(0, 1))}`;
}

/** A row of a trace's CSV. */
export type RecordedCall = Readonly<Record<'time_ms' | 'key' | 'cost', string>>;

/** Recorded calls, each sent to any instance, as by a load balancer. */
export function recordedArrivals(
  rows: readonly RecordedCall[],
  instances: number,
  random: Random,
): Arrival[] {
  return rows.map(({ time_ms, key, cost }) => ({
    atUs: Number(time_ms) * 1000,
    instance: random.below(instances),
    key,
    cost: Number(cost),
  }));
}

/** Runs the fleet through the arrivals, whose times count from now. */
export function play(fleet: SimulatedFleet, arrivals: Iterable<Arrival>, willWait = false): void {
  const startUs = fleet.timeline.nowUs;
  for (const { atUs, instance, key, cost, plan } of arrivals) {
    if (startUs + atUs > fleet.timeline.nowUs) fleet.timeline.runUntil(startUs + atUs);
    fleet.call(instance, key, cost, willWait, plan);
  }
}
