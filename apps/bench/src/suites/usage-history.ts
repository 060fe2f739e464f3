import { query, type RunningServer } from '@spillway/testbed';
import type { Bench } from '../harness';
import { backfill, untilRolledUp } from './usage/backfill';
import { onEachDatabase } from './usage/databases';
import { compareQueries, filledServer } from './usage/history-queries';
import { numbersFrom } from './usage/reporting-instance';

const [MINUTE, HOUR, DAY] = [60, 3600, 86_400];
/** Of one key: each hour, each six hours, and the day. */
const HISTORY_ROWS_A_DAY = 24 + 4 + 1;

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

export async function run(bench: Bench): Promise<void> {
  const customers = numbersFrom(0, bench.full ? 5000 : 40);
  await onEachDatabase(bench, async (database, newDatabase) => {
    const until = Math.floor(Date.now() / 1000) - 4 * MINUTE;
    const databaseUrl = await newDatabase();
    const [hour, month] = await Promise.all([
      filledServer(databaseUrl, secondsOver(HOUR, until), customers),
      filledServer(await newDatabase(), secondsOver(30 * DAY, until), customers),
    ]);
    await compareQueries(bench, `${customers.length} keys, ${database}`, hour, month);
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
