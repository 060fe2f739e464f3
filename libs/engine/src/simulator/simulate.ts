// Tenants that always have calls waiting, some calls of high priority, pauses and faults.
import { LocalResult } from '@spillway/lease';
import {
  PromiseReport,
  Random,
  checkBound,
  scheduleFaults,
  tokensOf,
  type FaultSpan,
} from '@spillway/lease/simulator';
import { SchedulingFleet, type ScheduledCall, type Workload } from './scheduling-fleet';
import { tenantShareError } from './shares';

export type SchedulingPromise =
  | 'a higher priority goes first'
  | 'tenants get equal shares'
  | 'nothing goes unused'
  | 'nothing passes a pause'
  | 'never too many at once';

export interface SchedulingScenario {
  readonly seed: number;
  readonly instances: number;
  readonly replicas: number;
  readonly delayUs: number;
  /** Unset where tokens are what is scarce. */
  readonly maxConcurrent: number | undefined;
  readonly maxCost: number;
  /** For each tenant, how many calls it keeps waiting or running. */
  readonly workers: readonly number[];
  readonly faults: number;
  readonly pauses: number;
}

const CALLS_PER_SECOND = 20;
/** Faults and pauses come in the first span. The second is calm, and long enough to judge shares by. */
const TROUBLED_US = 30e6;
const CALM_US = 100e6;
/** A dead instance's slots and allowances are back after this. */
const RECOVERY_US = 7e6;
/** A call has its place in the server's line within this: a few round trips. */
const OVERTAKING_US = 12_000;

export function schedulingScenarioOf(seed: number): SchedulingScenario {
  const random = new Random(seed);
  const maxConcurrent = random.pick([undefined, undefined, 2, 8]);
  // Even the smallest tenant has a call waiting while all its others run.
  const fewest = 4 + (maxConcurrent ?? 0);
  return {
    seed,
    instances: random.pick([1, 2, 5, 10]),
    replicas: random.pick([1, 3]),
    delayUs: random.pick([200, 1000]),
    maxConcurrent,
    maxCost: maxConcurrent ? 1 : random.pick([1, 100]),
    workers: Array.from({ length: 2 + random.below(4) }, () => fewest + random.below(30)),
    faults: random.pick([0, 3, 8]),
    pauses: random.below(3),
  };
}

export async function runScheduling(
  scenario: SchedulingScenario,
): Promise<PromiseReport<SchedulingPromise>> {
  const { seed, maxConcurrent, maxCost, faults } = scenario;
  const random = new Random(-seed);
  const rate = Math.round((CALLS_PER_SECOND * (maxCost + 1)) / 2);
  const refill = maxConcurrent ? 100 * rate : rate;
  const simulated = new SchedulingFleet({
    ...scenario,
    limit: { capacity: 2 * refill, refill, perMs: 1000 },
    policy: { maxConcurrent },
    onOutage: 'deny',
    drift: faults > 0 ? 0.005 : 0,
  });
  const { fleet, calls } = simulated;
  const disturbed = scheduleFaults(fleet, { faults, deploys: 0, spanUs: TROUBLED_US }, random);
  const pauses = Array.from({ length: scenario.pauses }, (): FaultSpan => {
    const [atUs, forUs] = [random.between(1e6, TROUBLED_US), random.between(1e4, 5e6)];
    fleet.timeline.at(atUs, () => simulated.pause(forUs));
    return [atUs, atUs + forUs];
  });
  const calmUs = Math.max(TROUBLED_US + 5e6, ...disturbed.map(([, atUs]) => atUs)) + RECOVERY_US;
  const calm: FaultSpan = [calmUs, calmUs + CALM_US];
  offerWork(simulated, scenario, calm[1], random);
  await simulated.runUntil(calm[1]);

  const findings = new PromiseReport<SchedulingPromise>();
  const admitted = calls.filter(({ outcome }) => outcome === LocalResult.admitted);
  // No instance stands in the fleet's line during a pause, so at its end they ask in any order.
  const isCalm = (fromUs: number, untilUs: number): boolean =>
    disturbed.every(([startUs, endUs]) => untilUs < startUs || fromUs > endUs + RECOVERY_US) &&
    pauses.every(([startUs, endUs]) => untilUs < startUs || fromUs > endUs);
  checkBound(fleet, findings);
  checkPriority(calls, admitted, isCalm, findings);
  if (scenario.pauses > 0) {
    const passed = admitted.filter(({ wasPaused }) => wasPaused).length;
    findings.check('nothing passes a pause', passed === 0, `${passed} calls did`);
  }
  if (maxConcurrent) checkSlots(admitted, maxConcurrent, disturbed, findings);

  const late = admitted.filter(({ endUs }) => endUs! >= calmUs);
  // A slot is idle for the round trip in which it changes hands.
  const used = maxConcurrent
    ? late.reduce((sum, call) => sum + call.runsForUs + 3 * scenario.delayUs, 0) / maxConcurrent
    : (tokensOf(late) * 1e6) / rate;
  findings.check('nothing goes unused', used >= 0.98 * CALM_US, `${used / CALM_US} was used`);
  const error = tenantShareError(
    calls.filter(({ priority }) => !priority),
    calm,
  );
  findings.check('tenants get equal shares', error <= 0.05, `one was ${error} off`);
  return findings;
}

