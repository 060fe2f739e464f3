import { createLimiter } from '@spillway/sdk';
import Bottleneck from 'bottleneck';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';

const INSTANCES = 4;
/** Twice the cap, so that a call is always waiting for each slot. */
const CALLERS_PER_SLOT = 2;

export interface Throughput {
  perSecond: number;
  maxAtOnce: number;
}

/** Runs a job once it has a slot. One for each instance, which has connections of its own. */
type Schedule = (job: () => Promise<unknown>) => Promise<unknown>;

let instances: Schedule[] = [];
let callers = 0;

export async function useSpillway(
  url: string,
  token: string,
  name: string,
  cap: number,
): Promise<void> {
  const policy = {
    capacity: 1e9,
    refill: 1e9,
    maxConcurrent: cap,
    whenEmpty: 'wait',
    maxWait: '30s',
    maxQueue: 1000,
    onOutage: 'deny',
  } as const;
  const limiters = Array.from({ length: INSTANCES }, () =>
    createLimiter({
      url,
      token,
      policies: { [name]: policy },
      timeout: '10s',
      readyTimeout: '30s',
    }),
  );
  await Promise.all(limiters.map((limiter) => limiter.ready()));
  callers = CALLERS_PER_SLOT * cap;
  instances = limiters.map((limiter) => async (job) => {
    const decision = await limiter.take(name, 'provider');
    if (!decision.allowed) throw new Error(`A call was refused: ${decision.reason}`);
    await job();
    decision.release();
  });
}

export async function useBottleneck(port: number, id: string, cap: number): Promise<void> {
  const options = {
    id,
    maxConcurrent: cap,
    datastore: 'ioredis',
    clientOptions: { host: '127.0.0.1', port },
  };
  const limiters = Array.from({ length: INSTANCES }, () => new Bottleneck(options));
  await Promise.all(limiters.map((limiter) => limiter.ready()));
  callers = CALLERS_PER_SLOT * cap;
  // Its docs advise an expiration for each job in a cluster, so that a dead process frees its slots.
  instances = limiters.map((limiter) => (job) => limiter.schedule({ expiration: 30_000 }, job));
}

/** A job of 0 ms lasts one turn of the event loop. */
export async function run(jobMs: number, forMs: number): Promise<Throughput> {
  const startMs = performance.now();
  let [running, maxAtOnce, done] = [0, 0, 0];
  const job = async (): Promise<void> => {
    maxAtOnce = Math.max(maxAtOnce, ++running);
    await (jobMs > 0 ? sleep(jobMs) : setImmediate());
    running--;
    done++;
  };
  const call = async (_: unknown, caller: number): Promise<void> => {
    while (performance.now() - startMs < forMs) await instances[caller % INSTANCES]!(job);
  };
  await Promise.all(Array.from({ length: callers }, call));
  return { perSecond: (1000 * done) / (performance.now() - startMs), maxAtOnce };
}
