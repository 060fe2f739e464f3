import type { WhatIfLine } from '@spillway/contracts';
import { startServer, type RunningServer } from '@spillway/testbed';
import { setTimeout as sleep } from 'node:timers/promises';
import { percentile, type Bench } from '../harness';
import { backfill, untilRolledUp } from './usage/backfill';
import { onEachDatabase } from './usage/databases';
import { probeLeases } from './usage/leases';
import { numbersFrom, POLICY } from './usage/reporting-instance';

const KEYS = 10_000;
const SECONDS = 86_400 - 300;
const IDLE_MS = 2000;
/** The SDK's default `timeout`: a slower lease becomes an outage decision. */
const STALL_MS = 250;

/** Returns when each line came, in milliseconds from the start. */
async function replay({ url, adminToken }: RunningServer, calls: number): Promise<number[]> {
  const startMs = performance.now();
  const reply = await fetch(`${url}/api/v1/policies/${POLICY}/what-if`, {
    method: 'POST',
    headers: {
      authorization: `Bearer ${adminToken}`,
      accept: 'application/x-ndjson',
      'content-type': 'application/json',
    },
    body: JSON.stringify({ window: '25h', change: { capacity: 8 } }),
  });
  const timesMs: number[] = [];
  let text = '';
  for await (const part of reply.body!.pipeThrough(new TextDecoderStream())) {
    timesMs.push(performance.now() - startMs);
    text += part;
  }
  const last = JSON.parse(text.trim().split('\n').at(-1)!) as WhatIfLine;
  if (!('result' in last) || last.result.admitted + last.result.rejected !== calls)
    throw new Error(`The replay lost calls: ${text.slice(-500)}`);
  return timesMs;
}

export async function run(bench: Bench): Promise<void> {
  const [everySeconds, keysAtOnce] = bench.full ? [1, 200] : [10, 100];
  await onEachDatabase(bench, async (database, newDatabase) => {
    const server = await startServer({ databaseUrl: await newDatabase() });
    const from = Math.floor(Date.now() / 1000) - 86_400;
    const seconds = numbersFrom(0, SECONDS / everySeconds).map((n) => from + n * everySeconds);
    const calls = await backfill(server, seconds, () =>
      numbersFrom(Math.floor(Math.random() * (KEYS / keysAtOnce)) * keysAtOnce, keysAtOnce),
    );
    // A day of hours takes minutes to move into history, and that goes on during the replay.
    await untilRolledUp(server, { intoHistory: false });

    const leases = await probeLeases(bench, server);
    const idle = await leases.during(() => sleep(IDLE_MS));
    let timesMs: number[] = [];
    const replaying = await leases.during(async () => (timesMs = await replay(server, calls)));
    const of = `What-if over 24 hours of 10,000 keys, ${database}`;
    bench.value(
      `${of}: ${(seconds.length * keysAtOnce).toLocaleString('en')} key-seconds`,
      'ms',
      timesMs.at(-1)!,
    );
    bench.value(
      `${of}: longest wait for progress`,
      'ms',
      Math.max(...timesMs.map((ms, n) => ms - (timesMs[n - 1] ?? 0))),
      { atMost: 1000 },
    );
    bench.value(`${of}: slowest lease`, 'ms', Math.max(...replaying), { below: STALL_MS });
    const samples = { replaying: [percentile(replaying, 0.99)], idle: [percentile(idle, 0.99)] };
    bench.ratio(`${of}: lease round trip, p99`, 'ms', samples, { of: 'replaying', to: 'idle' });
    await leases.stop();
    await server.kill();
  });
}
