import { compileLimit } from '@spillway/bucket';
import type { AskBatch, HolderMessage } from '@spillway/contracts';
import { describe, expect, it } from 'vitest';
import { LeaseHolder } from './holder/lease-holder';
import { LocalResult } from './holder/outcome';
import { TIMEOUT_US } from './simulator/instance';
import { arrivalsOf, play } from './simulator/load';
import { overshootOf } from './simulator/measure';
import { Random } from './simulator/random';
import { Fleet, HOUR_MS, SECOND, everyOf, inOutage, limit, passed, quota } from './testing/fleet';
import { tune } from './testing/tune';

describe('a server that stops answering', () => {
  it.each([
    ['allow', LocalResult.admittedInOutage],
    ['share', LocalResult.admittedInOutage],
    ['deny', LocalResult.refusedInOutage],
  ] as const)(
    'holds one call for the time-out, then applies "%s", then recovers',
    (onOutage, outcome) => {
      const fleet = Fleet.leasing(2, limit(40, 20), { onOutage });
      fleet.slowDown(0, 2 * SECOND, 10_000);
      const [first] = fleet.burst(0, 1);
      expect(first!.outcome).toBe(outcome);
      expect(first!.endUs! / TIMEOUT_US).toBeCloseTo(1, 2);
      expect(fleet.call(0)).toMatchObject({ outcome, endUs: fleet.timeline.nowUs });
      fleet.wait(3 * SECOND);
      expect(fleet.burst(0, 1)[0]!.outcome).toBe(LocalResult.admitted);
    },
  );

  it('is an outage for quotas alone while only their answers are late', () => {
    const sent: AskBatch[] = [];
    const send = (message: HolderMessage) => void sent.push(message as AskBatch);
    const holder = new LeaseHolder({ timeoutUs: TIMEOUT_US, maxKeys: 9, send, wakeAt() {} });
    holder.connected(0);
    const terms = { rate: limit(9, 1), quota: { ...limit(9, 0), resets: 'day' as const } };
    const state = (name: keyof typeof terms, key: string) =>
      holder.policy(name).stateOf(key, compileLimit(terms[name]), undefined, 0);
    const answer = ({ seq }: AskBatch, nowUs: number) =>
      holder.receive({ type: 'answer', seq, answers: [{ served: 1, spent: 1 }] }, nowUs);
    const outcomes: unknown[] = [];
    for (const name of ['rate', 'quota'] as const) {
      holder.take([{ state: state(name, 'a'), cost: 1 }], {}, (it) => outcomes.push(it.outcome), 0);
    }
    holder.tick(0);
    answer(sent[0]!, 1000);
    for (let nowUs = 0; nowUs <= SECOND; nowUs += 10_000) holder.tick(nowUs);
    expect(outcomes).toEqual([LocalResult.admitted, LocalResult.admittedInOutage]);
    expect(holder.peek(state('rate', 'b'), 1, SECOND)).toBe(LocalResult.unknown);
    expect(holder.peek(state('quota', 'b'), 1, SECOND)).toBe(LocalResult.admittedInOutage);
    answer(sent[1]!, SECOND);
    expect(holder.peek(state('quota', 'b'), 1, SECOND)).toBe(LocalResult.unknown);
  });

  it('is not inferred from an instance’s own pause', () => {
    const fleet = Fleet.leasing(1, limit(40, 20), { onOutage: 'deny' });
    const call = fleet.call(0);
    fleet.wait(500);
    fleet.pause(0, 5 * SECOND);
    fleet.wait(6 * SECOND);
    expect(call.outcome).toBe(LocalResult.admitted);
  });
});

it('decides nothing as in an outage while a slow connection keeps answering', () => {
  const fleet = Fleet.of(4, limit(3000, 3000), { delayUs: 50_000 });
  const load = { callsPerSecond: 300, spanUs: 20 * SECOND, maxCost: 60, burst: 100 };
  play(fleet, arrivalsOf({ ...load, shape: 'bursty' }, 4, new Random(1)));
  fleet.wait(SECOND);
  expect(fleet.calls.filter(inOutage)).toHaveLength(0);
  expect(passed(fleet.calls)).toBeGreaterThan(1000);
});

