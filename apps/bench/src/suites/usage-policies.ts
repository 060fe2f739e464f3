import { startServer, type RunningServer } from '@spillway/testbed';
import type { Bench } from '../harness';
import { metric } from './fleet/server-probe';
import { untilRolledUp } from './usage/backfill';
import { onEachDatabase } from './usage/databases';
import { frameOf, numbersFrom, ReportingInstance, rowsOf } from './usage/reporting-instance';

const POLICIES = 10_000;
const FRAMES_PER_REPORT = 2000;
const SAMPLE_MS = 250;

const residentMegabytes = async (server: RunningServer): Promise<number> =>
  (await metric(server, 'process_resident_memory_bytes')) / 2 ** 20;

/** Many small policies make many small pages, each of which must take little memory. */
export async function run(bench: Bench): Promise<void> {
  await onEachDatabase(bench, async (database, newDatabase) => {
    const server = await startServer({ databaseUrl: await newDatabase() });
    const instance = await ReportingInstance.connect({ url: server.url, token: server.adminToken });
    const before = await residentMegabytes(server);
    let peak = before;
    const sampling = setInterval(
      () =>
        void residentMegabytes(server).then(
          (size) => (peak = Math.max(peak, size)),
          () => {},
        ),
      SAMPLE_MS,
    );
    // In an hour that has ended, so that it goes on into the history table.
    const second = Math.floor(Date.now() / 1000) - 2 * 3600;
    const startMs = performance.now();
    for (let first = 0; first < POLICIES; first += FRAMES_PER_REPORT) {
      const policies = numbersFrom(first, FRAMES_PER_REPORT);
      await instance.report(policies.map((n) => frameOf(second, rowsOf([n]), `policy-${n}`)));
    }
    await untilRolledUp(server);
    clearInterval(sampling);

    const of = `10,000 policies with one key each, ${database}`;
    bench.value(`${of}: stored as history within`, 's', (performance.now() - startMs) / 1000);
    bench.value(`${of}: resident memory when idle`, 'MB', before);
    bench.value(`${of}: peak resident memory above that`, 'MB', peak - before, { atMost: 200 });
    instance.close();
    await server.kill();
  });
}
