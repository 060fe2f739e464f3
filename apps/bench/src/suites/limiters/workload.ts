import { Random } from '@spillway/lease/simulator';
import { setImmediate as nextTurn } from 'node:timers/promises';

/** Tokens and tokens a second. */
export const LIMITS = {
  /** Busy keys are exhausted and quiet ones are not, so outcomes are mixed. */
  '60, and 30 a second': { capacity: 60, perSecond: 30 },
  'never reached': { capacity: 1e9, perSecond: 1e8 },
  /** It hardly refills, so that every key stays in memory. */
  admitting: { capacity: 1e9, perSecond: 1 / 3600 },
  /** The one token is spent before the timing begins. */
  rejecting: { capacity: 1, perSecond: 1 / 3600 },
};
export type LimitName = keyof typeof LIMITS;

/**
 * `in turn` is a plain loop over the keys. It reads memory in the order in which it was allocated,
 * which the processor foresees. `skewed` is random, and a tenth of the keys get half of the calls.
 */
export type Order = 'in turn' | 'shuffled' | 'skewed';

export interface Setup {
  keys: number;
  limit: LimitName;
  order: Order;
  /** Where Spillway reports its usage. */
  url: string;
}

/** Decides `keys[from]` to `keys[to - 1]` and returns how many passed. */
export type Run = (keys: string[], from: number, to: number) => number | Promise<number>;

/** The event loop turns between chunks, so that timers, sweeps and reports are part of the time. */
const CHUNK = 10_000;

const SKEWED_CALLS = 500_000;

/** Distinct, flat strings. */
export function makeKeys(count: number, prefix = 'customer'): string[] {
  const keys = Array.from({ length: count }, (_, index) => `${prefix}-${index}`);
  return JSON.parse(JSON.stringify(keys)) as string[];
}

function callsOf(keys: string[], order: Order): string[] {
  const PRIME = 7919;
  const random = new Random(1);
  const positionOf = {
    'in turn': (call: number) => call,
    shuffled: (call: number) => call * PRIME,
    skewed: () => PRIME * Math.floor(keys.length * random.between(0, 1) ** Math.log2(10)),
  }[order];
  const length = Math.max(order === 'skewed' ? SKEWED_CALLS : CHUNK, keys.length);
  return Array.from({ length }, (_, call) => keys[positionOf(call) % keys.length]!);
}

export function memoryInUse(): number {
  gc!();
  gc!();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

export interface Sample {
  nanoseconds: number;
  admittedPercent: number;
}

/** Drives one limiter, and checks that it decides as the limit says. */
export class Workload {
  calls = 0;
  private admitted = 0;
  private readonly createdAtMs = performance.now();
  private readonly keys: string[];
  private readonly order: string[];
  private at = 0;

  constructor(
    private readonly setup: Omit<Setup, 'url'>,
    private readonly contender: { run: Run; keyPrefix?: string; isFloor?: boolean },
  ) {
    this.keys = makeKeys(setup.keys, contender.keyPrefix);
    this.order = callsOf(this.keys, setup.order);
  }

  /** Calls each key once. */
  async fill(): Promise<void> {
    for (let from = 0; from < this.keys.length; from += CHUNK) {
      this.admitted += await this.contender.run(
        this.keys,
        from,
        Math.min(from + CHUNK, this.keys.length),
      );
      await nextTurn();
    }
    this.calls += this.keys.length;
  }

  /** `finish` is work that the calls have left behind. Its processor time counts as theirs. */
  async sample(forMs: number, finish?: () => Promise<void>): Promise<Sample> {
    const startedMs = performance.now();
    let [calls, admitted] = [0, 0];
    do {
      admitted += await this.contender.run(this.order, this.at, this.at + CHUNK);
      this.at = (this.at + CHUNK) % this.order.length;
      calls += CHUNK;
      await nextTurn();
    } while (performance.now() - startedMs < forMs);
    const callingMs = performance.now() - startedMs;
    const before = performance.eventLoopUtilization();
    await finish?.();
    const tookMs = callingMs + performance.eventLoopUtilization(before).active;
    this.calls += calls;
    this.admitted += admitted;
    if (!this.contender.isFloor) this.check();
    return { nanoseconds: (tookMs * 1e6) / calls, admittedPercent: (100 * admitted) / calls };
  }

  private check(): void {
    const { admitted, calls, keys } = this;
    const { capacity, perSecond } = LIMITS[this.setup.limit];
    const seconds = (performance.now() - this.createdAtMs) / 1000;
    const most = keys.length * (capacity + Math.floor(perSecond * seconds));
    const least = capacity >= calls ? calls : keys.length;
    if (admitted < least || admitted > most)
      throw new Error(`${admitted} of ${calls} calls passed`);
  }
}