describe('the share of an outage', () => {
  const cutAll = (fleet: Fleet, forUs: number) =>
    fleet.instances.forEach((_, index) => fleet.disconnect(index, forUs));

  it('never rejects a customer inside the limit who is pinned to one of 20 instances', () => {
    const fleet = Fleet.of(20, limit(40, 20));
    fleet.steady([0], 10, 2);
    cutAll(fleet, 600 * SECOND);
    const calls = fleet.steady([0], 10, 660);
    expect(calls.filter(inOutage).length).toBeGreaterThan(5900);
    expect(passed(calls)).toBe(calls.length);
  });

  it('starts from each key’s own balance, in a crowd that called once each', () => {
    const fleet = Fleet.of(1, limit(10, 1, HOUR_MS));
    const costs = [3, 3, 8, 3];
    costs.forEach((cost, key) => fleet.call(0, `key-${key}`, cost));
    fleet.wait(100 * SECOND);
    cutAll(fleet, 600 * SECOND);
    const left = costs.map((_, key) => passed(everyOf(10).map(() => fleet.call(0, `key-${key}`))));
    expect(left).toEqual([7, 7, 2, 7]);
  });

  it('holds an even flood near the limit', () => {
    const fleet = Fleet.of(10, limit(40, 20));
    fleet.steady(everyOf(10), 10, 30);
    cutAll(fleet, 60 * SECOND);
    const ideal = 40 + 20 * 60;
    expect(passed(fleet.steady(everyOf(10), 1000, 60)) / ideal).toBeCloseTo(1, 1);
  });

  it('still admits when the share is smaller than one call', () => {
    const fleet = Fleet.of(20, limit(5, 5, 60_000));
    fleet.disconnect(0, 600 * SECOND);
    expect(passed(fleet.steady([0], 1, 500))).toBe(3);
  });

  it('creates no tokens through a flapping connection', () => {
    const fleet = Fleet.of(4, limit(40, 20));
    const calls = everyOf(30).flatMap(() => {
      cutAll(fleet, SECOND);
      return fleet.steady(everyOf(4), 400, 2);
    });
    expect(passed(calls)).toBeLessThanOrEqual((40 + 20 * 60) * 1.1);
  });

  it('keeps its count of instances while they come back one by one', () => {
    const fleet = Fleet.of(10, limit(100, 1, HOUR_MS));
    const instance = fleet.instances[0]!;
    instance.holder.policy('calls').setInstances(1, instance.nowUs);
    fleet.wait(SECOND);
    fleet.disconnect(0, 10 * SECOND);
    expect(passed(fleet.burst(0, 100))).toBe(10);
  });

  it('is a half when the store fails after 20 instances have become 2', () => {
    const fleet = Fleet.of(20, limit(100, 1, HOUR_MS));
    while (fleet.instances.length > 2) fleet.leave(2, true);
    fleet.wait(40 * SECOND);
    fleet.loseStore(10 * SECOND);
    // The allowance of 12 is part of the last known balance.
    expect(passed(fleet.inTurn(0, 100))).toBe(12 + 44);
  });

  it('names a wait of seconds when a quota’s share is spent', () => {
    const fleet = Fleet.of(2, quota(10));
    fleet.disconnect(0, 60 * SECOND);
    expect(fleet.burst(0, 6).at(-1)).toMatchObject({
      outcome: LocalResult.refusedInOutage,
      retryAfterUs: 5 * SECOND,
    });
  });
});

describe('debt on reconnect', () => {
  it('is what the refill of the outage did not cover, netted once for the fleet', () => {
    const fleet = Fleet.of(3, limit(100, 10), { onOutage: 'allow' });
    for (const index of [0, 1]) fleet.disconnect(index, 4 * SECOND);
    fleet.burst(0, 50);
    fleet.burst(1, 50);
    fleet.wait(4.05 * SECOND);
    expect(passed(fleet.burst(2, 100))).toBe(40);
  });

  it('is one capacity at most', () => {
    const fleet = Fleet.of(2, limit(10, 1), { onOutage: 'allow' });
    fleet.disconnect(0, SECOND);
    fleet.burst(0, 5000);
    fleet.wait(2.1 * SECOND);
    expect(passed(fleet.burst(1, 10))).toBe(1);
  });
});

describe('a retry after a reconnect', () => {
  it.each([
    ['an extra charge', 20, 40],
    ['a refund', -20, 80],
  ])('counts %s once', (_, tokens, left) => {
    const fleet = Fleet.of(2, limit(100, 1, HOUR_MS));
    fleet.burst(0, 1, 40);
    fleet.adjust(0, tokens);
    fleet.wait(1500);
    fleet.disconnect(0, SECOND);
    fleet.wait(2 * SECOND);
    expect(fleet.server.asks).toBe(3);
    expect(passed(fleet.burst(1, 100))).toBe(left);
  });

  it('frees a lease whose grant was lost', () => {
    const fleet = Fleet.leasing(2, limit(100, 1, HOUR_MS), { onOutage: 'deny' });
    fleet.burst(0, 1);
    fleet.call(0);
    fleet.wait(1500);
    expect(fleet.held).toBeGreaterThan(0);
    fleet.disconnect(0, SECOND);
    fleet.wait(2 * SECOND);
    expect(fleet.held).toBe(0);
    expect(passed(fleet.burst(1, 100))).toBe(98);
  });
});

