// Scenarios that are written out, so that they stay as they are when the generator changes. Each
// keeps every promise, and breaks the one named once the fault is planted.
import { charge } from '@spillway/bucket';
import { afterEach, expect, it, vi } from 'vitest';
import { WakeUpTimer } from '../holder/wake-up-timer';
import { AskQueue } from '../holder/ask-queue';
import * as balances from '../holder/cached-balance';
import { RecentDemand } from '../holder/demand';
import { LeaseHolder } from '../holder/lease-holder';
import { AskSender } from '../holder/ask-sender';
import * as asks from '../ledger/apply-ask';
import { limit } from '../testing/fleet';
import { tune } from '../testing/tune';
import type { SimulatedLoad } from './load';
import type { PromiseName } from './promises';
import { tokensPerSecond, type Scenario } from './scenario';
import { runScenario } from './simulate';

const { applyAsk } = asks;
const { isKnownEmpty } = balances;
const plantLedger = (ledger: typeof applyAsk) =>
  vi.spyOn(asks, 'applyAsk').mockImplementation(ledger);

/** By default: leases alone, even load, no faults. */
function scenario(
  instances: number,
  terms: Scenario['limit'],
  pressure: number,
  seconds: number,
  more: Partial<Scenario> = {},
  load: Partial<SimulatedLoad> = {},
): Scenario {
  const callsPerSecond = (pressure * tokensPerSecond(terms)) / (((load.maxCost ?? 1) + 1) / 2);
  return {
    ...{ seed: 1, instances, limit: terms, pressure, allowances: false, delayUs: 100 },
    ...{ willWait: false, faults: 0, deploys: 0, ...more },
    load: { shape: 'even', callsPerSecond, spanUs: seconds * 1e6, ...load },
  };
}

const BURSTS = { shape: 'bursty', burst: 200 } as const;
const HOURLY = { ...limit(3000, 0), resets: 'hour' } as const;

/** An instance closes while calls wait for both their key and its parent. */
const CLOSING = scenario(
  3,
  limit(2000, 100_000),
  3,
  0.040_131_526,
  {
    seed: 7493,
    parent: limit(4000, 100_000),
    allowances: true,
    replicas: 3,
    delayUs: 1000,
    deploys: 1,
  },
  { keys: 1000 },
);
const returnTokensAtOnce = () =>
  vi.spyOn(AskSender.prototype, 'returnKept').mockImplementation(function (nowUs) {
    for (const state of this.keptForCalls) this.queue.now(state, nowUs);
    this.keptForCalls.clear();
  });
const takeTimeOutsForOutages = () =>
  vi.spyOn(LeaseHolder.prototype, 'isAnswering').mockReturnValue(false);

