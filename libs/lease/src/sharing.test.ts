import { describe, expect, it } from 'vitest';
import { LocalResult } from './holder/outcome';
import { PARENT_POLICY } from './simulator/server';
import { Fleet, HOUR_MS, SECOND, everyOf, limit, passed } from './testing/fleet';

describe('one bucket across instances', () => {
  it('passes 4 in all when two instances each make 20 calls at once', () => {
    const fleet = Fleet.of(2, limit(4, 1, HOUR_MS));
    const calls = everyOf(40).map((turn) => fleet.call(turn % 2));
    fleet.wait(SECOND);
    expect(passed(calls)).toBe(4);
  });

  it('passes a call of cost 4 among 20 idle instances', () => {
    expect(passed(Fleet.of(20, limit(10, 10)).burst(7, 1, 4))).toBe(1);
  });

  it('recalls idle leases, so that a rested burst passes whole on one instance', () => {
    const fleet = Fleet.leasing(10, limit(40, 20));
    fleet.steady(everyOf(10), 10, 5);
    fleet.wait(SECOND);
    expect(fleet.held).toBe(20);
    expect(passed(fleet.burst(3, 41))).toBe(40);
  });

  it('reports about ten times a second on a key that is far inside its limit', () => {
    const fleet = Fleet.of(2, limit(10_000, 10_000));
    fleet.steady([0], 50, 5);
    const asks = fleet.server.asks;
    expect(fleet.steady([0], 50, 20).filter((call) => call.askedBecause)).toEqual([]);
    expect(fleet.server.asks - asks).toBeLessThanOrEqual(200);
  });

  it('passes a rested burst whole while another instance has yet to report', () => {
    const fleet = Fleet.of(2, limit(10_000, 10_000));
    fleet.steady([0], 50, 5);
    fleet.burst(0, 10);
    fleet.wait(5000);
    const other = fleet.instances[0]!.state('key');
    expect(other.unreported).toBeGreaterThan(0);
    expect(passed(fleet.burst(1, 10_000))).toBe(10_000);
  });

  it.each([true, false])(
    'refuses no awaited call while there are tokens (allowances: %s)',
    (allowances) => {
      for (const instances of [1, 3]) {
        for (const delayUs of [100, 2000, 20_000]) {
          for (const gapUs of [0, 300, 5000]) {
            const fleet = Fleet.of(instances, limit(800, 600, 60_000), { allowances, delayUs });
            expect(passed(fleet.inTurn(0, 800, gapUs))).toBe(800);
          }
        }
      }
    },
  );

  it('passes a call that comes while the key’s first ask is in flight', () => {
    const fleet = Fleet.leasing(1, limit(40, 20));
    const first = fleet.call(0);
    fleet.wait(500);
    expect(passed([first, ...fleet.burst(0, 1)])).toBe(2);
  });

  it('settles a first-seen key in one ask, and then says nothing more of it', () => {
    const fleet = Fleet.of(1, limit(40, 20));
    fleet.burst(0, 1);
    fleet.wait(120 * SECOND);
    expect(fleet.server.asks).toBe(1);
    expect(fleet.server.entries.size).toBe(0);
    expect(fleet.instances[0]!.holder.policy('calls').size).toBe(0);
  });

  it('admits the same call at its retry time, also straight after a flood', () => {
    for (const floodSeconds of [0, 2]) {
      const fleet = Fleet.of(1, limit(40, 20));
      fleet.burst(0, 40);
      fleet.steady([0], 500, floodSeconds);
      const { retryAfterUs } = fleet.burst(0, 10).at(-1)!;
      expect(retryAfterUs).toBeLessThanOrEqual(100_000);
      fleet.wait(retryAfterUs!);
      expect(passed(fleet.burst(0, 1))).toBe(1);
    }
  });

  it('says "never" when nothing refills', () => {
    const fleet = Fleet.of(1, limit(1, 0));
    expect(fleet.burst(0, 2)[1]!.retryAfterUs).toBe(Infinity);
  });

  it('charges neither bucket when the parent refuses', () => {
    const fleet = Fleet.of(2, limit(10, 1, HOUR_MS), { parent: limit(3, 1, HOUR_MS) });
    expect(passed([...fleet.burst(0, 5), ...fleet.burst(1, 5)])).toBe(3);
    fleet.wait(70 * SECOND);
    expect(fleet.entry.total).toBe(3);
    expect(fleet.server.entries.get(`${PARENT_POLICY} all`)!.total).toBe(3);
  });

  it('serves a caller that only ever prefetches', () => {
    const fleet = Fleet.leasing(1, limit(40, 20));
    const instance = fleet.instances[0]!;
    const outcomes = everyOf(20).map(() => {
      const state = instance.state('key');
      const outcome = instance.holder.tryTake(state, 1, instance.nowUs);
      if (outcome === LocalResult.unknown) instance.holder.prefetch(state, 1, instance.nowUs);
      fleet.wait(100_000);
      return outcome;
    });
    expect(outcomes.slice(2)).toEqual(Array(18).fill(LocalResult.admitted));
  });
});

