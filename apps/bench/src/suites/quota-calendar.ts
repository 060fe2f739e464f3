import { periodAt, type Schedule } from '@spillway/bucket';
import { startServer, until, type RunningServer } from '@spillway/testbed';
import { DateTime } from 'luxon';
import { timeMs, type Bench } from '../harness';
import { onEachDatabase } from './usage/databases';

const ZONE = 'America/New_York';
const INSTANTS = 2000;
const ACTIVE_KEYS = 10_000;
const CROSSING_KEYS = 200;
const IN_FLIGHT = 100;

/** Each is asked at instants spread over a month, as new keys ask. */
const SCHEDULES: Record<string, Schedule & { resets: 'day' | 'week' | 'month' }> = {
  'a month in UTC': { resets: 'month' },
  'a day in a zone': { resets: 'day', timeZone: ZONE },
  'a week in a zone': { resets: 'week', timeZone: ZONE },
  'a billing month in a zone': {
    resets: 'month',
    timeZone: ZONE,
    billingAnchor: '2026-01-31T15:00:00Z',
  },
};

function endByLuxon(
  { resets, timeZone: zone = 'utc', billingAnchor }: (typeof SCHEDULES)[string],
  atMs: number,
): number {
  const now = DateTime.fromMillis(atMs, { zone });
  if (!billingAnchor) return now.endOf(resets).toMillis() + 1;
  const anchor = DateTime.fromISO(billingAnchor, { zone });
  return anchor.plus({ months: Math.floor(now.diff(anchor, 'months').months) + 1 }).toMillis();
}

async function timeCalendar(bench: Bench): Promise<void> {
  const fromMs = Date.UTC(2027, 2, 1);
  const nsEach = (endOf: (atMs: number) => number) => async (): Promise<number> => {
    const tookMs = await timeMs(() => {
      for (let n = 0; n < INSTANTS; n++) endOf(fromMs + n * 1_300_000);
    });
    return (tookMs * 1e6) / INSTANTS;
  };
  for (const [name, schedule] of Object.entries(SCHEDULES)) {
    const samples = await bench.interleave({
      Spillway: nsEach((atMs) => periodAt(schedule, atMs).endMs),
      Luxon: nsEach((atMs) => endByLuxon(schedule, atMs)),
    });
    bench.ratio(`The end of ${name}`, 'ns', samples, { of: 'Spillway', to: 'Luxon', atMost: 0.5 });
  }
}

async function spend({ api }: RunningServer, keys: number, cost: number): Promise<void> {
  let next = 0;
  const work = async (): Promise<void> => {
    while (next < keys) await api.post('/check', { policy: 'monthly', key: `key-${next++}`, cost });
  };
  await Promise.all(Array.from({ length: IN_FLIGHT }, work));
}

export async function run(bench: Bench): Promise<void> {
  await timeCalendar(bench);
  await onEachDatabase(bench, async (database, newDatabase) => {
    const server = await startServer({ databaseUrl: await newDatabase() });
    const { api } = server;
    await api.put('/policies/monthly', { capacity: 100, resets: 'month', timeZone: ZONE });
    await api.post('/alert-rules', { name: '80% used', kind: 'quota', threshold: 0.8 });
    await spend(server, ACTIVE_KEYS, 1);
    await spend(server, CROSSING_KEYS, 80);
    const announced = async (): Promise<boolean> =>
      (await api.get(`/alerts/history?limit=${CROSSING_KEYS}`)).items.length === CROSSING_KEYS;
    const tookMs = await timeMs(() =>
      until('announcements', announced, { timeoutMs: 120_000, intervalMs: 250 }),
    );
    bench.value(
      `Until ${CROSSING_KEYS} of 10,000 active keys are announced, ${database}`,
      'ms',
      tookMs,
    );
    await server.kill();
  });
}
