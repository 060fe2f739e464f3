// Each case passes as the code stands, and fails once the mistake that it guards against is planted.
import { afterEach, describe, expect, it, vi } from 'vitest';
import { HeldAllowances } from './holder/allowances';
import { AllowanceShares } from './keeper/allowance-shares';
import { WatchedKeys } from './keeper/watched-keys';
import * as asks from './ledger/apply-ask';
import * as updates from './ledger/balance-updates';
import { ALLOWANCE_LAPSE_US, SAFETY } from './safety';
import { PLAN } from './simulator/fleet';
import { arrivalsOf, play } from './simulator/load';
import { PromiseReport, checkBound, checkRemaining } from './simulator/promises';
import { Random } from './simulator/random';
import { PARENT_POLICY, POLICY } from './simulator/server';
import { Fleet, HOUR_MS, SECOND, everyOf, limit, passed, quota } from './testing/fleet';
import { alter, tune } from './testing/tune';

const SLOW = limit(400, 1, HOUR_MS);
const { applyAsk } = asks;
const { takeUpdate } = updates;

afterEach(() => vi.restoreAllMocks());

function trap(
  name: string,
  mistake: string,
  plant: () => unknown,
  run: (replicas: number) => void,
) {
  describe(name, () => {
    it('holds on one server and on replicas', () => [1, 3].forEach(run));
    it(`is caught ${mistake}`, () => {
      plant();
      expect(() => [1, 3].forEach(run)).toThrow(
        expect.objectContaining({ name: 'AssertionError' }),
      );
    });
  });
}

function expectKept(fleet: Fleet, check = checkBound) {
  const findings = new PromiseReport();
  check(fleet, findings);
  expect(findings.breaches).toEqual([]);
  return findings.checked;
}

const plantLedger = (ledger: typeof applyAsk) =>
  vi.spyOn(asks, 'applyAsk').mockImplementation(ledger);
const reasonsOf = (calls: Fleet['calls']) => new Set(calls.map(({ askedBecause }) => askedBecause));

trap(
  'instances join while another has not heard so',
  'granting before the others are cut',
  () => vi.spyOn(AllowanceShares.prototype, 'partInUse', 'get').mockReturnValue(0),
  (replicas) => {
    const fleet = Fleet.of(1, SLOW, { replicas, onOutage: 'deny' });
    fleet.slowDown(0, SECOND, 2 * SECOND);
    fleet.join();
    fleet.join();
    fleet.settleIn();
    everyOf(400).map(() => fleet.call(1));
    fleet.wait(1000);
    fleet.burstOnAll(100);
    expectKept(fleet);
  },
);

trap(
  'an instance joins after a key is exhausted',
  'not learning the closed keys',
  () => vi.spyOn(HeldAllowances.prototype, 'inform').mockReturnValue(),
  (replicas) => {
    const fleet = Fleet.of(1, SLOW, { replicas });
    fleet.burst(0, 400);
    fleet.join();
    fleet.settleIn();
    expect(passed(fleet.burst(1, 10))).toBe(0);
    expect(fleet.call(1, 'other')).toMatchObject({ remaining: 399, askedBecause: undefined });
  },
);

trap(
  'the first instance joins after callers without allowances have drained a key',
  'granting without a survey',
  () => vi.spyOn(updates, 'surveyEntry').mockReturnValue(undefined),
  (replicas) => {
    const fleet = Fleet.leasing(1, SLOW, { replicas });
    expect(passed(fleet.burst(0, 400))).toBe(400);
    fleet.wait(SECOND);
    Object.assign(fleet.options, { allowances: true });
    fleet.join();
    fleet.settleIn();
    expect(passed(fleet.burst(1, 10))).toBe(0);
  },
);

trap(
  'an instance loses its connection without noticing',
  'with a right that outlasts the keeper’s wait',
  () => alter(SAFETY, { allowanceRightUs: 60 * SECOND }),
  (replicas) => {
    const fleet = Fleet.of(2, SLOW, { replicas, onOutage: 'deny', drift: 0.01 });
    fleet.disconnect(1, 60 * SECOND, true);
    fleet.wait(ALLOWANCE_LAPSE_US);
    expect(passed(fleet.burst(0, 400))).toBe(400);
    fleet.burst(1, 50);
    expectKept(fleet);
  },
);

