import type { LimitTerms } from '@spillway/bucket';
import {
  Random,
  SimulatedFleet,
  arrivalsOf,
  compareWithIdeal,
  overshootOf,
  play,
  shareInProcess,
  type Arrival,
} from '@spillway/lease/simulator';
import type { Bench } from '../harness';
import { LLM_LOG as LLM, WEB_LOG as WEB, hasLogs, readLog } from './fleet/recorded';

const INSTANCES = 10;
const ROUND_TRIP_US = 2000;

interface Case {
  readonly limit: LimitTerms;
  readonly instances?: number;
  readonly replicas?: number;
  readonly roundTripUs?: number;
  /** The least share of calls to be decided in process, in percent. */
  readonly inProcess?: number;
}

const per = (capacity: number, seconds: number, refill = capacity): LimitTerms => ({
  capacity,
  refill,
  perMs: seconds * 1000,
});

const RECORDED: [file: string, Case][] = [
  [WEB, { limit: per(100, 60), inProcess: 99 }],
  [WEB, { limit: per(60, 60), inProcess: 97 }],
  [WEB, { limit: per(40, 2), inProcess: 97 }],
  [WEB, { limit: per(100, 60), replicas: 3, inProcess: 99 }],
  [WEB, { limit: per(100, 60), roundTripUs: 40_000, inProcess: 99 }],
  [WEB, { limit: per(100, 60), instances: 3, inProcess: 99 }],
  // Too small for allowances, so these ask first.
  [WEB, { limit: per(10, 60) }],
  [WEB, { limit: per(5, 10, 1) }],
  [LLM, { limit: per(2_000_000, 60), inProcess: 99 }],
  [LLM, { limit: per(2_000_000, 60), instances: 100 }],
  // The traffic exceeds this one, so its key is mostly closed.
  [LLM, { limit: per(300_000, 60) }],
];

/** Simulated instances beside one ideal bucket: on recorded and long-tailed traffic, and as capacity shrinks. */
export async function run(bench: Bench): Promise<void> {
  for (const [file, fleet] of hasLogs(bench) ? RECORDED : []) {
    report(bench, file, fleet, readLog(file, fleet.instances ?? INSTANCES));
  }
  for (const instances of [10, 100]) {
    // The busiest of the keys calls at twice the rate.
    const load = { shape: 'even', callsPerSecond: 33, spanUs: 120e6, keys: 100_000 } as const;
    const arrivals = arrivalsOf(load, instances, new Random(1));
    report(bench, 'A long tail of 100,000 keys', { limit: per(1000, 60), instances }, arrivals);
  }
  for (const roundTrips of [2, 5, 10, 20, 100]) measureRange(bench, roundTrips);
}

function report(bench: Bench, traffic: string, fleet: Case, arrivals: Arrival[]): void {
  const { limit, instances = INSTANCES, replicas, roundTripUs, inProcess } = fleet;
  const name = [
    traffic,
    `${limit.capacity} at ${limit.refill} per ${limit.perMs / 1000} s`,
    `${instances} instances`,
    ...(replicas ? [`${replicas} replicas`] : []),
    ...(roundTripUs ? [`a round trip of ${roundTripUs / 1000} ms`] : []),
  ].join(', ');
  const { percentOfIdeal, percentInProcess, overshoot, asksPerCall, reasons } = replay(
    fleet,
    arrivals,
  );
  const target = inProcess ? { atLeast: inProcess } : {};
  bench.value(`${name}: decided in process`, '%', percentInProcess, target);
  for (const [reason, calls] of reasons) bench.value(`${name}: asked, ${reason}`, 'calls', calls);
  bench.value(`${name}: calls admitted`, '% of ideal', percentOfIdeal, { atLeast: 99 });
  bench.value(`${name}: worst overshoot`, 'tokens', overshoot, { atMost: 0 });
  bench.value(`${name}: asks and reports`, 'per call', asksPerCall);
}

/** Escrow lets one capacity through per round trip at most, so the promises have a smallest capacity. */
function measureRange(bench: Bench, roundTrips: number): void {
  const refill = 10_000;
  const limit = { capacity: (roundTrips * refill * ROUND_TRIP_US) / 1e6, refill, perMs: 1000 };
  const under = (pressure: number): Figures => {
    const load = { shape: 'even', callsPerSecond: pressure * refill, spanUs: 5e6 } as const;
    return replay({ limit }, arrivalsOf(load, INSTANCES, new Random(1)));
  };
  const runs = [0.6, 0.9, 1.2, 3].map(under);
  const target = roundTrips >= 20 ? { atLeast: 99 } : {};
  const name = `Capacity of ${roundTrips} round trips' refill`;
  const worst = Math.min(...runs.map(({ percentOfIdeal }) => percentOfIdeal));
  const overshoot = Math.max(...runs.map((each) => each.overshoot));
  bench.value(`${name}: admitted at worst`, '% of ideal', worst, target);
  bench.value(`${name}: in process at 60% load`, '%', runs[0]!.percentInProcess, target);
  bench.value(`${name}: in process at 300% load`, '%', runs[3]!.percentInProcess);
  bench.value(`${name}: worst overshoot`, 'tokens', overshoot, { atMost: 0 });
}

interface Figures {
  readonly percentOfIdeal: number;
  readonly percentInProcess: number;
  readonly overshoot: number;
  readonly asksPerCall: number;
  readonly reasons: Map<string, number>;
}

function replay(
  { limit, instances = INSTANCES, replicas = 1, roundTripUs = ROUND_TRIP_US }: Case,
  arrivals: Arrival[],
): Figures {
  const fleet = new SimulatedFleet({ instances, limit, replicas, delayUs: roundTripUs / 2 });
  fleet.settleIn();
  play(fleet, arrivals);
  fleet.timeline.runFor(1e6);
  const { calls } = fleet;
  const { admitted, ideal } = compareWithIdeal(calls, limit);
  const reasons = new Map<string, number>();
  for (const { askedBecause } of calls) {
    if (askedBecause) reasons.set(askedBecause, (reasons.get(askedBecause) ?? 0) + 1);
  }
  return {
    percentOfIdeal: (100 * admitted.length) / ideal.length,
    percentInProcess: 100 * shareInProcess(calls),
    overshoot: overshootOf(calls, limit),
    asksPerCall: fleet.server.asks / calls.length,
    reasons,
  };
}