describe('waiting', () => {
  it('takes turns among instances, however long their queues', () => {
    const fleet = Fleet.of(3, limit(1, 10));
    const queues = [500, 50, 50].map((length, index) =>
      everyOf(length).map(() => fleet.call(index, 'key', 1, true)),
    );
    fleet.wait(9 * SECOND);
    for (const queue of queues) expect(passed(queue)).toBeGreaterThanOrEqual(27);
  });

  it('does not let cheap calls elsewhere starve a costly waiter', () => {
    const fleet = Fleet.of(2, limit(10, 10));
    fleet.burst(0, 10);
    const costly = fleet.call(1, 'key', 8, true);
    fleet.steady([0], 200, 1);
    expect(passed([costly])).toBe(1);
  });

  it('lets a cancelled waiter block nobody', () => {
    const fleet = Fleet.of(2, limit(5, 1));
    fleet.burst(0, 5);
    fleet.call(0, 'key', 5, true);
    fleet.wait(100_000);
    fleet.instances[0]!.cancelWaiters();
    fleet.wait(100_000);
    const next = fleet.call(1, 'key', 1, true);
    fleet.wait(SECOND);
    expect((next.endUs! - next.startUs) / SECOND).toBeCloseTo(0.8, 1);
  });

  it('spaces reservations at the rate across instances, up to the horizon', () => {
    const fleet = Fleet.of(2, limit(2, 1));
    expect(fleet.reserve(0, [1, 1, 1, 1], 3.5 * SECOND)).toEqual([0, 0, 1000, 2000]);
    expect(fleet.reserve(1, [1, 1], 3.5 * SECOND)).toEqual([3000, undefined]);
  });

  it('never reserves into the next window of a quota', () => {
    const fleet = Fleet.of(1, { ...limit(1, 0), resets: 'minute' });
    expect(fleet.reserve(0, [1, 1], 120 * SECOND)).toEqual([0, undefined]);
  });
});

describe('costs known late', () => {
  it('turns an extra charge into debt for every instance', () => {
    const fleet = Fleet.of(2, limit(10, 1));
    fleet.burst(0, 1);
    fleet.adjust(0, 14);
    fleet.wait(5.5 * SECOND);
    expect(passed(fleet.burst(1, 1))).toBe(0);
    fleet.wait(0.6 * SECOND);
    expect(passed(fleet.burst(1, 2))).toBe(1);
  });

  it('lets another instance use a refund within a second, and never past the capacity', () => {
    const fleet = Fleet.of(2, limit(10, 1, HOUR_MS));
    fleet.burst(0, 1, 10);
    expect(passed(fleet.burst(1, 1))).toBe(0);
    fleet.adjust(0, -25);
    fleet.wait(SECOND);
    expect(passed(fleet.burst(1, 20))).toBe(10);
  });

  it('drops a refund that reaches the ledger after the quota has reset', () => {
    const fleet = Fleet.of(2, { ...limit(10, 0), resets: 'minute' });
    fleet.burst(0, 10);
    fleet.timeline.runUntil(59.9 * SECOND);
    fleet.slowDown(0, 200_000, SECOND);
    fleet.adjust(0, -10);
    fleet.timeline.runUntil(60.01 * SECOND);
    expect(passed(fleet.burst(1, 10))).toBe(10);
    fleet.wait(2 * SECOND);
    expect(passed(fleet.burst(1, 10))).toBe(0);
  });
});

describe('live changes', () => {
  it.each([
    ['lowered', limit(30, 1, HOUR_MS), 1, [4], 3],
    ['raised', limit(10, 1, HOUR_MS), 10, [25], 15],
    ['blocked and unblocked', limit(100, 1, HOUR_MS), 90, [0, 100], 10],
    ['lowered and raised again', limit(100, 1, HOUR_MS), 90, [10, 100], 10],
  ])('keeps what was spent when the capacity is %s', (_, terms, spent, capacities, expected) => {
    const fleet = Fleet.of(2, terms);
    fleet.steady([0], spent, 1);
    for (const capacity of capacities) {
      fleet.changeLimit({ ...terms, capacity });
      fleet.wait(2 * SECOND);
    }
    expect(passed(fleet.burst(1, 100))).toBe(expected);
  });

  it('takes leases back when the limit is lowered, and owes nothing for them', () => {
    const fleet = Fleet.of(2, limit(1000, 1000));
    fleet.steady([0, 1], 900, 1);
    fleet.burst(0, 1000);
    fleet.changeLimit(limit(10, 1));
    fleet.wait(1.1 * SECOND);
    expect(fleet.held).toBe(0);
    expect(passed(fleet.burst(1, 5))).toBe(1);
  });
});
