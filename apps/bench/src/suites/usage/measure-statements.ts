import { plural } from '@spillway/contracts';
import type { RunningServer } from '@spillway/testbed';
import { setTimeout as sleep } from 'node:timers/promises';
import { percentile, type Bench } from '../../harness';
import { liveBytes, startProbedServer } from '../fleet/server-probe';
import { onEachDatabase } from './databases';
import { probeLeases } from './leases';
import { frameOf, numbersFrom, ReportingInstance, rowsOf } from './reporting-instance';

const DAY = 86_400;
const ROWS_PER_REPORT = 4000;
const MEGABYTE = 2 ** 20;
const IDLE_MS = 2000;

interface Month {
  name: string;
  firstSecond: number;
}

/** One that is older than usage is kept, so that only statements are at work. */
function pastMonth(): Month {
  const now = new Date();
  const first = new Date(Date.UTC(now.getUTCFullYear(), now.getUTCMonth() - 3));
  return { name: first.toISOString().slice(0, 7), firstSecond: first.getTime() / 1000 };
}

/** Reports a second of each customer on each day, and returns how many calls that was. */
async function fill(
  server: RunningServer,
  policy: string,
  customers: number,
  days: number[],
): Promise<number> {
  await server.api.put(`/policies/${policy}`, { capacity: 40, refill: 20, perCustomer: true });
  const instance = await ReportingInstance.connect(
    { url: server.url, token: server.adminToken },
    policy,
  );
  let calls = 0;
  for (const second of days) {
    const sent: Promise<void>[] = [];
    for (let first = 0; first < customers; first += ROWS_PER_REPORT) {
      const rows = rowsOf(numbersFrom(first, Math.min(ROWS_PER_REPORT, customers - first)));
      calls += rows.calls;
      await sent.at(-10);
      sent.push(instance.report([frameOf(second, rows, policy)]));
    }
    await Promise.all(sent);
  }
  instance.close();
  return calls;
}

/** Reads a statement as CSV, and returns its calls. `halfway` runs while the server has more to send. */
async function download(
  { url, adminToken }: RunningServer,
  query: string,
  halfway?: { rows: number; run(): Promise<void> },
): Promise<number> {
  const reply = await fetch(`${url}/api/v1/statements?format=csv&${query}`, {
    headers: { authorization: `Bearer ${adminToken}` },
  });
  let [calls, rows, unfinished] = [0, 0, ''];
  for await (const text of reply.body!.pipeThrough(new TextDecoderStream())) {
    const lines = (unfinished + text).split('\r\n');
    unfinished = lines.pop()!;
    for (const cells of lines.map((line) => line.split(','))) {
      calls += Number(cells[3]) + Number(cells[5]) || 0;
      if (++rows === halfway?.rows) await halfway.run();
    }
  }
  return calls;
}

export async function measureStatements(
  bench: Bench,
  customers: number,
  dayCount: number,
): Promise<void> {
  const month = pastMonth();
  const days = numbersFrom(0, dayCount).map((day) => month.firstSecond + day * DAY + 60);
  await onEachDatabase(bench, async (database, newDatabase) => {
    const server = await startProbedServer({ databaseUrl: await newDatabase() });
    const of = `A statement of ${customers.toLocaleString('en')} customers on ${plural(dayCount, 'day')}, ${database}`;
    const queryOf = (policy: string): string => `policy=${policy}&month=${month.name}`;
    await fill(server, 'few', customers / 10, days);
    await server.api.get(`/statements?${queryOf('few')}&limit=1`);
    let startMs = performance.now();
    const calls = await fill(server, 'many', customers, days);
    await server.api.get(`/statements?${queryOf('many')}&limit=1`);
    bench.value(
      `${of}: rows stored`,
      'a second',
      (customers * dayCount * 1000) / (performance.now() - startMs),
    );

    const leases = await probeLeases(bench, server, true);
    const idle = await leases.during(() => sleep(IDLE_MS));
    let stated = 0;
    startMs = performance.now();
    const streaming = await leases.during(
      async () => (stated = await download(server, queryOf('many'))),
    );
    bench.value(`${of}: streamed in`, 's', (performance.now() - startMs) / 1000);
    bench.value(`${of}: calls miscounted`, 'calls', Math.abs(stated - calls), { atMost: 0 });
    bench.ratio(
      `${of}: a quota's round trip, p99`,
      'ms',
      { streaming: [percentile(streaming, 0.99)], idle: [percentile(idle, 0.99)] },
      { of: 'streaming', to: 'idle' },
    );
    bench.value(`${of}: a quota's slowest round trip`, 'ms', Math.max(...streaming), {
      atMost: 250,
    });
    await leases.stop();

    const memory = { many: [] as number[], few: [] as number[] };
    for (const [policy, rows] of [
      ['few', customers / 20],
      ['many', customers / 2],
    ] as const) {
      const run = async (): Promise<void> =>
        void memory[policy].push((await liveBytes(server)) / MEGABYTE);
      await download(server, queryOf(policy), { rows, run });
    }
    bench.ratio(`${of}: live memory halfway, against a tenth as many`, 'MB', memory, {
      of: 'many',
      to: 'few',
      atMost: 1.2,
    });
    await server.kill();
  });
}
