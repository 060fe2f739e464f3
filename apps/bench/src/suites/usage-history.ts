import { query, startServer, type RunningServer } from '@spillway/testbed';
import type { Bench } from '../harness';
import { backfill, untilRolledUp } from './usage/backfill';
import { onEachDatabase } from './usage/databases';
import { keyOf, numbersFrom, POLICY } from './usage/reporting-instance';

const [MINUTE, HOUR, DAY] = [60, 3600, 86_400];
const CALLS_PER_SAMPLE = 3;
/** Of one key: each hour, each six hours, and the day. */
const HISTORY_ROWS_A_DAY = 24 + 4 + 1;

const QUERIES = {
  overview: '/usage?',
  'top keys': '/exhausted?limit=20&',
  'one key': `/policies/${POLICY}/usage?key=${keyOf(0)}&`,
};

/** A second in every block that is still kept, which leaves as many rows as constant traffic would. */
function secondsOver(span: number, until: number): number[] {
  const seconds: number[] = [];
  for (
    let age = 0;
    age < span;
    age += age < 49 * HOUR ? MINUTE : age < 8 * DAY ? 10 * MINUTE : HOUR
  )
    seconds.push(until - age);
  return seconds.reverse();
}

async function timeMs({ api }: RunningServer, path: string): Promise<number> {
  const startMs = performance.now();
  for (let call = 0; call < CALLS_PER_SAMPLE; call++) await api.get(path);
  return (performance.now() - startMs) / CALLS_PER_SAMPLE;
}

export async function run(bench: Bench): Promise<void> {
  const customers = numbersFrom(0, bench.full ? 5000 : 40);
  await onEachDatabase(bench, async (database, newDatabase) => {
    const until = Math.floor(Date.now() / 1000) - 4 * MINUTE;
    const databaseUrl = await newDatabase();
    const filled = async (span: number, url: string | undefined): Promise<RunningServer> => {
      const server = await startServer({ databaseUrl: url });
      await backfill(server, secondsOver(span, until), () => customers);
      await untilRolledUp(server);
      return server;
    };
    const [hour, month] = await Promise.all([
      filled(HOUR, databaseUrl),
      filled(30 * DAY, await newDatabase()),
    ]);

    for (const [name, path] of Object.entries(QUERIES)) {
      const samples = await bench.interleave({
        '1 hour stored': () => timeMs(hour, `${path}window=1h`),
        '30 days stored': () => timeMs(month, `${path}window=1h`),
        '30 days read': () => timeMs(month, `${path}window=30d`),
      });
      bench.ratio(`Last hour's ${name}, ${database}`, 'ms', samples, {
        of: '30 days stored',
        to: '1 hour stored',
        atMost: 3,
      });
      bench.ratio(`Last 30 days' ${name}, ${database}`, 'ms', samples, {
        of: '30 days read',
        to: '1 hour stored',
        atMost: 3,
      });
    }
    await month.kill();
    if (databaseUrl) await measureDisk(bench, hour, databaseUrl);
    await hour.kill();
  });
}

/** Ten minutes of constant traffic, scaled to a day. Both databases store the same pages. */
async function measureDisk(
  bench: Bench,
  server: RunningServer,
  databaseUrl: string,
): Promise<void> {
  const from = (Math.floor(Date.now() / 1000 / HOUR) - 2) * HOUR;
  const customers = numbersFrom(0, 1000);
  await backfill(server, numbersFrom(from, 10 * MINUTE), () => customers, 'disk');
  await untilRolledUp(server);
  const steps = await query<{ step: number; bytes: string }>(
    databaseUrl,
    `SELECT step, sum(pg_column_size(usage_pages.*)) AS bytes FROM usage_pages WHERE policy = 'disk' GROUP BY step`,
  );
  const perDay = (wanted: (step: number) => boolean): number =>
    steps
      .filter(({ step }) => wanted(step))
      .reduce(
        (sum, { step, bytes }) => sum + (Number(bytes) * DAY) / Math.max(step, 10 * MINUTE),
        0,
      ) /
    2 ** 20;
  const of = 'Disk a day for 1,000 keys active every second';
  bench.value(
    `${of}: seconds, kept 1 day`,
    'MB',
    perDay((step) => step === 1),
  );
  bench.value(
    `${of}: minutes, kept 2 days`,
    'MB',
    perDay((step) => step === MINUTE),
  );
  bench.value(
    `${of}: 10 minutes, kept 8 days`,
    'MB',
    perDay((step) => step === 10 * MINUTE),
  );
  const [history] = await query<{ bytes: string }>(
    databaseUrl,
    `SELECT pg_total_relation_size('usage_history') / count(*) AS bytes FROM usage_history`,
  );
  bench.value(
    `${of}: hours and days, kept 30 days`,
    'MB',
    (Number(history!.bytes) * customers.length * HISTORY_ROWS_A_DAY) / 2 ** 20,
  );
}
