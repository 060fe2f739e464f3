import { LocalResult } from '../holder/outcome';
import { SAFETY } from '../safety';
import { scheduleFaults } from './faults';
import { SimulatedFleet } from './fleet';
import { TIMEOUT_US, type SimulatedCall } from './instance';
import { arrivalsOf, play } from './load';
import { byKey, compareWithIdeal, isAdmitted, shareInProcess, tokensOf } from './measure';
import { PromiseReport, checkBooks, checkBound, checkNeverStuck, checkRemaining } from './promises';
import { Random } from './random';
import { STORE_DELAY_US } from './replicas';
import {
  FLOOD_CALLS_PER_SECOND,
  ROUND_TRIPS_PER_CAPACITY,
  scenarioOf,
  tokensPerSecond,
  type Scenario,
} from './scenario';
import type { SimulatedLedger } from './server';

/** Beyond the longest lease, and the ledger's wait for it. */
const LEASES_LAPSE_US = 65e6;
/** A lease outlives its key's usual gap between calls on one instance up to about this. */
const STEADY_GAP_US = 8e6;

/** Runs the scenario of one seed. The same seed always gives the same run. */
export function simulate(
  seed: number,
  ledger?: SimulatedLedger,
): { scenario: Scenario; findings: PromiseReport } {
  const scenario = scenarioOf(seed, new Random(seed));
  return { scenario, findings: runScenario({ ...scenario, ledger }) };
}

/** A scenario gives the same run whether it is generated or written out. */
export function runScenario(scenario: Scenario): PromiseReport {
  const { limit, load, faults, willWait, plan, seed = 1 } = scenario;
  const random = new Random(-seed);
  const findings = new PromiseReport();
  const fleet = new SimulatedFleet(scenario);
  const { timeline } = fleet;
  fleet.settleIn();
  const disturbed = scheduleFaults(fleet, { ...scenario, spanUs: load.spanUs }, random);
  const endsAtUs = Math.max(
    timeline.nowUs + load.spanUs,
    ...disturbed.map(([, untilUs]) => untilUs),
  );
  play(fleet, arrivalsOf(load, scenario.instances, random), willWait);
  timeline.runUntil(endsAtUs + 2 * TIMEOUT_US);

  if (faults === 0 && !plan) checkRemaining(fleet, findings);
  if (faults === 0 && !plan && !willWait) checkFairness(fleet.calls, scenario, findings);
  if (!willWait) checkNeverStuck(fleet.calls, findings);
  if (fleet.limit !== limit) fleet.changeLimit(limit);
  for (const instance of fleet.instances) instance.run(() => instance.cancelWaiters());
  if (limit.resets === 'hour') {
    timeline.runFor(LEASES_LAPSE_US);
    checkBooks(fleet, findings);
  }
  checkConvergence(fleet, scenario, random, findings);
  checkBound(fleet, findings);
  return findings;
}

function checkFairness(calls: SimulatedCall[], scenario: Scenario, findings: PromiseReport): void {
  const { limit, load, instances, pressure, delayUs = 0, replicas = 1 } = scenario;
  // A parent that many keys share is a limit of its own, which the ideal bucket knows nothing of.
  if (scenario.parent && (load.keys ?? 1) > 1) return;
  const roundTripUs = 2 * (delayUs + (replicas > 1 ? 2 * STORE_DELAY_US : 0));
  const refillPerRoundTrip = (tokensPerSecond(limit) * roundTripUs) / 1e6;
  const maxCost = load.maxCost ?? 1;
  const isHeavy = maxCost > Math.max(1, limit.capacity / 20);
  if (limit.capacity < ROUND_TRIPS_PER_CAPACITY * refillPerRoundTrip * (isHeavy ? 5 : 1)) return;

  const { admitted, ideal, unfairRejections: unfair } = compareWithIdeal(calls, limit);
  const [got, due] = [tokensOf(admitted), tokensOf(ideal)];
  // Each key that refuses may end the run with most of a call in its bucket.
  const leftOver = maxCost * byKey(calls.filter((call) => !isAdmitted(call))).length;
  findings.check('hardly ever too few', got >= 0.99 * due - leftOver, `${got} of ${due} tokens`);
  findings.check('no rejection inside the limit', unfair === 0, `${unfair} rejections`);

  const perInstance = load.callsPerSecond / instances;
  const isSteady =
    pressure <= 0.6 &&
    limit.capacity >= 4 * instances * maxCost &&
    perInstance >= 1e6 / STEADY_GAP_US &&
    calls.length >= 100 * instances;
  const floodPerSecond = Math.max(
    FLOOD_CALLS_PER_SECOND,
    (20 * tokensPerSecond(limit)) / limit.capacity,
  );
  const isFlood = pressure >= 3 && perInstance >= floodPerSecond - 1e-6 && load.spanUs >= 1e6;
  const hasAllowances = scenario.allowances !== false && !limit.resets;
  const applies = (load.keys ?? 1) > 1 ? isSteady && hasAllowances : isSteady || isFlood;
  if (load.shape !== 'even' || isHeavy || scenario.deploys > 0 || !applies) return;
  // An instance's first calls on a key, and a flood's first tenth of a second, may ask the server.
  const share = shareInProcess(calls.slice(calls.length / 2));
  findings.check('decided in process', share >= 0.99, `${(100 * share).toFixed(2)}% were`);
}

/** Once faults stop and the key has rested, its whole burst passes on any one instance; then all is forgotten. */
function checkConvergence(
  fleet: SimulatedFleet,
  { limit, faults, plan, load }: Scenario,
  random: Random,
  findings: PromiseReport,
): void {
  const { timeline, server } = fleet;
  const windowUs =
    limit.resets === 'hour' ? 3600e6 : (limit.capacity / tokensPerSecond(limit)) * 1e6;
  const refillUs = plan ? 4 * windowUs : windowUs;
  // Debt is a capacity at most, but of a limit that may have been twice this one.
  const debtUs = limit.resets ? refillUs : 6 * refillUs;
  timeline.runFor(faults > 0 ? LEASES_LAPSE_US + debtUs : refillUs + TIMEOUT_US);

  const index = random.below(fleet.instances.length);
  const key = (load.keys ?? 1) > 1 ? 'key-1' : 'key';
  const burst = Array.from({ length: limit.capacity }, () => fleet.call(index, key));
  timeline.runFor(TIMEOUT_US);
  const passed = burst.filter((call) => call.outcome === LocalResult.admitted).length;
  findings.check(
    faults > 0 ? 'converges' : 'no rejection inside the limit',
    passed === limit.capacity,
    `${passed} of a rested burst of ${limit.capacity} passed`,
  );

  timeline.runFor(LEASES_LAPSE_US + 2 * refillUs);
  const asks = server.asks;
  for (let restUs = 0; restUs < SAFETY.receiptLifetimeUs; restUs += 20e6) {
    timeline.runFor(20e6);
    if (server.entries.size === 0) break;
  }
  const isSettled = fleet.instances.every(({ holder }) => holder.isSettled);
  findings.check('converges', server.asks === asks, 'an idle key caused traffic');
  findings.check('converges', server.entries.size === 0, 'the ledger kept a full bucket');
  findings.check('converges', server.keeper?.watchedKeys === 0, 'the keeper kept a full bucket');
  findings.check('converges', isSettled, 'an instance kept a lease');
}
