import { Random, type Arrival } from '@spillway/lease/simulator';
import {
  freshDatabase,
  startProxy,
  startRedis,
  startServer,
  type RunningServer,
} from '@spillway/testbed';
import { percentile, type Bench } from '../harness';
import type * as ManyPeers from './fleet/many-peers';
import type { PacedCall, Timings } from './fleet/paced-calls';
import { WEB_LOG, hasLogs, readLog } from './fleet/recorded';
import { PEER, startInstances } from './fleet/side-by-side';

const INSTANCES = 10;
const PER_MINUTE = 100;
const STRETCH_MS = 5000;
const CALLS_PER_SAMPLE = 10_000;
const WARM_UP_MS = 1500;
const FAR_AWAY_MS = 20;

interface Setting {
  readonly name: string;
  readonly servers: RunningServer[];
  /** Each way, to the servers and to the peer's Redis. */
  readonly delayMs: number;
  readonly repeats: number;
}

/** Recorded web traffic on real sockets, beside a limiter that asks Redis for each call. */
export async function run(bench: Bench): Promise<void> {
  if (!hasLogs(bench) || !bench.has('Recorded traffic on sockets', 'postgres', 'redis')) return;
  const samples = samplesOf(readLog(WEB_LOG, INSTANCES));
  const redis = await startRedis();

  const server = await startServer();
  const repeats = Math.min(bench.repeats, samples.length, 3);
  await compare(bench, redis.port, samples, {
    name: 'One server',
    servers: [server],
    delayMs: 0,
    repeats,
  });
  const far = { name: `Server ${FAR_AWAY_MS} ms away`, delayMs: FAR_AWAY_MS };
  await compare(bench, redis.port, samples, { ...far, servers: [server], repeats: 1 });
  await server.stop();

  const shared = {
    databaseUrl: await freshDatabase(),
    redisUrl: redis.url,
    adminToken: server.adminToken,
  };
  const servers = [await startServer(shared), await startServer(shared)];
  await compare(bench, redis.port, samples, {
    name: 'Two replicas',
    servers,
    delayMs: 0,
    repeats,
  });
}

/**
 * Hours of traffic cannot be waited for, and speeding them up would make every client a busy one.
 * So the trace is cut into stretches, and many are played at once, each under keys of its own.
 */
function samplesOf(rows: Arrival[]): PacedCall[][] {
  const random = new Random(1);
  const samples = Array.from(
    { length: Math.max(1, Math.round(rows.length / CALLS_PER_SAMPLE)) },
    (): PacedCall[] => [],
  );
  for (const { atUs, instance, key, cost } of rows) {
    // A web log is timed to the second.
    const atMs = atUs / 1000 + (atUs % 1e6 === 0 ? random.below(1000) : 0);
    const stretch = Math.floor(atMs / STRETCH_MS);
    samples[stretch % samples.length]!.push([
      atMs % STRETCH_MS,
      instance,
      `${key}/${stretch}`,
      cost,
    ]);
  }
  return samples.map((calls) => calls.sort(([a], [b]) => a - b));
}

async function compare(
  bench: Bench,
  redisPort: number,
  samples: PacedCall[][],
  { name, servers, delayMs, repeats }: Setting,
): Promise<void> {
  const reach = async (port: number): Promise<string> => {
    if (delayMs === 0) return `127.0.0.1:${port}`;
    const proxy = await startProxy(port);
    proxy.delay(delayMs);
    return `127.0.0.1:${proxy.port}`;
  };
  const spillway = await startInstances(bench, servers[0]!, {
    urls: await Promise.all(servers.map(async ({ port }) => `http://${await reach(port)}`)),
    count: INSTANCES,
    policy: { capacity: PER_MINUTE, refill: PER_MINUTE, per: '1m' },
  });
  const peer = await bench.spawn<typeof ManyPeers>(new URL('fleet/many-peers.ts', import.meta.url));
  await peer.call('connect', `redis://${await reach(redisPort)}`, INSTANCES, {
    points: PER_MINUTE,
    duration: 60,
  });

  /** Round 0 warms up. No round sees the keys of another. */
  const rounds = function* (): Generator<PacedCall[], never> {
    for (let round = 0; ; round++) {
      yield samples[round % samples.length]!.filter(([atMs]) => round > 0 || atMs < WARM_UP_MS).map(
        ([atMs, instance, key, cost]) => [atMs, instance, `${key}/${name}/${round}`, cost],
      );
    }
  };
  const [ours, theirs] = [rounds(), rounds()];
  const runs = await bench.interleave<'Spillway' | typeof PEER, Timings & { remote?: number }>(
    {
      Spillway: () => spillway.call('play', ours.next().value),
      [PEER]: () => peer.call('play', theirs.next().value),
    },
    { repeats },
  );
  await spillway.call('close');
  await Promise.all([spillway.stop(), peer.stop()]);

  const inMicroseconds = (
    figure: (latenciesMs: number[]) => number,
  ): Record<keyof typeof runs, number[]> => ({
    Spillway: runs.Spillway.map(({ latenciesMs }) => 1000 * figure(latenciesMs)),
    [PEER]: runs[PEER].map(({ latenciesMs }) => 1000 * figure(latenciesMs)),
  });
  const means = inMicroseconds((all) => all.reduce((sum, each) => sum + each) / all.length);
  const tails = inMicroseconds((all) => percentile(all, 0.99));
  const sides = { of: 'Spillway', to: PEER } as const;
  bench.ratio(`${name}: mean time of a call`, 'µs', means, { ...sides, atMost: 0.1 });
  bench.ratio(`${name}: p99`, 'µs', tails, sides);
  if (delayMs > 0) bench.value(`${name}: p99, against 1 ms`, 'µs', tails.Spillway, { below: 1000 });
  const percents = (part: (run: (typeof runs.Spillway)[0]) => number): number[] =>
    runs.Spillway.map((run) => (100 * part(run)) / run.latenciesMs.length);
  const inProcess = percents(({ latenciesMs, remote }) => latenciesMs.length - remote!);
  bench.value(`${name}: decided in process`, '%', inProcess, { atLeast: 99 });
  bench.value(
    `${name}: admitted`,
    '%',
    percents(({ allowed }) => allowed.filter(Boolean).length),
  );
}
