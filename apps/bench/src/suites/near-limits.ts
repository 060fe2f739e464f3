import { LocalResult } from '@spillway/lease';
import {
  compareWithIdeal,
  overshootOf,
  tokensOf,
  type SimulatedCall,
} from '@spillway/lease/simulator';
import { freshDatabase, startRedis, startServer, type RunningServer } from '@spillway/testbed';
import { percentile, type Bench } from '../harness';
import type * as ManyPeers from './fleet/many-peers';
import type { PacedCall, Timings } from './fleet/paced-calls';
import { LLM_LOG, WEB_LOG, hasLogs, readLog } from './fleet/recorded';
import { PEER, startInstances } from './fleet/side-by-side';

const INSTANCES = 10;
const WARM_UP_MS = 1500;

/** Each log is sped up until the limit's period lasts one second. */
const CASES = [
  { file: WEB_LOG, capacity: 40, periodMinutes: 90 },
  { file: LLM_LOG, capacity: 1_500_000, periodMinutes: 5 },
];
type Case = (typeof CASES)[number];

/** Whole logs on real sockets, under limits that their busiest clients exceed, beside one ideal bucket. */
export async function run(bench: Bench): Promise<void> {
  if (!hasLogs(bench) || !bench.has('Recorded traffic near its limits', 'postgres', 'redis'))
    return;
  const redis = await startRedis();
  const peerMeansUs: number[] = [];
  for (const each of CASES) {
    const peer = await bench.spawn<typeof ManyPeers>(
      new URL('fleet/many-peers.ts', import.meta.url),
    );
    await peer.call('connect', redis.url, INSTANCES, { points: each.capacity, duration: 1 });
    const calls = callsOf(each);
    await peer.call('play', warmUpOf(calls));
    peerMeansUs.push(meanUs(await peer.call('play', calls)));
    await peer.stop();
  }

  const one = await startServer();
  const shared = {
    databaseUrl: await freshDatabase(),
    redisUrl: redis.url,
    adminToken: one.adminToken,
  };
  for (const setting of ['one server', 'two replicas']) {
    const servers =
      setting === 'one server' ? [one] : [await startServer(shared), await startServer(shared)];
    for (const [at, each] of CASES.entries())
      await measure(bench, each, setting, servers, peerMeansUs[at]!);
    await Promise.all(servers.map((server) => server.stop()));
  }
}

async function measure(
  bench: Bench,
  played: Case,
  setting: string,
  servers: RunningServer[],
  peerMeanUs: number,
): Promise<void> {
  const { file, capacity } = played;
  const calls = callsOf(played);
  const fleet = await startInstances(bench, servers[0]!, {
    urls: servers.map(({ url }) => url),
    count: INSTANCES,
    name: `capacity-${capacity}`,
    policy: { capacity, refill: capacity, per: '1s' },
  });
  await fleet.call('play', warmUpOf(calls));
  const timings = await fleet.call('play', calls);
  await fleet.call('close');
  await fleet.stop();

  const name = `${file}, ${setting}`;
  const limit = { capacity, refill: capacity, perMs: 1000 };
  const decided = decisionsOf(calls, timings);
  const { admitted, ideal } = compareWithIdeal(decided, limit);
  const percent = (part: number): number => (100 * part) / calls.length;
  bench.value(`${name}: rejected`, '%', percent(calls.length - admitted.length));
  bench.value(`${name}: overshoot`, 'tokens', overshootOf(decided, limit), { atMost: 0 });
  bench.value(
    `${name}: admitted, of the ideal`,
    '%',
    (100 * tokensOf(admitted)) / tokensOf(ideal),
    { atLeast: 99 },
  );
  bench.value(`${name}: decided in process`, '%', percent(calls.length - timings.remote));
  bench.value(`${name}: p99`, 'µs', 1000 * percentile(timings.latenciesMs, 0.99));
  const means = { Spillway: [meanUs(timings)], [PEER]: [peerMeanUs] };
  bench.ratio(`${name}: mean time of a call`, 'µs', means, { of: 'Spillway', to: PEER });
}

function callsOf({ file, periodMinutes }: Case): PacedCall[] {
  return readLog(file, INSTANCES).map(({ atUs, instance, key, cost }) => [
    atUs / 1000 / (60 * periodMinutes),
    instance,
    key,
    cost,
  ]);
}

function warmUpOf(calls: PacedCall[]): PacedCall[] {
  return calls
    .filter(([atMs]) => atMs < WARM_UP_MS)
    .map(([atMs, instance, key, cost]) => [atMs, instance, `warm-up/${key}`, cost]);
}

/** In the form that the simulator's checks take, with the times at which the calls really ran. */
function decisionsOf(
  calls: PacedCall[],
  { startsMs, latenciesMs, allowed }: Timings,
): SimulatedCall[] {
  return calls.map(([, , key, cost], at) => {
    const startUs = Math.floor(1000 * startsMs[at]!);
    const endUs = Math.ceil(1000 * (startsMs[at]! + latenciesMs[at]!));
    const outcome = allowed[at] ? LocalResult.admitted : LocalResult.empty;
    return { key, cost, startUs, endUs, outcome } as SimulatedCall;
  });
}

function meanUs({ latenciesMs }: Timings): number {
  return (1000 * latenciesMs.reduce((sum, each) => sum + each)) / latenciesMs.length;
}
