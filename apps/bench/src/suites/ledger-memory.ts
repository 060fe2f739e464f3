import { startProxy, until } from '@spillway/testbed';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Bench } from '../harness';
import type * as ManyKeys from './fleet/many-keys';
import { liveBytes, metric, startProbedServer } from './fleet/server-probe';

const KEYS = 1_000_000;
const IDLE_MS = 4000;

/** The ledger's memory follows the keys that are not full, and keys at rest cause no traffic. */
export async function run(bench: Bench): Promise<void> {
  const server = await startProbedServer();
  const proxy = await startProxy(server.port);
  const service = await bench.spawn<typeof ManyKeys>(
    new URL('fleet/many-keys.ts', import.meta.url),
  );
  const ledgerKeys = (): Promise<number> => metric(server, 'spillway_ledger_keys');
  await service.call('visit', proxy.url, await server.api.createToken('sdk'), KEYS);
  await sleep(2000);
  await until('the last report', async () => (await service.call('bufferedRows')) === 0);
  await sleep(1000);
  bench.value('Ledger keys after 1,000,000 took once', 'keys', await ledgerKeys(), {
    atLeast: KEYS,
  });

  bench.value(
    'SDK memory for them, strings included',
    'bytes/key',
    (await service.call('bytesGained')) / KEYS,
  );

  const traffic = async (): Promise<number[]> => [
    await metric(server, 'spillway_ledger_asks_total'),
    proxy.bytes.up + proxy.bytes.down,
  ];
  const [asks, bytes] = await traffic();
  await sleep(IDLE_MS);
  const [asksAfter, bytesAfter] = await traffic();
  bench.value('Asks while those keys rest', 'asks', asksAfter! - asks!, { atMost: 0 });
  bench.value(
    'Traffic while they rest: heartbeats',
    'bytes/s',
    ((bytesAfter! - bytes!) * 1000) / IDLE_MS,
    { atMost: 200 },
  );

  const withKeys = await liveBytes(server);
  await server.api.patch('/policies/visits', { refill: 10, per: '1s' });
  await until('the keys to be forgotten', async () => (await ledgerKeys()) === 0, {
    timeoutMs: 90_000,
    intervalMs: 500,
  });
  bench.value('Ledger keys once they are full again', 'keys', await ledgerKeys(), { atMost: 0 });
  bench.value(
    'Server memory that this frees',
    'bytes/key',
    (withKeys - (await liveBytes(server))) / KEYS,
  );
}