function offerWork(
  simulated: SchedulingFleet,
  { workers, instances, maxCost, maxConcurrent = 0 }: SchedulingScenario,
  untilUs: number,
  random: Random,
): void {
  const { timeline } = simulated.fleet;
  const work = (): Workload => ({
    cost: 1 + random.below(maxCost),
    runsForUs: Math.ceil((random.between(0.5, 1.5) * maxConcurrent * 1e6) / CALLS_PER_SECOND),
  });
  const keepCalling = (tenant: string): void => {
    let isOver = false;
    const next = (): void => {
      if (!isOver) keepCalling(tenant);
      isOver = true;
    };
    const call = simulated.call(random.below(instances), { ...work(), tenant }, next);
    const outliveInstance = (): void => {
      if (!call.instance.isAlive) next();
      else if (!isOver) timeline.after(1e6, outliveInstance);
    };
    timeline.after(1e6, outliveInstance);
  };
  workers.forEach((count, tenant) => {
    for (let worker = 0; worker < count; worker++) keepCalling(`tenant-${tenant}`);
  });
  const highGapUs = 10e6 / CALLS_PER_SECOND;
  for (let atUs = timeline.nowUs; (atUs += random.gap(highGapUs)) < untilUs;) {
    timeline.at(atUs, () =>
      simulated.call(random.below(instances), { ...work(), priority: 'high' }),
    );
  }
}

function checkPriority(
  calls: readonly ScheduledCall[],
  admitted: readonly ScheduledCall[],
  isCalm: (fromUs: number, untilUs: number) => boolean,
  findings: PromiseReport<SchedulingPromise>,
): void {
  const high = calls.filter(({ priority }) => priority === 'high');
  for (const { instance, startUs, endUs } of high) {
    if (endUs === undefined || !isCalm(startUs, endUs)) continue;
    // An instance stands in line for one call at a time, so it has no place just after each is served.
    const vacantUs = high.flatMap((it) => (it.instance === instance ? (it.endUs ?? []) : []));
    const hadPlace = (atUs: number): boolean =>
      atUs > startUs &&
      atUs < endUs &&
      [startUs, ...vacantUs].every((it) => Math.abs(atUs - it) > OVERTAKING_US);
    const ahead = admitted.filter((call) => !call.priority && hadPlace(call.endUs!));
    const detail = `${ahead.length} calls passed one that waited from ${startUs} to ${endUs} µs`;
    findings.check('a higher priority goes first', ahead.length === 0, detail);
  }
}

/** A call that ran on through a fault may have lost its slot, and is not counted. */
function checkSlots(
  admitted: readonly ScheduledCall[],
  maxConcurrent: number,
  disturbed: readonly FaultSpan[],
  findings: PromiseReport<SchedulingPromise>,
): void {
  const changes = admitted
    .map(({ endUs, runsForUs }) => [endUs!, endUs! + runsForUs] as const)
    .filter(([fromUs, untilUs]) =>
      disturbed.every(([start, end]) => untilUs < start || fromUs > end),
    )
    .flatMap(([fromUs, untilUs]) => [
      { atUs: fromUs, by: 1 },
      { atUs: untilUs, by: -1 },
    ])
    .sort((a, b) => a.atUs - b.atUs || a.by - b.by);
  let [running, most] = [0, 0];
  for (const { by } of changes) most = Math.max(most, (running += by));
  findings.check('never too many at once', most <= maxConcurrent, `${most} ran`);
}
