import {
  SchedulingFleet,
  longestCommonWait,
  tenantShareError,
  type ScheduledCall,
} from '@spillway/engine/simulator';
import {
  Random,
  isAdmitted,
  overshootOf,
  recordedArrivals,
  tokensOf,
  type RecordedCall,
} from '@spillway/lease/simulator';
import { parse } from 'csv-parse/sync';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Bench } from '../harness';

const INSTANCES = 10;
/** About a third of what the trace asks for, so that even the smallest tenant wants more than its share. */
const LIMIT = { capacity: 100_000, refill: 100_000, perMs: 60_000 };
const HIGH_PART = 0.1;
/** A call's tenant is drawn from these: 40, 24, 16, 12 and 8% of the calls. */
const TENANTS = [10, 6, 4, 3, 2].flatMap((weight, at) =>
  Array<string>(weight).fill(`tenant-${at}`),
);

interface Run {
  readonly calls: ScheduledCall[];
  /** Those that are of high priority, or would be if the run had priorities. */
  readonly urgent: ScheduledCall[];
  readonly endUs: number;
}

/** Recorded LLM traffic over its limit, on simulated instances that run the real engine. */
export async function run(bench: Bench): Promise<void> {
  const folder = process.env.SPILLWAY_BENCH_TRACES;
  if (!folder)
    return bench.skip('recorded traffic: set SPILLWAY_BENCH_TRACES (see docs/benchmarks.md)');
  const rows = parse<RecordedCall>(readFileSync(join(folder, 'llm-tokens.csv')), { columns: true });
  const fleet = await replay(rows, { scope: 'fleet', hasTurns: true });
  const inOrder = await replay(rows, { scope: 'fleet', hasTurns: false });
  const ideal = await replay(rows, { scope: 'instance', hasTurns: true });

  const tokens = ({ calls }: Run): number => tokensOf(calls.filter(isAdmitted));
  bench.value('Worst overshoot', 'tokens', overshootOf(fleet.calls, LIMIT), { atMost: 0 });
  bench.value('Tokens admitted', '% of one scheduler', (100 * tokens(fleet)) / tokens(ideal), {
    atLeast: 99,
  });
  const wait = 'High priority: p99 wait';
  bench.value(wait, 's', p99WaitS(fleet));
  bench.value(`${wait} with one scheduler`, 's', p99WaitS(ideal));
  bench.value(`${wait} in order of arrival`, 's', p99WaitS(inOrder));
  const part = (100 * p99WaitS(fleet)) / p99WaitS(inOrder);
  bench.value(wait, '% of that in order of arrival', part, { atMost: 10 });

  const ordinary = fleet.calls.filter(({ priority }) => !priority);
  const span = longestCommonWait(ordinary, fleet.endUs);
  const shares = 'Tenants: furthest from an equal share';
  bench.value('Tenants: all five had calls waiting for', 'min', (span[1] - span[0]) / 60e6);
  bench.value(shares, '%', 100 * tenantShareError(ordinary, span), { atMost: 5 });
}

/** `instance` scope on one instance is one scheduler with no network. */
async function replay(
  rows: RecordedCall[],
  { scope, hasTurns }: { scope: 'fleet' | 'instance'; hasTurns: boolean },
): Promise<Run> {
  const instances = scope === 'fleet' ? INSTANCES : 1;
  const simulated = new SchedulingFleet({ instances, limit: LIMIT, policy: { scope } });
  const random = new Random(2);
  const startUs = simulated.nowUs;
  const urgent: ScheduledCall[] = [];
  for (const { atUs, instance, cost } of recordedArrivals(rows, INSTANCES, new Random(1))) {
    await simulated.runUntil(startUs + atUs);
    const tenant = random.pick(TENANTS);
    const priority = random.chance(HIGH_PART) ? 'high' : undefined;
    const call = simulated.call(instance, hasTurns ? { cost, tenant, priority } : { cost });
    if (priority) urgent.push(call);
  }
  return { calls: simulated.calls, urgent, endUs: simulated.nowUs };
}

/** A call that still waits when the trace ends has waited until then. */
function p99WaitS({ urgent, endUs }: Run): number {
  const waits = urgent.map((call) => (call.endUs ?? endUs) - call.startUs).sort((a, b) => a - b);
  return waits[Math.ceil(0.99 * waits.length) - 1]! / 1e6;
}
