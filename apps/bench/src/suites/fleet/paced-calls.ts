import { setTimeout as sleep } from 'node:timers/promises';

export type PacedCall = [atMs: number, instance: number, key: string, cost: number];

export interface Timings {
  /** Of each call, in their order. */
  startsMs: number[];
  latenciesMs: number[];
  allowed: boolean[];
}

/** Makes each call at its time, whether or not the earlier ones have been answered. */
export async function playPaced(
  calls: PacedCall[],
  decide: (instance: number, key: string, cost: number) => Promise<{ allowed: boolean }>,
): Promise<Timings> {
  const timings: Timings = {
    startsMs: calls.map(() => NaN),
    latenciesMs: calls.map(() => NaN),
    allowed: calls.map(() => false),
  };
  const time = async ([, instance, key, cost]: PacedCall, index: number): Promise<void> => {
    const startMs = performance.now();
    const { allowed } = await decide(instance, key, cost);
    timings.latenciesMs[index] = performance.now() - startMs;
    timings.startsMs[index] = startMs;
    timings.allowed[index] = allowed;
  };
  const pending: Promise<void>[] = [];
  const startMs = performance.now();
  for (const call of calls) {
    const earlyMs = startMs + call[0] - performance.now();
    // Each call begins in a turn of its own, as a request does, and is timed without the next.
    await (earlyMs >= 1 ? sleep(earlyMs) : new Promise((resolve) => setImmediate(resolve)));
    pending.push(time(call, pending.length));
  }
  await Promise.all(pending);
  return timings;
}
