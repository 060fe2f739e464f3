import { SlotHolder } from '@spillway/lease/slots';
import { afterEach, expect, it, vi } from 'vitest';
import { Engine } from '../engine';
import { Queue } from '../scheduling/queue';
import { LeasedTokens } from '../tokens/leased-tokens';
import {
  runScheduling,
  schedulingScenarioOf,
  type SchedulingPromise,
  type SchedulingScenario,
} from './simulate';

const SEEDS = 6;
const TOKENS: SchedulingScenario = {
  ...{ seed: 24, instances: 10, replicas: 3, delayUs: 200, faults: 3, pauses: 1 },
  ...{ maxConcurrent: undefined, mostCost: 1, workers: [27, 11, 26] },
};
const SLOTS: SchedulingScenario = {
  ...{ seed: 2, instances: 5, replicas: 1, delayUs: 1000, faults: 8, pauses: 2 },
  ...{ maxConcurrent: 8, mostCost: 1, workers: [16, 14, 31, 17, 14] },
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
        ask.call(this, wants, { ...options, standing: undefined }, ...rest);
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
