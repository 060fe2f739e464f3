import type { Edit, InstanceMessage, ServerMessage } from '@spillway/contracts';
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { WebSocketServer } from 'ws';
import { makeKeys } from './workload';

export interface UsageSink {
  url: string;
  /** Calls reported so far. */
  calls: number;
  close(): void;
}

/**
 * Just enough of a server for a limiter to record and send all its usage. The real one would store
 * it on the cores that are being timed. It gives the first `customers` keys the plan `pro`.
 */
export async function startUsageSink(customers = 0): Promise<UsageSink> {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 });
  await once(server, 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const sink: UsageSink = { url, calls: 0, close: () => server.close() };
  server.on('connection', (socket) => {
    const send = (message: ServerMessage): void => socket.send(JSON.stringify(message));
    socket.on('error', () => socket.terminate());
    socket.on('message', (data) => {
      const message = JSON.parse(String(data)) as InstanceMessage;
      const serverTimeMs = Date.now();
      if (message.type === 'ping') send({ type: 'pong', clockMs: message.clockMs, serverTimeMs });
      if (message.type === 'hello') {
        send({ type: 'welcome', heartbeatMs: 5000, serverTimeMs });
        const set = makeKeys(customers).map((id) => ({ id, plan: 'pro' }));
        const policies = message.policies.map((policy) => ({ op: 'policy', policy }));
        const edits = [...policies, { op: 'customers', set, remove: [] }] as Edit[];
        send({ type: 'snapshot', version: 1, edits });
      }
      if (message.type !== 'report') return;
      for (const { keys, other = {} } of message.frames) {
        for (const { admitted = 0, rejected } of [...keys, other]) {
          sink.calls += admitted + (rejected?.exhausted ?? 0);
        }
      }
      send({ type: 'reported', seq: message.seq });
    });
  });
  return sink;
}
