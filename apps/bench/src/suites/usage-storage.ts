import { startServer, tempFolder } from '@spillway/testbed';
import type { Bench } from '../harness';
import { metric } from './fleet/server-probe';
import { backfill, untilRolledUp } from './usage/backfill';
import { onEachDatabase } from './usage/databases';
import type * as PlainRows from './usage/plain-rows';
import { keyOf, numbersFrom, POLICY } from './usage/reporting-instance';

/** As many as one policy counts by key, by default. */
const KEYS = numbersFrom(0, 10_000);
const MINUTE = 60;

const PATHS: Record<PlainRows.QueryName, string> = {
  'top keys': '/exhausted?limit=20',
  'busiest keys': `/policies/${POLICY}/usage/keys?sort=calls&limit=20`,
  'one key': `/policies/${POLICY}/usage?key=${keyOf(0)}`,
};

/** Why recent usage is packed: the server, end to end, beside a bare table with a row for each key and second. */
export async function run(bench: Bench): Promise<void> {
  await onEachDatabase(bench, async (database, newDatabase) => {
    const server = await startServer({ databaseUrl: await newDatabase() });
    const plain = await bench.spawn<typeof PlainRows>(
      new URL('usage/plain-rows.ts', import.meta.url),
    );
    const url = await newDatabase();
    await plain.call('prepare', url ? { url } : { folder: tempFolder('plain') });
    const length = bench.full ? 5 * MINUTE : MINUTE / 2;
    const from = (Math.floor(Date.now() / 1000 / MINUTE) - 3) * MINUTE - length;
    const seconds = numbersFrom(from, length);
    const count = seconds.length * KEYS.length;
    const of = `${count.toLocaleString('en')} key-seconds, ${database}`;

    const startMs = performance.now();
    await backfill(server, seconds, () => KEYS);
    const acknowledgedMs = performance.now() - startMs;
    await untilRolledUp(server, { intoHistory: false });
    const rolledUpMs = performance.now() - startMs;
    const rate = (ms: number): number[] => [(1000 * count) / ms];
    const intake = {
      acknowledged: rate(acknowledgedMs),
      'rolled up': rate(rolledUpMs),
      rows: rate(await plain.call('insertMs', seconds, KEYS.length)),
    };
    for (const stage of ['acknowledged', 'rolled up'] as const)
      bench.ratio(`Intake of ${of}: ${stage}`, 'a second', intake, { of: stage, to: 'rows' });

    const disk = {
      packed: [(await metric(server, 'spillway_usage_disk_bytes{part="demand"}')) / count],
      rows: [(await plain.call('diskBytes')) / count],
    };
    bench.ratio(`Disk for each of ${of}`, 'bytes', disk, { of: 'packed', to: 'rows' });

    for (const [name, path] of Object.entries(PATHS) as [PlainRows.QueryName, string][]) {
      const samples = await bench.interleave({
        async packed() {
          const sentMs = performance.now();
          await server.api.get(`${path}&from=${from * 1000}&to=${(from + length) * 1000}`);
          return performance.now() - sentMs;
        },
        rows: () => plain.call('queryMs', name, from),
      });
      bench.ratio(`Reading ${name} of ${of}`, 'ms', samples, { of: 'packed', to: 'rows' });
    }
    await Promise.all([plain.stop(), server.kill()]);
  });
}
