import { startServer, type RunningServer } from '@spillway/testbed';
import type { Bench } from '../../harness';
import { backfill, untilRolledUp } from './backfill';
import { keyOf, POLICY } from './reporting-instance';

const CALLS_PER_SAMPLE = 3;

const QUERIES = {
  overview: '/usage?',
  'most exhausted keys': '/exhausted?limit=20&',
  'busiest keys': `/policies/${POLICY}/usage/keys?sort=calls&limit=20&`,
  'one key': `/policies/${POLICY}/usage?key=${keyOf(0)}&`,
};

async function timeMs({ api }: RunningServer, path: string): Promise<number> {
  const startMs = performance.now();
  for (let call = 0; call < CALLS_PER_SAMPLE; call++) await api.get(path);
  return (performance.now() - startMs) / CALLS_PER_SAMPLE;
}

export async function filledServer(
  databaseUrl: string | undefined,
  seconds: number[],
  customers: number[],
): Promise<RunningServer> {
  const server = await startServer({ databaseUrl });
  await backfill(server, seconds, () => customers);
  await untilRolledUp(server);
  return server;
}

/** One server holds an hour of usage, and the other 30 days. */
export async function compareQueries(
  bench: Bench,
  setting: string,
  hour: RunningServer,
  month: RunningServer,
): Promise<void> {
  for (const [name, path] of Object.entries(QUERIES)) {
    const samples = await bench.interleave({
      '1 hour stored': () => timeMs(hour, `${path}window=1h`),
      '30 days stored': () => timeMs(month, `${path}window=1h`),
      '30 days read': () => timeMs(month, `${path}window=30d`),
    });
    bench.ratio(`Last hour's ${name}, ${setting}`, 'ms', samples, {
      of: '30 days stored',
      to: '1 hour stored',
      atMost: 3,
    });
    bench.ratio(`Last 30 days' ${name}, ${setting}`, 'ms', samples, {
      of: '30 days read',
      to: '1 hour stored',
      atMost: 3,
    });
  }
}
