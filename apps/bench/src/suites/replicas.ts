import { freshDatabase, startRedis, startServer, type RedisServer } from '@spillway/testbed';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Bench } from '../harness';
import type { Run } from './fleet/driver';
import {
  PEER,
  SAMPLE_MS,
  SUSTAINED_MS,
  startPeer,
  startSpillway,
  sustainedSpeed,
} from './fleet/side-by-side';

/** Long enough for the leases to go back, which is part of what the decisions cost. */
const SETTLE_MS = 1500;

/** The ledger in Redis, beside a limiter that asks the same Redis for each decision. */
export async function run(bench: Bench): Promise<void> {
  if (!bench.has('The Redis ledger', 'postgres', 'redis')) return;
  const redis = await startRedis();
  const server = await startServer({ databaseUrl: await freshDatabase(), redisUrl: redis.url });
  const [spillway, peer] = await Promise.all([
    startSpillway(bench, server),
    startPeer(bench, redis.url),
  ]);

  const counted = async (
    work: () => Promise<Run>,
  ): Promise<{ speed: number; commands: number }> => {
    const before = await commandsRun(redis);
    const { decisions, perSecond } = await work();
    await sleep(SETTLE_MS);
    return {
      speed: perSecond,
      commands: (1000 * ((await commandsRun(redis)) - before)) / decisions,
    };
  };
  const repeats = Math.min(bench.repeats, 3);
  const busy = await bench.interleave(
    {
      Spillway: () => counted(() => spillway.call('run', 'busy', SAMPLE_MS)),
      [PEER]: () => counted(() => peer.call('run', 'busy', SAMPLE_MS)),
    },
    { repeats },
  );
  const column = (field: 'speed' | 'commands'): Record<'Spillway' | typeof PEER, number[]> => ({
    Spillway: busy.Spillway.map((sample) => sample[field]),
    [PEER]: busy[PEER].map((sample) => sample[field]),
  });
  const sides = { of: 'Spillway', to: PEER } as const;
  bench.ratio('1,000 busy keys, ledger in Redis', 'decisions/s', column('speed'), {
    ...sides,
    atLeast: 20,
  });
  bench.ratio('Redis commands, those in scripts too', 'per 1,000 decisions', column('commands'), {
    ...sides,
    atMost: 1 / 20,
  });

  const cold = await bench.interleave(
    {
      Spillway: async () => (await sustainedSpeed(server, spillway, 'cold')).perSecond,
      [PEER]: async () => (await peer.call('run', 'cold', SUSTAINED_MS)).perSecond,
    },
    { repeats },
  );
  bench.ratio('Keys never seen before, sustained, ledger in Redis', 'decisions/s', cold, {
    ...sides,
    atLeast: 1,
  });
}

async function commandsRun(redis: RedisServer): Promise<number> {
  return Number(
    /total_commands_processed:(\d+)/.exec(String(await redis.call('INFO', 'stats')))![1],
  );
}
