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
  const send = async (): Promise<void> => {
    await sent.at(-REPORTS_IN_FLIGHT);
    sent.push(instance.report(frames));
    frames = [];
    rowCount = 0;
  };
  for (const second of seconds) {
    const customers = customersIn(second);
    for (let first = 0; first < customers.length; first += ROWS_PER_REPORT) {
      const some = customers.slice(first, first + ROWS_PER_REPORT);
      if (rowCount + some.length > ROWS_PER_REPORT) await send();
      const rows = rowsOf(some);
      frames.push(frameOf(second, rows, policy));
      calls += rows.calls;
      rowCount += some.length;
    }
  }
  await send();
  await sent.at(-1);
  instance.close();
  return calls;
}

/** Call it after a backfill that ends over three minutes ago: such usage is rolled up without delay. */
export async function untilRolledUp(
  server: RunningServer,
  { intoHistory = true } = {},
): Promise<void> {
  const waiting = async (): Promise<number> =>
    (await metric(server, 'spillway_usage_journal_bytes')) +
    (intoHistory ? await metric(server, 'spillway_usage_unarchived_pages') : 0);
  // A scrape has the figure that the scrape before it asked for.
  const isEmpty = async (): Promise<boolean> => (await waiting()) === 0 && ++emptyScrapes > 1;
  let emptyScrapes = 0;
  await until('the rollup', isEmpty, { timeoutMs: 30 * 60_000, intervalMs: 200 });
}
