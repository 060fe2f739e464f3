// The charts' past: the same customers, decided by the same engine, on a clock that runs fast.
import { policySchema, type Usage } from '@spillway/contracts';
import * as digests from '@spillway/contracts/keys';
import { UnreportedFrames, Engine, PendingDecision } from '@spillway/engine';
import type { Api } from '../operator/api';
import { planIn, POLICIES } from '../shop/policies';
import { ROUTES } from '../shop/routes';
import type { SimulatedCustomer } from '../traffic/customers';
import { Connection } from './connection';
import { FastClock } from './fast-clock';

/** The name that replayed calls go by, wherever the console lists services. */
const SERVICE = 'shop-replay';
const HISTORY_MS = 3_600_000;
const SLICE_MS = 30_000;
const ROWS_PER_REPORT = 2000;
const MAX_REPORTS_UNSTORED = 8;
const MAX_KEYS = 10_000;

/** An hour ago, or where an earlier run's traffic ends, so that no second is counted twice. */
async function startOfGap(api: Api): Promise<number> {
  const fromMs = Date.now() - HISTORY_MS;
  const path = `/usage?from=${fromMs}&points=720`;
  const { from, stepMs, series } = await api.call<Usage>('GET', path);
  const busySteps = series.findLastIndex(({ admitted }) => admitted) + 1;
  return Math.max(fromMs, Date.parse(from) + busySteps * stepMs);
}

/** What the shop's middleware does with one request. */
function serve(engine: Engine, clock: FastClock, { path, key, plan }: SimulatedCustomer): void {
  const { limits, takesMs = 0 } = ROUTES[path];
  for (const { policy, cost } of limits) {
    const options = { cost, plan: planIn(policy, plan) };
    const taken = engine.take(engine.policies.declared(policy), key, options);
    // The engine counts a call that waits when its turn comes.
    if (taken instanceof PendingDecision || !taken.allowed) return;
    if (takesMs > 0) clock.setTimeout(() => taken.release(), takesMs);
  }
}

function play(caller: SimulatedCustomer, engine: Engine, clock: FastClock): void {
  const times = caller.rhythm(clock.nowUs() / 1000);
  const scheduleNext = (): unknown =>
    clock.setTimeout(
      () => {
        serve(engine, clock, caller);
        scheduleNext();
      },
      times.next().value - clock.nowUs() / 1000,
    );
  scheduleNext();
}

/** Plays the callers through the past hour under today's limits, and reports that up to the present. */
export async function replayHistory(
  callers: SimulatedCustomer[],
  api: Api,
  sdkToken: string,
  signal: AbortSignal,
): Promise<void> {
  let atMs = await startOfGap(api);
  const clock = new FastClock(atMs);
  const backlog = new UnreportedFrames(Infinity, () => undefined);
  const declared = Object.entries(POLICIES).map(([name, policy]) =>
    policySchema.parse({ ...policy, name }),
  );
  const engine = new Engine({
    ...{ clock, digests, declared },
    timers: clock,
    maxKeys: MAX_KEYS,
    holder: undefined,
    onFrame: (frame) => backlog.add(frame),
  });
  const connection = new Connection(api.url, sdkToken, signal);
  const reportAll = (): void => {
    while (backlog.rows > 0) connection.report(backlog.take(ROWS_PER_REPORT));
  };
  try {
    engine.policies.replace(await connection.join(SERVICE, declared));
    for (const caller of callers) play(caller, engine, clock);
    while (atMs + SLICE_MS < Date.now()) {
      clock.runUntil((atMs += SLICE_MS));
      reportAll();
      await connection.untilStored(MAX_REPORTS_UNSTORED);
    }
    await connection.untilStored();
    clock.runUntil(Math.max(atMs, Date.now()));
    engine.policies.closeFrames();
    reportAll();
    await connection.untilStored();
  } finally {
    connection.close();
  }
}
