import type { SlotAnswer, SlotAsk, TrafficClass } from '@spillway/contracts';
import fc from 'fast-check';
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { applySlotAsks, SlotHolder, type SlotEntry } from '.';

beforeEach(() => void vi.useFakeTimers({ now: 0 }));
afterEach(() => void vi.useRealTimers());

const LATENCY_MS = 5;

/** One key's slots, and instances whose messages take a few milliseconds each way. */
function fleet(limit: number, size: number, outageLimit = Math.ceil(limit / size)) {
  const server: { entry?: SlotEntry | undefined } = {};
  const cutOff = new Set<number>();
  const carry = (at: number, work: () => void) =>
    void setTimeout(() => cutOff.has(at) || work(), LATENCY_MS);
  const answer = (at: number, each: SlotAnswer) => carry(at, () => holders[at]!.receive([each]));
  const serve = (at: number, asks: SlotAsk[]) => {
    const own = asks.map((ask) => ({ ...ask, holder: String(at) }));
    const result = applySlotAsks(server.entry, own, limit, Date.now() * 1000);
    server.entry = JSON.parse(JSON.stringify(result.entry ?? null)) ?? undefined;
    for (const [holder, each] of result.answers) answer(Number(holder), each);
  };
  const holders: SlotHolder[] = Array.from({ length: size }, (_, at) => {
    const send = ({ asks }: { asks: SlotAsk[] }) => carry(at, () => serve(at, asks));
    const holder = new SlotHolder({
      timeoutMs: 250,
      send,
      later: (ms, work) => setTimeout(work, ms),
    });
    holder.connected();
    return holder;
  });
  const request = (
    at: number,
    more: TrafficClass & { willWait?: boolean; forMs?: number } = {},
    changed = () => {},
  ) =>
    holders[at]!.request(
      { policy: 'p', key: 'k', willWait: true, forMs: undefined, outageLimit, ...more },
      changed,
    );
  return { server, holders, cutOff, request };
}

it('never runs more than the limit, serves every call, and leaves nothing behind', () => {
  const call = fc.record({
    at: fc.nat(2),
    afterMs: fc.nat(30),
    runsMs: fc.constantFrom(0, 20, 300, 6000),
    priority: fc.constantFrom('high', 'normal', 'low'),
    tenant: fc.constantFrom('', 'a', 'b'),
  });
  fc.assert(
    fc.property(
      fc.integer({ min: 1, max: 4 }),
      fc.array(call, { maxLength: 30, size: 'max' }),
      (limit, calls) => {
        const { server, request } = fleet(limit, 3);
        let [running, peak, done] = [0, 0, 0];
        for (const { at, afterMs, runsMs, ...trafficClass } of calls) {
          vi.advanceTimersByTime(afterMs);
          const ticket = request(at, trafficClass, () => {
            if (ticket.state !== 'held') return;
            peak = Math.max(peak, ++running);
            setTimeout(() => (running--, done++, ticket.release()), runsMs);
          });
        }
        vi.runAllTimers();
        expect(peak).toBeLessThanOrEqual(limit);
        expect([done, server.entry]).toEqual([calls.length, undefined]);
      },
    ),
    { seed: 1, numRuns: 100 },
  );
});

it('passes a slot on by priority and then by tenant, across instances', () => {
  const { request } = fleet(1, 3);
  const first = request(0);
  const served: string[] = [];
  const calls = [
    ['low', ''],
    ['normal', 'a'],
    ['normal', 'a'],
    ['normal', 'b'],
    ['high', ''],
  ] as const;
  calls.forEach(([priority, tenant], index) => {
    vi.advanceTimersByTime(20);
    const ticket = request(index % 3, { priority, tenant }, () => {
      if (ticket.state !== 'held') return;
      served.push(tenant || priority);
      ticket.release();
    });
  });
  vi.advanceTimersByTime(20);
  first.release();
  vi.advanceTimersByTime(100);
  expect(served).toEqual(['high', 'a', 'b', 'a', 'low']);
});

it("frees a dead instance's slot within 5 s, and never a long call's", () => {
  const { request, cutOff } = fleet(1, 2);
  request(0);
  const next = request(1);
  vi.advanceTimersByTime(60_000);
  expect(next.state).toBe('waiting');
  cutOff.add(0);
  vi.advanceTimersByTime(5000);
  expect(next).toMatchObject({ state: 'held', inOutage: false });
});

it('ends a slot that has a time by itself, and renews it never', () => {
  const { request } = fleet(1, 2);
  request(0, { forMs: 10_000 });
  const next = request(1);
  vi.advanceTimersByTime(9900);
  expect(next.state).toBe('waiting');
  vi.advanceTimersByTime(1200);
  expect(next.state).toBe('held');
});

it('keeps to its share in an outage, and then tells the server what is running', () => {
  const { request, cutOff, holders, server } = fleet(4, 2);
  cutOff.add(0);
  const tickets = [request(0), request(0), request(0), request(0, { willWait: false })];
  vi.advanceTimersByTime(260);
  expect(tickets.map(({ state }) => state)).toEqual(['held', 'held', 'waiting', 'refused']);
  tickets[0]!.release();
  expect(tickets[2]!.state).toBe('held');

  vi.advanceTimersByTime(20);
  cutOff.clear();
  holders[0]!.connected();
  vi.advanceTimersByTime(20);
  expect(Object.keys(server.entry!.held)).toHaveLength(2);
});

it('refuses even a call that would wait, where an outage allows none', () => {
  const { request, holders } = fleet(4, 2, 0);
  holders[0]!.disconnected();
  expect(request(0)).toMatchObject({ state: 'refused', inOutage: true });
});
