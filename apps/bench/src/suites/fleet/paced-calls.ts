import { setTimeout as sleep } from 'node:timers/promises';

export type PacedCall = [atMs: number, instance: number, key: string, cost: number];

export interface Timings {
  /** Of each call. */
  latenciesMs: number[];
  admitted: number;
}

/** Makes each call at its time, whether or not the earlier ones have been answered. */
export async function playPaced(
  calls: PacedCall[],
  decide: (instance: number, key: string, cost: number) => Promise<{ allowed: boolean }>,
): Promise<Timings> {
  const timings: Timings = { latenciesMs: [], admitted: 0 };
  const time = async ([, instance, key, cost]: PacedCall): Promise<void> => {
    const startMs = performance.now();
    const { allowed } = await decide(instance, key, cost);
    timings.latenciesMs.push(performance.now() - startMs);
    if (allowed) timings.admitted++;
  };
  const pending: Promise<void>[] = [];
  const startMs = performance.now();
  for (const call of calls) {
    const earlyMs = startMs + call[0] - performance.now();
    // Each call begins in a turn of its own, as a request does, and is timed without the next.
    await (earlyMs >= 1 ? sleep(earlyMs) : new Promise((resolve) => setImmediate(resolve)));
    pending.push(time(call));
  }
  await Promise.all(pending);
  return timings;
}
