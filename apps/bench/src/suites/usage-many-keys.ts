import type { Bench } from '../harness';
import { onEachDatabase } from './usage/databases';
import { compareQueries, filledServer } from './usage/history-queries';
import { numbersFrom } from './usage/reporting-instance';

const [MINUTE, DAY] = [60, 86_400];

/**
 * As `usage-history`, with many keys. Each is active in every minute of the last hour, and once on
 * each earlier day. That leaves the rows that a long range sums, which are those of whole days.
 */
export async function run(bench: Bench): Promise<void> {
  const customers = numbersFrom(0, bench.full ? 10_000 : 2000);
  await onEachDatabase(bench, async (database, newDatabase) => {
    const until = Math.floor(Date.now() / 1000) - 4 * MINUTE;
    const lastHour = numbersFrom(-59, 60).map((minute) => until + minute * MINUTE);
    const earlierDays = numbersFrom(-29, 29).map((day) => until + day * DAY);
    const [hour, month] = await Promise.all([
      filledServer(await newDatabase(), lastHour, customers),
      filledServer(await newDatabase(), [...earlierDays, ...lastHour], customers),
    ]);
    const setting = `${customers.length.toLocaleString('en')} keys, ${database}`;
    await compareQueries(bench, setting, hour, month);
    await Promise.all([hour.kill(), month.kill()]);
  });
}
