// The process of one in-memory limiter.
import type { Limiter } from '@spillway/sdk';
import { setTimeout as sleep } from 'node:timers/promises';
import { contenders, type ContenderName, type Prepared } from './contenders';
import { Workload, memoryInUse, type Sample, type Setup } from './workload';

const WARM_UP_MS = 150;

let workload: Workload;
let limiter: Limiter | undefined;

/** Returns the bytes that each key takes, its string apart. */
export async function start(name: ContenderName, setup: Setup): Promise<number> {
  const prepared: Prepared = await contenders[name](setup);
  limiter = prepared.limiter;
  workload = new Workload(setup, prepared);
  const before = memoryInUse();
  await workload.fill();
  const bytesPerKey = (memoryInUse() - before) / setup.keys;
  await measure(WARM_UP_MS);
  return bytesPerKey;
}

/** Spillway pays for reporting its calls, which must not run beside the next contender either. */
export function measure(forMs: number): Promise<Sample> {
  return workload.sample(forMs, async () => {
    while (limiter && limiter.stats().bufferedRows > 0) await sleep(5);
  });
}

/** Returns how many calls Spillway must have reported. */
export async function finish(): Promise<number> {
  await limiter?.close();
  return limiter ? workload.calls : 0;
}
