import { freshDatabase, startRedis, startServer } from '@spillway/testbed';
import type { Bench, Contender } from '../harness';
import type * as Workers from './fleet-concurrency/workers';

const PEER = 'Bottleneck';
const SAMPLE_MS = 1000;
/** With jobs that take time, no limiter can pass cap ÷ that time, so that row has no target. */
const CASES: [cap: number, jobMs: number, atLeast?: number][] = [
  [10, 0, 2],
  [100, 0, 2],
  [10, 5],
];

/** Calls under one `maxConcurrent` that four instances share, beside Bottleneck on Redis. */
export async function run(bench: Bench): Promise<void> {
  if (!bench.has('Fleet concurrency', 'postgres', 'redis')) return;
  const redis = await startRedis();
  const spawn = (): Promise<Contender<typeof Workers>> =>
    bench.spawn<typeof Workers>(new URL('fleet-concurrency/workers.ts', import.meta.url));

  for (const [store, redisUrl] of [
    ['memory', undefined],
    ['Redis', redis.url],
  ]) {
    const server = await startServer({ databaseUrl: await freshDatabase(), redisUrl });
    const token = await server.api.createToken('sdk');
    for (const [cap, jobMs, atLeast] of CASES) {
      const id = `${store!.toLowerCase()}-${cap}-${jobMs}`;
      const [spillway, peer] = await Promise.all([spawn(), spawn()]);
      await spillway.call('useSpillway', server.url, token, id, cap);
      await peer.call('useBottleneck', redis.port, id, cap);
      const speedOf = (contender: typeof peer) => async (): Promise<number> => {
        const { perSecond, maxAtOnce } = await contender.call('run', jobMs, SAMPLE_MS);
        if (maxAtOnce > cap) throw new Error(`${maxAtOnce} calls ran under a cap of ${cap}`);
        return perSecond;
      };
      const samples = await bench.interleave(
        { Spillway: speedOf(spillway), [PEER]: speedOf(peer) },
        { repeats: Math.min(bench.repeats, 2) },
      );
      const measure = `Cap of ${cap}, jobs of ${jobMs} ms, slots in ${store}`;
      bench.ratio(measure, 'calls/s', samples, {
        of: 'Spillway',
        to: PEER,
        ...(atLeast && { atLeast }),
      });
      await Promise.all([spillway.stop(), peer.stop()]);
    }
    await server.kill();
  }
}
