import { SlotHolder } from '@spillway/lease/slots';
import { afterEach, expect, it, vi } from 'vitest';
import { Engine } from '../engine';
import { Queue } from '../scheduling/queue';
import { LeasedTokens } from '../tokens/leased-tokens';
import { SchedulingFleet, type SchedulingOptions, type Workload } from './scheduling-fleet';
import { tenantShareError } from './shares';
import {
  runScheduling,
  schedulingScenarioOf,
  type SchedulingPromise,
  type SchedulingScenario,
} from './simulate';

const SEEDS = 6;
const TOKENS: SchedulingScenario = {
  ...{ seed: 24, instances: 10, replicas: 3, delayUs: 200, faults: 3, pauses: 1 },
  ...{ maxConcurrent: undefined, maxCost: 1, workers: [27, 11, 26] },
};
const SLOTS: SchedulingScenario = {
  ...{ seed: 2, instances: 5, replicas: 1, delayUs: 1000, faults: 8, pauses: 2 },
  ...{ maxConcurrent: 8, maxCost: 1, workers: [16, 14, 31, 17, 14] },
};

afterEach(() => vi.restoreAllMocks());

it(`keeps every promise over ${SEEDS} seeds`, { timeout: SEEDS * 30_000 }, async () => {
  const seeded = Array.from({ length: SEEDS }, (_, at) => schedulingScenarioOf(at + 1));
  for (const scenario of [TOKENS, SLOTS, ...seeded]) {
    expect((await runScheduling(scenario)).breaches, JSON.stringify(scenario)).toEqual([]);
  }
});

const { ask } = LeasedTokens.prototype;
const { receive, request } = SlotHolder.prototype;

it.each<[string, SchedulingPromise, SchedulingScenario, () => unknown]>([
  [
    'a line that knows no priorities',
    'a higher priority goes first',
    TOKENS,
    () =>
      vi.spyOn(LeasedTokens.prototype, 'ask').mockImplementation(function (
        this: LeasedTokens,
        wants,
        options,
        ...rest
      ) {
        ask.call(this, wants, { ...options, trafficClass: undefined }, ...rest);
      }),
  ],
  [
    'instances that count tenants’ tokens alone',
    'tenants get equal shares',
    {
      ...SLOTS,
      maxConcurrent: undefined,
      faults: 0,
      pauses: 0,
      workers: [12, 12, 60],
      instances: 10,
    },
    () => vi.spyOn(Queue.prototype, 'adopt').mockReturnValue(),
  ],
  [
    'an instance that ignores a pause',
    'nothing passes a pause',
    TOKENS,
    () => vi.spyOn(Engine.prototype, 'followPause').mockReturnValue(),
  ],
  [
    'taking "full" for a grant',
    'never too many at once',
    { ...SLOTS, faults: 0, pauses: 0, workers: [5, 5] },
    () =>
      vi.spyOn(SlotHolder.prototype, 'receive').mockImplementation(function (
        this: SlotHolder,
        answers,
      ) {
        receive.call(
          this,
          answers.map(([id]) => [id, 'granted']),
        );
      }),
  ],
  [
    'slots that are never released',
    'nothing goes unused',
    SLOTS,
    () =>
      vi.spyOn(SlotHolder.prototype, 'request').mockImplementation(function (
        this: SlotHolder,
        ...args
      ) {
        return Object.assign(request.apply(this, args), { release() {} });
      }),
  ],
])('catches %s', { timeout: 60_000 }, async (_, promise, scenario, plant) => {
  plant();
  const { breaches } = await runScheduling(scenario);
  expect(breaches.map((breach) => breach.promise)).toContain(promise);
});

/** Each worker of a tenant calls again once its last call has run, on the instance that `at` gives. */
async function shareError(
  options: Pick<SchedulingOptions, 'instances' | 'policy' | 'requests'>,
  tenants: Record<string, Workload & { at: (worker: number) => number }>,
  debt = 0,
) {
  const simulated = new SchedulingFleet({
    ...{ seed: 1, delayUs: 500, onOutage: 'deny', ...options },
    limit: { capacity: 4000, refill: 2000, perMs: 1000 },
  });
  simulated.call(0, { cost: debt, estimate: 0, tenant: Object.keys(tenants)[0] });
  await simulated.runUntil(simulated.nowUs + 50_000);
  for (const [tenant, { at, ...work }] of Object.entries(tenants)) {
    const keepCalling = (worker: number): unknown =>
      simulated.call(at(worker), { ...work, tenant }, () => keepCalling(worker));
    for (let worker = 0; worker < 12; worker++) keepCalling(worker);
  }
  const startUs = simulated.nowUs + 5e6;
  await simulated.runUntil(startUs + 40e6);
  return tenantShareError(simulated.calls, [startUs, Infinity]);
}

it.each([1, 4])('shares tokens as they are settled, on %i instances', async (instances) => {
  const work = { cost: 100, runsForUs: 300_000, at: (worker: number) => worker };
  const error = await shareError(
    { instances },
    { exact: work, high: { ...work, estimate: 500 }, low: { ...work, estimate: 20 } },
  );
  expect(error).toBeLessThan(0.05);
});

it.each([
  ['for tokens, and now and then for a slot', 200_000, 0],
  ['for tokens at first, and then for slots', 600_000, 6000],
])('keeps tenants’ shares equal while calls wait %s', async (_, runsForUs, debt) => {
  const work = { cost: 100, runsForUs };
  const error = await shareError(
    {
      instances: 3,
      requests: { capacity: 20, refill: 100, perMs: 1000 },
      policy: { maxConcurrent: 6 },
    },
    {
      everywhere: { ...work, estimate: 300, at: (worker) => worker },
      one: { ...work, at: () => 0 },
    },
    debt,
  );
  expect(error).toBeLessThan(0.05);
});

it('shares slots equally between tenants that are spread unevenly over instances', async () => {
  const work = { cost: 1, runsForUs: 50_000 };
  const error = await shareError(
    { instances: 4, policy: { maxConcurrent: 1 } },
    {
      everywhere: { ...work, at: (worker) => worker },
      ...Object.fromEntries(['a', 'b', 'c'].map((name) => [name, { ...work, at: () => 0 }])),
    },
  );
  expect(error).toBeLessThan(0.05);
});
