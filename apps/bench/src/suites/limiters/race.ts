import type { Bench, Contender } from '../../harness';
import type { ContenderName } from './contenders';
import type * as Process from './process';
import { startUsageSink } from './usage-sink';
import type { Sample, Setup } from './workload';

/** Spillway's sample spans a second of usage, so that it pays for reporting one. */
const SPILLWAY_SAMPLE_MS = 1000;
const PEER_SAMPLE_MS = 250;

export interface RaceResult<Name extends string> {
  nanoseconds: Record<Name, number[]>;
  admittedPercent: Record<Name, number[]>;
  bytesPerKey: Record<Name, number[]>;
}

/** Times the limiters in turn on the same traffic, and checks that Spillway reported every call. */
export async function race<Name extends ContenderName>(
  bench: Bench,
  names: Name[],
  setup: Omit<Setup, 'url'>,
  customers = 0,
): Promise<RaceResult<Name>> {
  const sink = await startUsageSink(customers);
  const processes: Contender<typeof Process>[] = [];
  const bytesPerKey = {} as Record<Name, number[]>;
  const samplers = {} as Record<Name, () => Promise<Sample>>;
  const starting = names.map(async (name) => {
    const contender = await bench.spawn<typeof Process>(new URL('process.ts', import.meta.url));
    const forMs = name.includes('take') ? SPILLWAY_SAMPLE_MS : PEER_SAMPLE_MS;
    processes.push(contender);
    bytesPerKey[name] = [await contender.call('start', name, { ...setup, url: sink.url })];
    samplers[name] = () => contender.call('measure', forMs);
  });
  await Promise.all(starting);
  const samples = await bench.interleave(samplers, { warmUps: 0 });
  const figures = (field: keyof Sample): Record<Name, number[]> =>
    Object.fromEntries(
      names.map((name) => [name, samples[name].map((each) => each[field])]),
    ) as Record<Name, number[]>;
  let calls = 0;
  for (const contender of processes) {
    calls += await contender.call('finish');
    await contender.stop();
  }
  sink.close();
  if (sink.calls !== calls) throw new Error(`${sink.calls} of ${calls} calls were reported`);
  return {
    nanoseconds: figures('nanoseconds'),
    admittedPercent: figures('admittedPercent'),
    bytesPerKey,
  };
}
