import { memoryStore } from '@joint-ops/hitlimit';
import { createLimiter, type Limiter } from '@spillway/sdk';
import { MemoryStore, type Options } from 'express-rate-limit';
import { TokenBucket } from 'limiter';
import { performance } from 'node:perf_hooks';
import { RateLimiterMemory } from 'rate-limiter-flexible';
import { LIMITS, type Run, type Setup } from './workload';

export interface Prepared {
  run: Run;
  limiter?: Limiter;
  keyPrefix?: string;
  isFloor?: boolean;
}

async function spillway({ limit, url }: Setup, perCustomer = false): Promise<Limiter> {
  const { capacity, perSecond } = LIMITS[limit];
  const rate = { capacity, refill: Math.round(perSecond * 3600), per: '1h' };
  const api = {
    ...rate,
    scope: 'instance',
    perCustomer,
    plans: { pro: { capacity: capacity + 1 } },
  } as const;
  const limiter = createLimiter({ service: 'bench', url, policies: { api }, readyTimeout: '1m' });
  await limiter.ready();
  if (limiter.status !== 'connected') throw new Error(`The limiter is ${limiter.status}`);
  return limiter;
}

function takingNow(limiter: Limiter): Prepared {
  const run: Run = (keys, from, to) => {
    let passed = 0;
    for (let at = from; at < to; at++) if (limiter.takeNow('api', keys[at]!)!.allowed) passed++;
    return passed;
  };
  return { run, limiter };
}

/** For peers that count in windows: the time in which the bucket fills, or an hour if that is less. */
function windowOf({ limit }: Setup): { most: number; windowMs: number } {
  const { capacity, perSecond } = LIMITS[limit];
  return { most: capacity, windowMs: 1000 * Math.min(capacity / perSecond, 3600) };
}

/** Each has a loop of its own, as a user's code would, and a process to itself. */
export const contenders = {
  takeNow: async (setup) => takingNow(await spillway(setup)),

  /** The sink must have made the keys customers. */
  async "takeNow, a customer's plan"(setup) {
    const limiter = await spillway(setup, true);
    const decision = limiter.takeNow('api', 'customer-0')!;
    decision.cancel();
    if (decision.limit === LIMITS[setup.limit].capacity) throw new Error('The key has no plan');
    return takingNow(limiter);
  },

  'takeNow, no such customer': async (setup) => ({
    ...takingNow(await spillway(setup, true)),
    keyPrefix: 'stranger',
  }),

  async 'await take'(setup) {
    const limiter = await spillway(setup);
    const run: Run = async (keys, from, to) => {
      let passed = 0;
      for (let at = from; at < to; at++)
        if ((await limiter.take('api', keys[at]!)).allowed) passed++;
      return passed;
    };
    return { run, limiter };
  },

  /** One Map lookup and one clock read, which no keyed limiter can do without. */
  floor() {
    const slots = new Map<string, number>();
    const run: Run = (keys, from, to) => {
      let passed = 0;
      for (let at = from; at < to; at++) {
        const slot = slots.get(keys[at]!);
        if (slot === undefined) slots.set(keys[at]!, slots.size);
        else if (performance.now() + slot > 0) passed++;
      }
      return passed;
    };
    return { run, isFloor: true };
  },

  /** The floor behind a promise, which no asynchronous limiter can do without. */
  'awaited floor'() {
    const slots = new Map<string, number>();
    const decide = (key: string): Promise<boolean> => {
      const slot = slots.get(key);
      if (slot === undefined) slots.set(key, slots.size);
      return Promise.resolve(performance.now() + (slot ?? 0) > 0);
    };
    const run: Run = async (keys, from, to) => {
      let passed = 0;
      for (let at = from; at < to; at++) if (await decide(keys[at]!)) passed++;
      return passed;
    };
    return { run, isFloor: true };
  },

  limiter({ limit }) {
    const buckets = new Map<string, TokenBucket>();
    const { capacity: bucketSize, perSecond: tokensPerInterval } = LIMITS[limit];
    const run: Run = (keys, from, to) => {
      let passed = 0;
      for (let at = from; at < to; at++) {
        let bucket = buckets.get(keys[at]!);
        if (!bucket) {
          bucket = new TokenBucket({ bucketSize, tokensPerInterval, interval: 'second' });
          bucket.content = bucketSize;
          buckets.set(keys[at]!, bucket);
        }
        if (bucket.tryRemoveTokens(1)) passed++;
      }
      return passed;
    };
    return { run };
  },

  'rate-limiter-flexible'(setup) {
    const { most, windowMs } = windowOf(setup);
    const limiter = new RateLimiterMemory({ points: most, duration: windowMs / 1000 });
    const run: Run = async (keys, from, to) => {
      let passed = 0;
      for (let at = from; at < to; at++) {
        try {
          await limiter.consume(keys[at]!);
          passed++;
        } catch (refusal) {
          if (refusal instanceof Error) throw refusal;
        }
      }
      return passed;
    };
    return { run };
  },

  hitlimit(setup) {
    const store = memoryStore();
    const { most, windowMs } = windowOf(setup);
    const run: Run = (keys, from, to) => {
      let passed = 0;
      for (let at = from; at < to; at++) {
        if ((store.hit(keys[at]!, windowMs, most) as { count: number }).count <= most) passed++;
      }
      return passed;
    };
    return { run };
  },

  'express-rate-limit'(setup) {
    const { most, windowMs } = windowOf(setup);
    const store = new MemoryStore();
    store.init({ windowMs } as Options);
    const run: Run = async (keys, from, to) => {
      let passed = 0;
      for (let at = from; at < to; at++)
        if ((await store.increment(keys[at]!)).totalHits <= most) passed++;
      return passed;
    };
    return { run };
  },
} satisfies Record<string, (setup: Setup) => Prepared | Promise<Prepared>>;

export type ContenderName = keyof typeof contenders;
