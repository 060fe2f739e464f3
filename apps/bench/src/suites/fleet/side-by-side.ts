import type { PolicyDeclaration } from '@spillway/sdk';
import { until, type RunningServer } from '@spillway/testbed';
import type { Bench, Contender } from '../../harness';
import type { Run, Traffic } from './driver';
import type * as Flexible from './flexible';
import type * as ManyLimiters from './many-limiters';
import { metric } from './server-probe';
import type * as Spillway from './spillway';

export const PEER = 'rate-limiter-flexible';
export const SAMPLE_MS = 1000;
/** Long enough that the ledger forgets keys, and stores them, while it takes new ones. */
export const SUSTAINED_MS = 3000;

export async function startSpillway(
  bench: Bench,
  server: RunningServer,
): Promise<Contender<typeof Spillway>> {
  const contender = await bench.spawn<typeof Spillway>(new URL('spillway.ts', import.meta.url));
  await contender.call('connect', server.url, await server.api.createToken('sdk'));
  return contender;
}

export async function startPeer(
  bench: Bench,
  redisUrl: string,
): Promise<Contender<typeof Flexible>> {
  const contender = await bench.spawn<typeof Flexible>(new URL('flexible.ts', import.meta.url));
  await contender.call('connect', redisUrl);
  return contender;
}

export async function startInstances(
  bench: Bench,
  server: RunningServer,
  fleet: { urls?: string[]; count: number; name?: string; policy: PolicyDeclaration },
): Promise<Contender<typeof ManyLimiters>> {
  const { urls = [server.url], count, name = 'calls', policy } = fleet;
  const contender = await bench.spawn<typeof ManyLimiters>(
    new URL('many-limiters.ts', import.meta.url),
  );
  await contender.call('connect', urls, await server.api.createToken('sdk'), count, name, policy);
  return contender;
}

/** An instance decides new keys ahead of the server, so the clock runs until the ledger has had them all. */
export async function sustainedSpeed(
  server: RunningServer,
  spillway: Contender<typeof Spillway>,
  traffic: Traffic,
): Promise<Run> {
  const asks = (): Promise<number> => metric(server, 'spillway_ledger_asks_total');
  const before = await asks();
  const startMs = performance.now();
  const run = await spillway.call('run', traffic, SUSTAINED_MS);
  await until('the server to catch up', async () => (await asks()) - before >= run.decisions);
  return { ...run, perSecond: (1000 * run.decisions) / (performance.now() - startMs) };
}