trap(
  'an instance freezes',
  'freeing its part without its word',
  () => vi.spyOn(AllowanceShares.prototype, 'unconfirmed').mockReturnValue([]),
  (replicas) => {
    const fleet = Fleet.of(2, SLOW, { replicas });
    fleet.pause(1, SECOND);
    const waitOn = (key: string) => {
      const calls = everyOf(400).map(() => fleet.call(0, key));
      fleet.wait(250_000);
      expect(passed(calls)).toBe(350);
      return calls[399]!.endUs! - calls[399]!.startUs;
    };
    expect(waitOn('key')).toBeLessThan(225_000);
    expect(waitOn('second')).toBeLessThan(15_000);
    fleet.wait(SECOND);
    expect(passed(fleet.burst(0, 400))).toBe(50);
  },
);

trap(
  'an instance dies',
  'keeping its part for ever',
  () => vi.spyOn(AllowanceShares.prototype, 'remove').mockReturnValue(),
  (replicas) => {
    const fleet = Fleet.of(2, SLOW, { replicas });
    const unreported = passed(everyOf(400).map(() => fleet.call(1)));
    fleet.instances.pop()!.isAlive = false;
    fleet.wait(ALLOWANCE_LAPSE_US);
    expect(unreported).toBe(400 / (4 * 2));
    for (const key of ['key', 'other']) expect(passed(fleet.burstOnAll(500, key))).toBe(400);
  },
);

trap(
  'a limit is lowered while an instance has not heard so',
  'keeping back only what the new limit needs',
  () => plantLedger((entry, ask, it) => applyAsk(entry, ask, { ...it, formerCapacity: undefined })),
  (replicas) => {
    const fleet = Fleet.of(2, SLOW, { replicas, onOutage: 'deny' });
    fleet.slowDown(1, SECOND, 10_000);
    fleet.changeLimit(limit(100, 1, HOUR_MS));
    fleet.wait(5000);
    expect(passed([...fleet.burst(0, 100), ...fleet.burst(1, 50)])).toBe(100);
  },
);

trap(
  'a key is blocked and unblocked with spending on its way',
  'dropping what no longer fits',
  () =>
    plantLedger((entry, ask, it) =>
      applyAsk(entry, it.limit.capacity ? ask : { ...ask, drawn: 0 }, it),
    ),
  (replicas) => {
    const fleet = Fleet.of(2, SLOW, { replicas });
    fleet.burst(0, 30);
    fleet.changeLimit(limit(0, 1, HOUR_MS));
    fleet.wait(SECOND);
    expect(passed(fleet.burstOnAll(5))).toBe(0);
    fleet.changeLimit(SLOW);
    fleet.settleIn();
    expect(passed(fleet.burstOnAll(400))).toBe(370);
  },
);

trap(
  'callers name different plans',
  'opening a key for each plan anew',
  () =>
    plantLedger((entry, ask, context) => {
      if (entry && entry.plan !== ask.plan) entry.bucket[0] = 0;
      return applyAsk(entry, ask, context);
    }),
  (replicas) => {
    const fleet = Fleet.of(4, limit(100, 1, HOUR_MS), { replicas, plan: SLOW });
    for (const turn of everyOf(2000)) {
      fleet.call(turn, 'key', 1, false, turn % 3 === 0 ? undefined : PLAN);
      fleet.wait(200);
    }
    fleet.wait(SECOND);
    expect(passed(fleet.calls)).toBe(400);
  },
);

const restedBursts = (replicas: number) => {
  for (const delayUs of [1000, 20_000]) {
    const fleet = Fleet.of(10, SLOW, { replicas, delayUs });
    expect(passed(fleet.burst(3, 401))).toBe(400);
    expect(passed(fleet.burstOnAll(100, 'other'))).toBe(400);
    const ahead = everyOf(400).map(() => fleet.call(0, 'third'));
    fleet.wait(delayUs);
    expect(passed([...ahead, ...fleet.burstOnAll(10, 'third')])).toBe(400);
  }
};

trap(
  'a rested key’s whole burst passes, and no more',
  'keeping nothing back',
  () => plantLedger((entry, ask, it) => applyAsk(entry, ask, { ...it, allowances: false })),
  restedBursts,
);

trap(
  'a rested key’s burst needs what is kept back',
  'never freeing it',
  () => vi.spyOn(updates, 'takeUpdate').mockReturnValue(undefined),
  restedBursts,
);

trap(
  '`remaining` on a quiet fleet',
  'pushing only what is due',
  () => tune({ optionalPushesPerSecond: 0 }),
  (replicas) => {
    const fleet = Fleet.of(5, limit(100, 1, HOUR_MS), { replicas, delayUs: 20_000 });
    const random = new Random(1);
    for (const turn of everyOf(100)) {
      if (turn === 3) fleet.join();
      fleet.call(random.below(6));
      fleet.wait(250_000);
    }
    expect(fleet.calls.map(({ remaining }) => remaining)).toEqual(everyOf(100).reverse());
  },
);

