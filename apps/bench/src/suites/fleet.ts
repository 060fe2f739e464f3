import { startRedis, startServer } from '@spillway/testbed';
import type { Bench } from '../harness';
import type { Run, Traffic } from './fleet/driver';
import {
  PEER,
  SAMPLE_MS,
  SUSTAINED_MS,
  startPeer,
  startSpillway,
  sustainedSpeed,
} from './fleet/side-by-side';

const CASES: [Traffic, measure: string, admittedShare: 0 | 1, atLeast: number][] = [
  ['busy', '1,000 busy keys inside their limits', 1, 20],
  ['flood', 'A flood on 1,000 exhausted keys', 0, 20],
  ['cold', 'Keys never seen before, sustained', 1, 2],
  ['cold-lasting', 'Keys never seen before, each kept for 30 s', 1, 1],
];

/** Fleet-wide decisions through one server, beside a limiter that asks Redis for each. */
export async function run(bench: Bench): Promise<void> {
  if (!bench.has('Fleet decisions', 'redis')) return;
  const [server, redis] = await Promise.all([startServer(), startRedis()]);
  const peer = await startPeer(bench, redis.url);

  for (const [traffic, measure, admittedShare, atLeast] of CASES) {
    const spillway = await startSpillway(bench, server);
    const speedOf = ({ admitted, decisions, perSecond }: Run): number => {
      if (Math.round(admitted / decisions) === admittedShare) return perSecond;
      throw new Error(`${measure}: ${admitted} of ${decisions} calls were admitted`);
    };
    // On a slow machine, one sample is too short to empty the keys.
    if (traffic === 'flood')
      while ((await spillway.call('run', traffic, SAMPLE_MS)).admitted > 1000);
    const isCold = traffic.startsWith('cold');
    const samplers = {
      Spillway: () =>
        (isCold
          ? sustainedSpeed(server, spillway, traffic)
          : spillway.call('run', traffic, SAMPLE_MS)
        ).then(speedOf),
      [PEER]: () => peer.call('run', traffic, isCold ? SUSTAINED_MS : SAMPLE_MS).then(speedOf),
    };
    const samples = await bench.interleave(samplers, { repeats: Math.min(bench.repeats, 3) });
    bench.ratio(measure, 'decisions/s', samples, { of: 'Spillway', to: PEER, atLeast });

    if (traffic === 'flood') {
      const blocking = `${PEER}, blocking in memory`;
      const pair = {
        Spillway: samplers.Spillway,
        [blocking]: () => peer.call('run', traffic, SAMPLE_MS, true).then(speedOf),
      };
      bench.ratio(
        measure,
        'decisions/s',
        await bench.interleave(pair, { repeats: 2, warmUps: 0 }),
        { of: 'Spillway', to: blocking },
      );
    }
    await spillway.call('close');
    await spillway.stop();
  }
}
