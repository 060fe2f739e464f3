import {
  REPOSITORY_ROOT,
  startNode,
  startServer,
  tempFolder,
  until,
  type RunningServer,
} from '@spillway/testbed';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { median, percentile, type Bench } from '../harness';
import { metric } from './fleet/server-probe';
import { csvOf, customers } from './overrides/customers';
import { importInto } from './overrides/measure';
import { backfill } from './usage/backfill';
import { onEachDatabase } from './usage/databases';
import { probeLeases } from './usage/leases';
import { keyOf, numbersFrom, POLICY } from './usage/reporting-instance';

const KEYS = numbersFrom(0, 10_000);
/** With these, the journal is just short of the size at which a rollup starts by itself. */
const SECONDS_PER_ROLLUP = 10;
const OVERRIDES = 100_000;
/** An installation holds 10,000, of which the suite needs a few for itself. */
const POLICIES = 9990;
/** Quick work is repeated for this long, to give the probes enough samples. */
const MIN_MS = 2000;
/** The SDK's default `timeout`: a slower lease becomes an outage decision. */
const OUTAGE_MS = 250;

const PATIENCE = { timeoutMs: 60_000, intervalMs: 250 };

const nowSecond = (): number => Math.floor(Date.now() / 1000);

interface Work {
  prepare?(): Promise<unknown>;
  run(): Promise<unknown>;
  leavesServerIdle?: boolean;
}

function repeated(work: (round: number) => Promise<unknown>): Work {
  return {
    leavesServerIdle: true,
    async run() {
      const endMs = performance.now() + MIN_MS;
      for (let round = 0; performance.now() < endMs; round++) await work(round);
    },
  };
}

/** In the order in which they run: each uses what the earlier ones stored. */
function worksOn(server: RunningServer, databaseUrl: string | undefined): Record<string, Work> {
  const { api, url, adminToken } = server;
  const download = async (path: string): Promise<void> => {
    const headers = { authorization: `Bearer ${adminToken}` };
    const reply = await fetch(`${url}/api/v1${path}`, { headers });
    if (!reply.ok) throw new Error(`${path} answered ${reply.status}`);
    await reply.body!.pipeTo(new WritableStream());
  };
  const overrides = csvOf(customers(OVERRIDES));
  const policies = numbersFrom(0, POLICIES).map((n) => [
    `policy-${n}`,
    { capacity: 10 + n, refill: 5 },
  ]);
  const config = Buffer.from(JSON.stringify({ policies: Object.fromEntries(policies) }));
  const journalBytes = (): Promise<number> => metric(server, 'spillway_usage_journal_bytes');
  const pagesToMove = (): Promise<number> => metric(server, 'spillway_usage_unarchived_pages');
  return {
    'A rollup of 100,000 key-seconds': {
      async prepare() {
        await api.put(`/policies/${POLICY}`, { capacity: 40, refill: 20, perCustomer: true });
        const seconds = numbersFrom(nowSecond() - 30, SECONDS_PER_ROLLUP);
        await backfill(server, seconds, () => KEYS);
        await until('the journal to fill', async () => (await journalBytes()) > 100_000);
      },
      async run() {
        // A late report starts a rollup at once.
        await backfill(server, [nowSecond() - 240], () => [0]);
        const isDone = async (): Promise<boolean> => (await journalBytes()) < 100_000;
        await until('the rollup', isDone, PATIENCE);
      },
    },
    'Moving an hour of 4,000 keys into history': {
      async prepare() {
        await backfill(server, [nowSecond() - 7200], () => KEYS.slice(0, 4000));
        await until('the hour to be packed', async () => (await pagesToMove()) > 0, PATIENCE);
      },
      run: () => until('the hour to be moved', async () => (await pagesToMove()) === 0, PATIENCE),
    },
    'A replay of 10,000 keys': repeated(() =>
      api.post(`/policies/${POLICY}/what-if`, { window: '1h', change: { capacity: 8 } }),
    ),
    'A statement of 10,000 keys': repeated(() => download('/statements?format=csv')),
    'An import of 100,000 overrides': { run: () => importInto(server, 'large', overrides) },
    'An export of 100,000 overrides': repeated(() => download('/policies/large/overrides/export')),
    'An erasure': repeated((n) => api.post(`/policies/${POLICY}/keys/erase`, { key: keyOf(n) })),
    'A backup': {
      async run() {
        const file = join(tempFolder('backup'), 'backup.gz');
        const env = { SPILLWAY_DATA_DIR: server.dataDir, DATABASE_URL: databaseUrl };
        const command = startNode(join(REPOSITORY_ROOT, 'dist/cli/main.js'), ['backup', file], {
          env,
        });
        if ((await command.exited).code !== 0) throw new Error(command.output);
      },
    },
    'An apply of 10,000 policies': {
      run: () => api.post('/config/apply?source=https://example.com/policies.json', config),
    },
  };
}

/** Two instances ask for leases all the while: one of a rate limit, and one of a quota. */
export async function run(bench: Bench): Promise<void> {
  await onEachDatabase(bench, async (database, newDatabase) => {
    const databaseUrl = await newDatabase();
    const server = await startServer({ databaseUrl });
    const [rate, quota] = [
      await probeLeases(bench, server),
      await probeLeases(bench, server, true),
    ];
    const during = async (work: () => Promise<unknown>): Promise<number[][]> => {
      let ofQuota: number[] = [];
      return [await rate.during(async () => (ofQuota = await quota.during(work))), ofQuota];
    };
    // A server that has just started is slow when idle too, so idle is sampled between the works.
    const idles: number[][][] = [];
    const results = new Map<string, number[][]>();
    for (const [name, work] of Object.entries(worksOn(server, databaseUrl))) {
      await work.prepare?.();
      results.set(name, await during(work.run));
      if (work.leavesServerIdle) idles.push(await during(() => sleep(MIN_MS)));
    }

    for (const [name, roundTrips] of results) {
      for (const [at, kind] of ["a rate limit's", "a quota's"].entries()) {
        const idle = [median(idles.map((sample) => percentile(sample[at]!, 0.99)))];
        const p99s = { busy: [percentile(roundTrips[at]!, 0.99)], idle };
        const of = `${name}, ${database}: ${kind}`;
        bench.ratio(`${of} lease, p99`, 'ms', p99s, { of: 'busy', to: 'idle', atMost: 2 });
        bench.value(`${of} slowest lease`, 'ms', Math.max(...roundTrips[at]!), {
          below: OUTAGE_MS,
          detail: true,
        });
      }
    }
    await Promise.all([rate.stop(), quota.stop()]);
    await server.kill();
  });
}