trap(
  '`remaining` under a load that leaves no room for optional pushes',
  'pushing only closures',
  () =>
    vi.spyOn(updates, 'takeUpdate').mockImplementation((entry, context) => {
      const taken = takeUpdate(entry, context);
      return taken?.closure && taken;
    }),
  (replicas) => {
    tune({ optionalPushesPerSecond: 0 });
    const fleet = Fleet.of(10, SLOW, { replicas });
    const load = { shape: 'moving', callsPerSecond: 50, spanUs: 10 * SECOND, keys: 100 } as const;
    play(fleet, arrivalsOf(load, 10, new Random(1)));
    expect(expectKept(fleet, checkRemaining)).toContain('remaining is a tenth too high at most');
  },
);

trap(
  'a flood from many keys',
  'watching them all',
  () => vi.spyOn(WatchedKeys.prototype, 'fullness', 'get').mockReturnValue(0),
  (replicas) => {
    tune({ maxWatchedKeys: 20 });
    const fleet = Fleet.of(2, limit(16, 16, 60_000), { replicas });
    for (const key of everyOf(100)) {
      everyOf(20).map((turn) => fleet.call(turn, `key-${key}`));
      fleet.wait(10_000);
    }
    fleet.wait(SECOND);
    expect(passed(fleet.calls)).toBe(1600);
    expect(fleet.server.keeper!.watchedKeys).toBeLessThanOrEqual(20);
    expect(reasonsOf(fleet.burstOnAll(1))).toEqual(new Set(['overload']));
    fleet.wait(100 * SECOND);
    expect(reasonsOf(fleet.burstOnAll(1))).toEqual(new Set([undefined]));
    expectKept(fleet);
  },
);

trap(
  'a server that lags',
  'drawing on any number of keys',
  () => vi.spyOn(Set.prototype, 'size', 'get').mockReturnValue(0),
  (replicas) => {
    tune({ maxUnacknowledgedKeys: 20 });
    const fleet = Fleet.of(1, SLOW, { replicas });
    fleet.slowDown(0, 100_000, SECOND);
    const calls = everyOf(30).map((key) => fleet.call(0, `key-${key}`));
    fleet.wait(SECOND);
    expect(passed(calls)).toBe(30);
    expect(calls.filter(({ askedBecause }) => askedBecause === 'overload')).toHaveLength(10);
  },
);

trap(
  'a costly call waits for a key that is more than half full',
  'leaving the key open',
  () => vi.spyOn(updates, 'takeUpdate').mockImplementation((entry) => (entry.closure = undefined)),
  (replicas) => {
    const fleet = Fleet.of(2, limit(400, 40), { replicas });
    fleet.burst(0, 40);
    const costly = fleet.call(1, 'key', 400, true);
    fleet.wait(20_000);
    const cheap = fleet.steady([0], 100, 0.9);
    fleet.wait(200_000);
    expect([passed(cheap), passed([costly])]).toEqual([0, 1]);
  },
);

trap(
  'a parent refuses',
  'drawing on the child as soon as it is looked at',
  () => {
    const { covers } = HeldAllowances.prototype;
    vi.spyOn(HeldAllowances.prototype, 'covers').mockImplementation(function (
      this: HeldAllowances,
      ...args
    ) {
      const isCovered = covers.apply(this, args);
      if (isCovered) this.draw(args[0], args[1]);
      return isCovered;
    });
  },
  (replicas) => {
    const fleet = Fleet.of(2, SLOW, { replicas, parent: limit(40, 1, HOUR_MS) });
    expect(fleet.call(0).endUs).toBe(fleet.timeline.nowUs);
    expect(passed(fleet.burstOnAll(60))).toBe(39);
    fleet.wait(70 * SECOND);
    const parent = fleet.server.entries.get(`${PARENT_POLICY} all`)!;
    expect([fleet.entry.total, parent.total]).toEqual([40, 40]);
  },
);

trap(
  'broadcasts between replicas are lost',
  'renewing the allowance of a closed key',
  () =>
    plantLedger((...args) => {
      const result = applyAsk(...args);
      return { ...result, answer: { ...result.answer, closed: false, spent: 0 } };
    }),
  () => {
    const fleet = Fleet.of(2, SLOW, { replicas: 3 });
    fleet.loseBroadcasts(1, 2 * SECOND);
    fleet.steady([0, 1], 1000, 1);
    expectKept(fleet);
    fleet.steady([0, 1], 100, 5);
    expect(passed(fleet.calls)).toBe(400);
  },
);