describe('dead and frozen instances', () => {
  it('delay another instance’s call by most of the time-out, once', () => {
    const fleet = Fleet.leasing(2, limit(10, 1, HOUR_MS));
    fleet.steady([0], 3, 1);
    const { held } = fleet;
    fleet.pause(0, 100 * SECOND);
    const calls = fleet.burst(1, 10);
    expect(passed(calls)).toBe(7 - held);
    expect(calls[9]!.endUs! - calls[9]!.startUs).toBeLessThan(0.9 * TIMEOUT_US);
    fleet.wait(200_000);
    const [later] = fleet.burst(1, 1);
    expect(later!.endUs! - later!.startUs).toBeLessThan(3000);
  });

  it('cannot spend a lease that was written off', () => {
    const fleet = Fleet.leasing(2, limit(40, 20));
    fleet.steady([0], 20, 2);
    fleet.pause(0, 10 * SECOND);
    fleet.wait(9.99 * SECOND);
    expect(passed(fleet.burst(1, 40))).toBe(40);
    fleet.wait(10_000);
    expect(passed(fleet.burst(0, 5))).toBe(0);
  });

  it('wait for a connection that is opened again at once, and are in no outage', () => {
    const fleet = Fleet.of(2, limit(40, 1, HOUR_MS), { onOutage: 'allow' });
    fleet.freeze(0, 12 * SECOND);
    fleet.wait(11 * SECOND);
    fleet.burst(1, 40);
    fleet.timeline.runUntil(fleet.instances[0]!.pauses[0]![1]);
    const calls = [fleet.call(0), fleet.call(0, 'other')];
    fleet.wait(TIMEOUT_US);
    expect(calls.map(({ outcome }) => outcome)).toEqual([LocalResult.empty, LocalResult.admitted]);
  });

  it('are in an outage once that has taken the time-out', () => {
    const fleet = Fleet.leasing(1, limit(40, 20), { onOutage: 'deny' });
    const { holder, nowUs } = fleet.instances[0]!;
    holder.reconnecting(nowUs);
    const [first] = fleet.burst(0, 1);
    expect([first!.outcome, first!.endUs]).toEqual([LocalResult.refusedInOutage, TIMEOUT_US + 1]);
    expect(fleet.call(0).outcome).toBe(LocalResult.refusedInOutage);
  });
});

describe('restarts', () => {
  it('mint no tokens and strand none in a rolling deploy', () => {
    const terms = limit(1000, 1, HOUR_MS);
    const fleet = Fleet.of(5, terms);
    for (const index of everyOf(5)) {
      fleet.steady(everyOf(5), 100, 1);
      fleet.replace(index, true);
    }
    fleet.burst(0, 1000);
    expect(passed(fleet.calls)).toBe(1000);
    expect(overshootOf(fleet.calls, terms)).toBe(0);
  });

  it.each([
    ['a clean stop of the server', limit(100, 1, HOUR_MS), true],
    ['a kill of the server, for a quota', { ...limit(100, 0), resets: 'day' as const }, false],
  ])('lose nothing in %s', (_, terms, isClean) => {
    const fleet = Fleet.of(2, terms);
    fleet.steady([0], 100, 0.5);
    fleet.restartServer(SECOND, isClean);
    fleet.wait(2 * SECOND);
    expect(passed(fleet.burst(1, 100))).toBe(50);
  });

  it('keep what was spent while the ledger’s store was out of reach', () => {
    const fleet = Fleet.of(2, limit(100, 1, HOUR_MS));
    fleet.steady([0], 10, 1);
    fleet.server.isFailing = true;
    const during = fleet.steady([0], 10, 2);
    expect(during.some(inOutage)).toBe(true);
    fleet.server.isFailing = false;
    fleet.wait(2 * SECOND);
    expect(passed(fleet.burst(1, 100))).toBe(90 - passed(during));
  });
});

describe('a spray of keys that the ledger cannot take', () => {
  const spray = (fleet: Fleet, keys: number) => {
    for (let key = 0; key < keys; key++) {
      fleet.call(0, `spray-${key}`);
      if (key % 500 === 0) fleet.wait(5000);
    }
    fleet.wait(SECOND);
  };
  const asksIn = (fleet: Fleet, spanUs: number) => {
    const before = fleet.server.asks;
    fleet.wait(spanUs);
    return fleet.server.asks - before;
  };

  it('leaves little behind, goes quiet, and does not touch a known key', () => {
    tune({ maxRefusedKeys: 500 });
    const fleet = Fleet.of(1, quota(100));
    fleet.burst(0, 1);
    fleet.server.mostEntries = 1;
    spray(fleet, 10_000);
    expect(fleet.instances[0]!.holder.policy('calls').size).toBeLessThanOrEqual(1001);
    expect(asksIn(fleet, 10 * SECOND)).toBe(0);
    const known = fleet.burst(0, 100);
    expect([passed(known), known.some(inOutage)]).toEqual([99, false]);
  });

  it('is tried a batch at a time while the store is away, and applied once it is back', () => {
    const fleet = Fleet.of(1, quota(100));
    fleet.loseStore(20 * SECOND);
    spray(fleet, 10_000);
    expect(asksIn(fleet, 10 * SECOND)).toBeLessThanOrEqual(20 * 500);
    fleet.wait(12 * SECOND);
    const totals = [...fleet.server.entries.values()].map(({ total }) => total);
    expect(totals).toEqual(Array(10_000).fill(1));
  });
});
