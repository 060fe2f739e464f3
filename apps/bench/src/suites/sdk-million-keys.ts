import type { Bench } from '../harness';
import type * as Pauses from './limiters/pauses';
import { race } from './limiters/race';
import { startUsageSink } from './limiters/usage-sink';

const KEYS = 1_000_000;

/** Time, memory and pauses at a million keys. */
export async function run(bench: Bench): Promise<void> {
  // rate-limiter-flexible keeps a timer for each key, and takes long to set a million.
  const peers = bench.full
    ? (['limiter', 'hitlimit', 'express-rate-limit', 'rate-limiter-flexible'] as const)
    : (['limiter', 'hitlimit', 'express-rate-limit'] as const);
  for (const limit of ['admitting', 'rejecting'] as const) {
    const measure = `1,000,000 keys, ${limit}`;
    const { nanoseconds, bytesPerKey } = await race(bench, ['takeNow', 'floor', ...peers], {
      keys: KEYS,
      limit,
      order: 'shuffled',
    });
    bench.ratio(measure, 'ns', nanoseconds, { of: 'takeNow', to: 'floor', atMost: 1.6 });
    for (const peer of peers) bench.ratio(measure, 'ns', nanoseconds, { of: peer, to: 'takeNow' });
    if (limit === 'rejecting') continue;
    for (const peer of peers) {
      const target = peer === 'express-rate-limit' && { atMost: 0.5 };
      bench.ratio('Memory per key', 'bytes', bytesPerKey, { of: 'takeNow', to: peer, ...target });
    }
  }

  const sink = await startUsageSink();
  const contender = await bench.spawn<typeof Pauses>(
    new URL('limiters/pauses.ts', import.meta.url),
  );
  const { reportingMs, sweepingMs } = await contender.call('measure', sink.url, KEYS);
  sink.close();
  bench.value('Longest pause, calling and reporting 1,000,000 keys', 'ms', reportingMs, {
    atMost: 10,
  });
  bench.value('Longest pause, sweeping 1,000,000 keys', 'ms', sweepingMs, { atMost: 10 });
}
