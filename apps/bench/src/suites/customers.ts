import { PROTOCOL_VERSION, SOCKET_PATH } from '@spillway/contracts';
import {
  startPostgres,
  startServer,
  until,
  type PostgresServer,
  type RunningServer,
} from '@spillway/testbed';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { WebSocket } from 'ws';
import { median, timeMs, type Bench } from '../harness';
import type * as Service from './customers/service';
import { customersCsv, idOf, POLICIES } from './customers/installation';
import { metric } from './fleet/server-probe';

const COUNTS = { small: 1000, large: 200_000 };
const REQUESTS_PER_SAMPLE = 15;
/** The first search starts an index, which is built in the background. */
const INDEXING_MS = 3000;

async function install(
  count: number,
  postgres?: PostgresServer,
): Promise<{ server: RunningServer; importMs: number }> {
  const server = await startServer({ databaseUrl: await postgres?.createDatabase() });
  await server.api.post('/config/apply', { policies: POLICIES });
  const file = customersCsv(count);
  const importMs = await timeMs(() => server.api.post('/customers/import', file));
  const { change } = await server.api.put('/customers/last', {});
  const isWritten = async (): Promise<boolean> =>
    (await metric(server, 'spillway_checkpoint_version')) >= change.version;
  await until('the table to be written', isWritten, { timeoutMs: 300_000, intervalMs: 200 });
  await server.api.get('/customers?search=index');
  return { server, importMs };
}

/** What an instance of all the policies is sent: at its start, and for one change of plan. */
async function bytesSent(server: RunningServer): Promise<{ snapshot: number; change: number[] }> {
  const headers = { authorization: `Bearer ${server.adminToken}` };
  const socket = new WebSocket(server.url.replace('http', 'ws') + SOCKET_PATH, { headers });
  const sent = { snapshot: 0, change: [] as number[] };
  let isSynced = false;
  socket.on('message', (frame: Buffer) => {
    const { type, more } = JSON.parse(frame.toString()) as { type: string; more?: boolean };
    if (type === 'change') sent.change.push(frame.length);
    if (type !== 'snapshot') return;
    sent.snapshot += frame.length;
    isSynced = !more;
  });
  await once(socket, 'open');
  const policies = Object.entries(POLICIES).map(([name, fields]) => ({ name, ...fields }));
  const who = {
    instanceId: crypto.randomUUID(),
    service: 'probe',
    host: 'bench',
    pid: 1,
    sdkVersion: '0',
  };
  socket.send(JSON.stringify({ type: 'hello', protocol: PROTOCOL_VERSION, ...who, policies }));
  await until('the snapshot', () => isSynced);
  await server.api.patch(`/customers/${idOf(4)}?waitMs=0`, { plan: 'team' });
  await until('the change', () => sent.change.length > 0);
  socket.terminate();
  return sent;
}

async function measure(bench: Bench, database: string, postgres?: PostgresServer): Promise<void> {
  const [small, large] = [
    await install(COUNTS.small, postgres),
    await install(COUNTS.large, postgres),
  ];
  await sleep(INDEXING_MS);
  const title = (what: string): string => `${what}, ${database}`;
  bench.value(title('Import 200,000 customers'), 'ms', large.importMs);

  const id = idOf(776);
  const plans = new Map<object, string>();
  const otherPlan = (api: object): string =>
    plans.set(api, plans.get(api) === 'pro' ? 'team' : 'pro').get(api)!;
  const calls: Record<
    string,
    [call: (api: RunningServer['api']) => Promise<unknown>, atMost?: number]
  > = {
    'Search for a name': [(api) => api.get(`/customers?search=ANVILS%20of%20${id}`), 2],
    'Search for part of an id': [(api) => api.get(`/customers?search=${id.slice(5, 11)}`), 2],
    'Search that many match': [(api) => api.get('/customers?search=anvils&limit=50'), 2],
    "A customer's fields, limits and history": [
      (api) =>
        Promise.all(['', '/limits', '/history'].map((part) => api.get(`/customers/${id}${part}`))),
      2,
    ],
    'Change a plan': [(api) => api.patch(`/customers/${id}`, { plan: otherPlan(api) })],
    'The table of plans': [(api) => api.get('/plans')],
  };
  for (const [name, [call, atMost]] of Object.entries(calls)) {
    const sampler =
      ({ api }: RunningServer) =>
      async (): Promise<number> => {
        const timesMs: number[] = [];
        while (timesMs.length < REQUESTS_PER_SAMPLE) timesMs.push(await timeMs(() => call(api)));
        return median(timesMs);
      };
    const samples = await bench.interleave({
      '200,000': sampler(large.server),
      '1,000': sampler(small.server),
    });
    bench.ratio(title(name), 'ms', samples, {
      of: '200,000',
      to: '1,000',
      ...(atMost && { atMost }),
    });
  }

  const { snapshot, change } = await bytesSent(large.server);
  bench.value(title('Messages for a change of plan in 10 policies'), 'messages', change.length, {
    atMost: 1,
  });
  bench.value(title('That message'), 'bytes', change[0]!, { atMost: 200 });
  bench.value(title('A snapshot with 200,000 customers'), 'MB', snapshot / 1e6);
  if (!postgres) await measureStart(bench, large.server);
  await Promise.all([small.server.kill(), large.server.kill()]);
}

async function measureStart(bench: Bench, { url, adminToken }: RunningServer): Promise<void> {
  const service = await bench.spawn<typeof Service>(
    new URL('customers/service.ts', import.meta.url),
  );
  bench.value(
    'A service starts with 200,000 customers',
    'ms',
    await service.call('start', url, adminToken),
  );
  await service.call('stop');
}

/** 200,000 customers in 10 policies, beside 1,000. */
export async function run(bench: Bench): Promise<void> {
  await measure(bench, 'embedded');
  if (bench.has('Customers on a PostgreSQL server', 'postgres'))
    await measure(bench, 'PostgreSQL', await startPostgres({ durable: true }));
}
