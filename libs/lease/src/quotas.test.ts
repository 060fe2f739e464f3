import { describe, expect, it } from 'vitest';
import { LocalResult } from './holder/outcome';
import { Fleet, SECOND, everyOf, limit, passed, quota } from './testing/fleet';

/** Busy enough to hold leases, and stopped with spending that is not yet reported. */
function busyFleet(instances: number, terms: Parameters<typeof Fleet.of>[1] = quota(10_000)) {
  const fleet = Fleet.of(instances, terms);
  fleet.steady(everyOf(instances), 300, 2);
  expect(fleet.held).toBeGreaterThan(100);
  expect(fleet.charged).toBeLessThan(600);
  return fleet;
}

describe('a quota is charged what was admitted', () => {
  it.each([
    ['a clean restart of the server', (fleet: Fleet) => fleet.restartServer(20 * SECOND, true)],
    ['a kill of the server', (fleet: Fleet) => fleet.restartServer(20 * SECOND, false)],
    ['a stop of each process', (fleet: Fleet) => everyOf(3).map((at) => fleet.pause(at, 20e6))],
    ['a freeze', (fleet: Fleet) => everyOf(3).map((at) => fleet.freeze(at, 20 * SECOND))],
    ['a failure of the store', (fleet: Fleet) => fleet.loseStore(20 * SECOND)],
    ['a failure of ten minutes', (fleet: Fleet) => fleet.loseStore(600 * SECOND)],
    ['a deploy', (fleet: Fleet) => everyOf(3).map((at) => fleet.replace(at, true))],
  ])('through %s', (_, strike) => {
    const fleet = busyFleet(3);
    strike(fleet);
    fleet.wait(700 * SECOND);
    expect([fleet.charged, fleet.held]).toEqual([600, 0]);
  });

  it('when it never refills, either', () => {
    const fleet = busyFleet(3, limit(10_000, 0));
    fleet.restartServer(20 * SECOND, true);
    fleet.wait(30 * SECOND);
    expect(fleet.charged).toBe(600);
  });

  it('by a process that flushes and dies while an ask is in flight', () => {
    const fleet = busyFleet(1);
    const instance = fleet.instances[0]!;
    while (!instance.state('key').exchange) fleet.steady([0], 5000, 1 / 5000);
    expect(passed([fleet.call(0), fleet.call(0)])).toBe(2);
    instance.holder.flush(instance.nowUs);
    instance.isAlive = false;
    fleet.wait(10_000);
    expect([fleet.charged, fleet.held]).toEqual([passed(fleet.calls), 0]);
  });

  it.each([5, 5.5])('by a process that flushes while the store is away for %d s', (seconds) => {
    const fleet = Fleet.of(1, quota(100));
    fleet.loseStore(seconds * SECOND);
    fleet.burst(0, 10);
    fleet.wait(SECOND);
    const instance = fleet.instances[0]!;
    for (let flushes = 0; flushes < 2; flushes++) {
      fleet.burst(0, 10);
      instance.holder.flush(instance.nowUs);
      fleet.wait(100_000);
    }
    fleet.wait(10 * SECOND);
    expect(fleet.charged).toBe(30);
  });

  it('but for the last tenth of a second of a process that is killed', () => {
    const fleet = busyFleet(1);
    fleet.replace(0, false);
    fleet.wait(10 * SECOND);
    expect(fleet.held).toBe(0);
    expect(fleet.charged).toBeGreaterThanOrEqual(600 - 31);
    expect(fleet.charged).toBeLessThan(600);
  });

  it.each([
    ['lost', (fleet: Fleet) => fleet.disconnect(0, SECOND)],
    ['late', (fleet: Fleet) => fleet.slowDown(0, SECOND, 10_000)],
  ])('and not for a call whose answer was %s', (_, strike) => {
    for (const [onOutage, admitted] of [
      ['deny', 0],
      ['allow', 7],
    ] as const) {
      const fleet = Fleet.of(1, quota(100), { onOutage });
      fleet.call(0, 'key', 7);
      fleet.wait(500);
      strike(fleet);
      fleet.wait(5 * SECOND);
      expect(fleet.charged).toBe(admitted);
    }
  });

  it.each([
    ['from leases', () => {}],
    ['in an outage', (fleet: Fleet) => fleet.restartServer(20 * SECOND, true)],
  ])('%s, across an anchor whose reset is put off', (_, strike) => {
    const fleet = busyFleet(1);
    const billingAnchor = new Date(fleet.timeline.epochUs / 1000 + 2020).toISOString();
    fleet.changeLimit({ ...quota(10_000), billingAnchor });
    fleet.steady([0], 300, 1);
    strike(fleet);
    fleet.steady([0], 300, 2);
    fleet.wait(60 * SECOND);
    expect([fleet.charged, passed(fleet.calls)]).toEqual([1500, 1500]);
  });

  it('in the window in which it was admitted', () => {
    const fleet = Fleet.of(1, { ...quota(10_000), resets: 'minute' });
    fleet.timeline.runUntil(59 * SECOND);
    fleet.steady([0], 500, 2);
    fleet.wait(SECOND);
    const late = fleet.calls.filter(({ startUs }) => startUs >= 60 * SECOND);
    expect(fleet.charged! - late.length).toBeOneOf([0, 1]);
  });
});

describe('in an outage', () => {
  it.each([
    ['share', LocalResult.empty],
    ['deny', LocalResult.empty],
    ['allow', LocalResult.admittedInOutage],
  ] as const)('a quota that is known to be spent is no outage, under %s', (onOutage, outcome) => {
    const fleet = Fleet.of(2, quota(10), { onOutage });
    fleet.burst(0, 1, 10);
    fleet.restartServer(60 * SECOND, true);
    fleet.wait(10 * SECOND);
    expect(fleet.burst(0, 1)[0]!.outcome).toBe(outcome);
  });

  it('a spent share is not taken for a spent quota', () => {
    const fleet = Fleet.of(2, quota(10));
    fleet.burst(0, 1, 2);
    fleet.restartServer(60 * SECOND, true);
    fleet.wait(10 * SECOND);
    expect(fleet.inTurn(0, 8).at(-1)!.outcome).toBe(LocalResult.refusedInOutage);
  });

  it('a reservation on a spent quota does not wait for the ledger', () => {
    const fleet = Fleet.of(1, limit(10, 0));
    fleet.burst(0, 1, 10);
    fleet.restartServer(60 * SECOND, true);
    fleet.wait(10 * SECOND);
    expect(fleet.reserve(0, [1], SECOND)).toEqual([undefined]);
  });
});

it('keeps a bounded number of receipts, however many jobs come and go', () => {
  const fleet = Fleet.of(1, quota(1000));
  for (let job = 0; job < 300; job++) {
    fleet.burst(0, 1);
    fleet.replace(0, true);
  }
  expect([fleet.charged, fleet.entry.holds!.length]).toEqual([300, 256]);
});
