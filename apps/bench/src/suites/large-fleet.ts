import { Random } from '@spillway/lease/simulator';
import {
  freshDatabase,
  startRedis,
  type RunningServer,
  type ServerOptions,
} from '@spillway/testbed';
import { setTimeout as sleep } from 'node:timers/promises';
import { percentile, type Bench } from '../harness';
import type { PacedCall } from './fleet/paced-calls';
import { liveBytes, metric, startProbedServer } from './fleet/server-probe';
import { startInstances } from './fleet/side-by-side';

const MANY_INSTANCES = 100;
const CALLS_PER_SECOND = 2000;
const SPAN_MS = 4000;
const CUSTOMERS = 100_000;
const IDLE_MS = 2000;

/** With the ledger in Redis, a fifth of them unless `--full` is given. */
const DRY_KEYS = 100_000;
/** The first fits an allowance, the next takes all the rest, and the last must be refused. */
const DRYING_COSTS = [1, 79, 1];
const DRY_CAPACITY = 80;

/** What allowances cost the server where they cost most: with many instances, and many keys at their limits. */
export async function run(bench: Bench): Promise<void> {
  if (!bench.has('Large fleets', 'postgres', 'redis')) return;
  const redis = await startRedis();
  for (const [store, redisUrl] of [
    ['memory', undefined],
    ['Redis', redis.url],
  ]) {
    for (const measure of [manyInstances, keysRunDry]) {
      const options: ServerOptions = { databaseUrl: await freshDatabase(), redisUrl };
      const server = await startProbedServer(options);
      await measure(bench, server, `ledger in ${store}`);
      await server.kill();
    }
  }
}

async function manyInstances(bench: Bench, server: RunningServer, store: string): Promise<void> {
  const name = `${MANY_INSTANCES} instances, ${store}`;
  const atRest = await liveBytes(server);
  const policy = { capacity: 1000, refill: 1000, per: '1m' } as const;
  const fleet = await startInstances(bench, server, { count: MANY_INSTANCES, policy });
  await fleet.call('play', longTailedCalls('warm-up', 1000));
  await sleep(1500);
  const idle = await withProcessorTime(server, () => sleep(IDLE_MS));
  const busy = await withProcessorTime(server, () =>
    fleet.call('play', longTailedCalls('customer', SPAN_MS)),
  );
  const { latenciesMs, remote } = busy.result;
  bench.value(`${name}: decided in process`, '%', 100 * (1 - remote / latenciesMs.length));
  bench.value(`${name}: p99 of a call`, 'ms', percentile(latenciesMs, 0.99));
  bench.value(`${name}: server at ${CALLS_PER_SECOND} calls/s`, '% of a core', busy.percentOfCore);
  bench.value(`${name}: server with no calls`, '% of a core', idle.percentOfCore);
  await reportMemory(bench, server, name, atRest);
  await fleet.stop();
}

async function keysRunDry(bench: Bench, server: RunningServer, store: string): Promise<void> {
  const keys = bench.full || store.endsWith('memory') ? DRY_KEYS : DRY_KEYS / 5;
  const name = `${keys.toLocaleString('en')} keys are exhausted, ${store}`;
  const atRest = await liveBytes(server);
  const policy = { capacity: DRY_CAPACITY, refill: 1, per: '1h' } as const;
  const fleet = await startInstances(bench, server, { count: 10, policy });
  const { result, seconds, percentOfCore } = await withProcessorTime(server, () =>
    fleet.call('visitKeys', keys, DRYING_COSTS),
  );
  const keysThatGot = (matches: (tokens: number) => boolean): number =>
    Object.entries(result).reduce(
      (sum, [tokens, count]) => sum + (matches(Number(tokens)) ? count : 0),
      0,
    );
  const calls = keys * DRYING_COSTS.length;
  bench.value(
    `${name}: got too much`,
    'keys',
    keysThatGot((tokens) => tokens > DRY_CAPACITY),
    { atMost: 0 },
  );
  bench.value(
    `${name}: got too little`,
    'keys',
    keysThatGot((tokens) => tokens < DRY_CAPACITY),
    { atMost: 0 },
  );
  bench.value(`${name}: speed`, 'decisions/s', calls / seconds);
  bench.value(
    `${name}: server's processor time`,
    'µs/call',
    (1e4 * percentOfCore * seconds) / calls,
  );
  await reportMemory(bench, server, name, atRest);
  await fleet.stop();
}

/** The chance of a customer falls with its rank, as in Zipf's law. The busiest nears its limit. */
function longTailedCalls(label: string, spanMs: number): PacedCall[] {
  const random = new Random(1);
  return Array.from({ length: (CALLS_PER_SECOND * spanMs) / 1000 }, (_, index) => [
    (1000 * index) / CALLS_PER_SECOND,
    random.below(MANY_INSTANCES),
    `${label}-${Math.floor(CUSTOMERS ** random.between(0, 1))}`,
    1,
  ]);
}

async function withProcessorTime<Result>(
  server: RunningServer,
  work: () => Promise<Result>,
): Promise<{ result: Result; seconds: number; percentOfCore: number }> {
  const used = (): Promise<number> => metric(server, 'process_cpu_seconds_total');
  const [before, startMs] = [await used(), performance.now()];
  const result = await work();
  const seconds = (performance.now() - startMs) / 1000;
  return { result, seconds, percentOfCore: (100 * ((await used()) - before)) / seconds };
}

async function reportMemory(
  bench: Bench,
  server: RunningServer,
  name: string,
  atRest: number,
): Promise<void> {
  bench.value(
    `${name}: server's heap grew by`,
    'MB',
    ((await liveBytes(server)) - atRest) / 2 ** 20,
  );
  bench.value(
    `${name}: server's resident memory`,
    'MB',
    (await metric(server, 'process_resident_memory_bytes')) / 2 ** 20,
  );
  bench.value(
    `${name}: entries, as budgeted`,
    'MB',
    (await metric(server, 'spillway_ledger_bytes')) / 2 ** 20,
  );
}