describe('the keeper’s replica is lost', () => {
  const passedOnAll = (waitsForFormerRights: boolean) => {
    const fleet = Fleet.of(2, SLOW, { replicas: 3, onOutage: 'deny' });
    fleet.disconnect(1, 60 * SECOND, true);
    fleet.loseKeeper(1000);
    Object.assign(fleet.server, { keeperEndedCleanly: !waitsForFormerRights });
    fleet.wait(3 * SECOND);
    fleet.burst(0, 400);
    fleet.burst(1, 400);
    return passed(fleet.calls);
  };
  it('holds', () => expect(passedOnAll(true)).toBeLessThanOrEqual(400));
  it('is caught not waiting out the rights that it gave', () =>
    expect(passedOnAll(false)).toBe(450));
});

trap(
  'quotas, and capacities below four times the instances, ask first',
  'rounding an allowance up',
  () => vi.spyOn(HeldAllowances.prototype, 'covers').mockImplementation(({ drawn }) => drawn < 1),
  (replicas) => {
    const reasonFor = (terms: typeof SLOW) =>
      reasonsOf(Fleet.of(10, terms, { replicas }).burstOnAll(1));
    expect(reasonFor(quota(4000))).toEqual(new Set(['quota']));
    expect(reasonFor(limit(4000, 0))).toEqual(new Set(['quota']));
    expect(reasonFor(limit(39, 1))).toEqual(new Set(['smallLimit']));
    expect(reasonFor(limit(40, 1))).toEqual(new Set([undefined]));
  },
);

it('waits for an instance that is slow to confirm, for most of the time-out', () => {
  for (const replicas of [1, 3]) {
    const fleet = Fleet.of(2, SLOW, { replicas });
    fleet.pause(1, 170_000);
    expect(passed(fleet.burst(0, 1, 400))).toBe(1);
  }
});

describe('a report whose answer was lost', () => {
  const reportAndCutFor = (fleet: Fleet, cutUs: number) => {
    fleet.burst(0, 30);
    fleet.listener = (_, { type }) => type === 'answer' && fleet.disconnect(0, cutUs);
    while (!fleet.entry) fleet.wait(1000);
    fleet.listener = undefined;
  };

  it('counts once, though others have reported on the key since', () => {
    const fleet = Fleet.of(2, SLOW);
    reportAndCutFor(fleet, SECOND);
    fleet.burst(1, 5);
    fleet.wait(2 * SECOND);
    expect(fleet.charged).toBe(35);
  });

  it.each([
    [60, 2.5],
    [15, 4],
    [15, 8],
  ])('counts once, though %d a second have refilled the key in %d s', (refill, seconds) => {
    const fleet = Fleet.of(2, limit(400, refill));
    reportAndCutFor(fleet, seconds * SECOND);
    fleet.wait(seconds * SECOND - 50_000);
    fleet.burst(1, 50);
    fleet.wait(100_000);
    expect(fleet.charged).toBeLessThanOrEqual(50);
  });
});

it('keeps no state for many new keys, and still holds each to its limit', () => {
  tune({ manyNewKeys: 10 });
  const fleet = Fleet.of(2, SLOW);
  for (const key of everyOf(100)) fleet.call(0, `key-${key}`, 3);
  fleet.wait(50_000);
  expect(fleet.instances[0]!.holder.policy(POLICY).size).toBe(0);
  expect(passed(fleet.burstOnAll(300, 'key-7'))).toBe(397);
  expectKept(fleet);
});

it('reports busy keys once a second, and a key that has gone quiet within a quarter of one', () => {
  const fleet = Fleet.of(1, limit(1e6, 1, HOUR_MS));
  fleet.steady([0], 2000, 1);
  const { asks: before } = fleet.server;
  fleet.steady([0], 2000, 3);
  expect(fleet.server.asks - before).toBeLessThanOrEqual(4);
  fleet.wait(200_000);
  expect(fleet.charged).toBe(8000);
});

it('says why each other call asked', () => {
  const fleet = new Fleet({ instances: 2, limit: SLOW });
  expect(fleet.burst(0, 1)[0]!.askedBecause).toBe('noAllowance');
  fleet.settleIn();
  expect(fleet.burst(0, 1, 250)[0]!.askedBecause).toBe('burst');
  fleet.settleIn();
  expect(fleet.burst(1, 1)[0]!.askedBecause).toBe('nearLimit');
});

it('withholds nothing after a clean restart of the server', () => {
  const fleet = Fleet.of(2, SLOW);
  fleet.burst(0, 10);
  fleet.restartServer(100_000, true);
  fleet.wait(500_000);
  expect(passed(fleet.burst(1, 400))).toBe(390);
});
