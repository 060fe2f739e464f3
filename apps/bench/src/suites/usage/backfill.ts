import { until, type RunningServer } from '@spillway/testbed';
import { metric } from '../fleet/server-probe';
import { frameOf, POLICY, ReportingInstance, rowsOf } from './reporting-instance';

const ROWS_PER_REPORT = 4000;
const REPORTS_IN_FLIGHT = 15;

/** Reports past seconds, each with the customers active in it. Returns how many calls that was. */
export async function backfill(
  server: RunningServer,
  seconds: number[],
  customersIn: (second: number) => number[],
  policy = POLICY,
): Promise<number> {
  const instance = await ReportingInstance.connect(
    { url: server.url, token: server.adminToken },
    policy,
  );
  const sent: Promise<void>[] = [];
  let frames: string[] = [];
  let rowCount = 0;
  let calls = 0;
  for (const second of seconds) {
    const customers = customersIn(second);
    const rows = rowsOf(customers);
    frames.push(frameOf(second, rows, policy));
    calls += rows.calls;
    rowCount += customers.length;
    if (rowCount < ROWS_PER_REPORT && second !== seconds.at(-1)) continue;
    await sent.at(-REPORTS_IN_FLIGHT);
    sent.push(instance.report(frames));
    frames = [];
    rowCount = 0;
  }
  await sent.at(-1);
  instance.close();
  return calls;
}

/** Call it after a backfill that ends over three minutes ago: such usage is rolled up without delay. */
export async function untilRolledUp(server: RunningServer): Promise<void> {
  const waiting = async (): Promise<number> =>
    (await metric(server, 'spillway_usage_journal_bytes')) +
    (await metric(server, 'spillway_usage_unarchived_pages'));
  // A scrape has the figure that the scrape before it asked for.
  const isEmpty = async (): Promise<boolean> => (await waiting()) === 0 && ++emptyScrapes > 1;
  let emptyScrapes = 0;
  await until('the rollup', isEmpty, { timeoutMs: 30 * 60_000, intervalMs: 500 });
}