const CASES: [fault: string, PromiseName, Scenario, plant: () => unknown][] = [
  [
    'refilling to capacity while leases are out',
    'never too many',
    scenario(10, limit(40, 20), 0.6, 100, {}, { shape: 'bursty', burst: 40 }),
    () =>
      plantLedger((stored, ask, context) => {
        const want = (ask.want ?? 0) - (ask.keep ?? 0);
        const result = applyAsk(stored, { ...ask, want }, context);
        const { entry, answer } = result;
        charge(entry.bucket, 0, entry.limit, answer.held ?? 0, context.nowUs);
        entry.holds = undefined;
        answer.held = (answer.held ?? 0) + (ask.keep ?? 0);
        return result;
      }),
  ],
  [
    '"empty" as a flag that stays until the server clears it',
    'no rejection inside the limit',
    scenario(3, limit(40, 20), 2, 20),
    () =>
      vi
        .spyOn(balances, 'isKnownEmpty')
        .mockImplementation(
          (state, cost) =>
            isKnownEmpty(state, cost, state.heardAtUs) || state.shortage !== undefined,
        ),
  ],
  [
    'dripping scarce tokens to instances that were once hungry',
    'hardly ever too few',
    scenario(100, limit(5, 5), 1.2, 50, {}, { shape: 'skewed' }),
    () =>
      plantLedger((stored, ask, context) => {
        const result = applyAsk(stored, { ...ask, inLine: true }, context);
        for (const place of result.entry.line ?? []) place.expiresAtUs = context.nowUs + 3600e6;
        return result;
      }),
  ],
  [
    'reporting spending only at the next top-up',
    'no rejection inside the limit',
    scenario(10, limit(40, 20), 0.6, 100),
    () => vi.spyOn(AskQueue.prototype, 'reportSoon').mockReturnValue(),
  ],
  [
    'a call that waits out a silent link',
    'never stuck',
    scenario(1, limit(5, 5), 2, 100, { faults: 20 }),
    () => vi.spyOn(WakeUpTimer.prototype, 'runningUs').mockReturnValue(0),
  ],
  [
    'not settling what a lapsed lease had spent',
    'a quota is charged what was admitted',
    scenario(3, HOURLY, 0.6, 200, { seed: 3, faults: 20 }),
    () =>
      plantLedger((stored, ask, context) => {
        const held = stored?.holds?.find(({ holder }) => holder === context.holder)?.tokens ?? 0;
        return applyAsk(stored, { ...ask, spent: Math.min(ask.spent ?? 0, held) }, context);
      }),
  ],
  [
    'a flood that goes on once the bucket has tokens to spare',
    'hardly ever too few',
    scenario(1, limit(2000, 100_000), 0.9, 0.5, { seed: 9 }, BURSTS),
    // Either rule alone gets these bursts their tokens.
    () => tune({ plentyCalls: Infinity, burstAsksAtPart: 2 }),
  ],
  [
    'gathering reports on a bucket that refills in moments',
    'no rejection inside the limit',
    scenario(1, limit(2000, 100_000), 0.9, 0.5, { seed: 5 }, BURSTS),
    () => tune({ reportsPerRefill: 0 }),
  ],
  [
    'sizing a lease by the last cost alone',
    'decided in process',
    scenario(1, limit(100, 100, 60_000), 0.3, 3600, {}, { maxCost: 5 }),
    () => tune({ costDecay: 0 }),
  ],
  [
    'timing a lease by the last gap alone',
    'decided in process',
    scenario(2, limit(100, 100, 60_000), 0.6, 1500, { seed: 745 }),
    () => tune({ gapSmoothing: 1 }),
  ],
  [
    'large leases on a parent whose child is flooded',
    'decided in process',
    scenario(100, limit(400, 200), 50, 2.4, { parent: limit(800, 200) }),
    () => vi.spyOn(RecentDemand.prototype, 'forgetCall').mockReturnValue(),
  ],
  [
    'winning the tokens of others’ flood by asking for each',
    'decided in process',
    scenario(5, limit(1000, 1000), 3, 25, { seed: 635, delayUs: 300 }, { maxCost: 10 }),
    () => tune({ nearlyEmptyPart: Infinity }),
  ],
  [
    'taking bursts for a flood',
    'hardly ever too few',
    scenario(10, limit(2000, 10_000), 3, 2, { seed: 11, delayUs: 1000, allowances: true }, BURSTS),
    () => tune({ floodMomentUs: 0 }),
  ],
  [
    'refusing a flood’s bursts while much of the bucket is due',
    'hardly ever too few',
    scenario(
      1,
      limit(2000, 100_000),
      3,
      0.5,
      { seed: 6823, delayUs: 300, allowances: true },
      { shape: 'bursty', burst: 20, maxCost: 100 },
    ),
    () => tune({ burstAsksAtPart: 2 }),
  ],
  [
    'fetching tokens for bursts that are far apart, where they lie idle',
    'hardly ever too few',
    scenario(10, limit(2000, 100_000), 3, 0.4, { seed: 9574, allowances: true }, BURSTS),
    () => tune({ floodGapsPerRefill: 0 }),
  ],
  [
    'a closing instance that never has both of a call’s keys, and calls that an outage',
    'never too many',
    CLOSING,
    () => [returnTokensAtOnce(), takeTimeOutsForOutages()],
  ],
];

afterEach(() => vi.restoreAllMocks());

it.each(CASES)('catches %s', { timeout: 60_000 }, (_, promise, written, plant) => {
  expect(runScenario(written).breaches).toEqual([]);
  plant();
  expect(runScenario(written).breaches.map((breach) => breach.promise)).toContain(promise);
});

it.each([
  ['a closing instance keeps one key’s tokens until the other’s come', takeTimeOutsForOutages],
  ['a call that runs out of time over prompt answers is in no outage', returnTokensAtOnce],
])('%s', { timeout: 60_000 }, (_, plantTheOtherFault) => {
  plantTheOtherFault();
  expect(runScenario(CLOSING).breaches).toEqual([]);
});
