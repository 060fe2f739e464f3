import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { PROTOCOL_VERSION, SOCKET_PATH, type KeyUsage, type UsageFrame } from '@spillway/contracts';
import { until } from '@spillway/testbed';
import { onTestFinished, vi } from 'vitest';
import { WebSocket } from 'ws';
import type { TestApi } from '../../testing';
import { UsageIntake } from '../../usage';
import { DeliveryWorker } from '../delivery/delivery-worker';
import { startReceiver } from './receivers';

const LIMIT = { capacity: 10, refill: 1 };
/** Short of the gap that the evaluator takes for a stall. */
const STRIDE_SECONDS = 20;

export const rejecting = (key: string, rejected: number, admitted = 10): KeyUsage => ({
  key,
  capacity: LIMIT.capacity,
  lowest: rejected > 0 ? 0 : LIMIT.capacity - 1,
  admitted,
  admittedTokens: admitted,
  rejected: { exhausted: rejected },
  rejectedTokens: rejected,
});

/** Moves the calendar on, in this process and so in the server. Timers keep real time. */
export const skip = (seconds: number) => vi.setSystemTime(Date.now() + seconds * 1000);

let scenarios = 0;

/** A policy of its own for one test, with ways to send it traffic and to let time pass. */
export async function startScenario(api: TestApi, fields: object = {}) {
  const policy = `policy-${++scenarios}`;
  await api.put(`/policies/${policy}`, { ...LIMIT, ...fields });

  async function deliver() {
    // A look at the outbox passes over a channel that is still busy with an earlier one.
    await api.provider(DeliveryWorker).idle();
    await api.runJob('alert-deliveries');
    await api.provider(DeliveryWorker).idle();
  }

  async function evaluate() {
    await api.runJob('alert-rules');
    await deliver();
  }

  async function report(
    keys: KeyUsage[],
    secondsAgo = 1,
    more: Partial<UsageFrame> = {},
    id: string = randomUUID(),
  ) {
    const frames = [{ policy, atMs: -secondsAgo * 1000, keys, ...more }];
    const instance = { id, service: 'shop', host: 'web-1' };
    await api
      .provider(UsageIntake)
      .accept(instance, { type: 'report', seq: 1, clockMs: 0, frames });
  }

  async function pass(seconds: number, meanwhile?: () => Promise<unknown>) {
    await evaluate();
    for (let left = seconds; left > 0; left -= STRIDE_SECONDS) {
      skip(Math.min(left, STRIDE_SECONDS));
      await meanwhile?.();
      await evaluate();
    }
  }

  async function addChannel(fields: object, ...replies: Parameters<typeof startReceiver>) {
    const { url, received, hangUp } = await startReceiver(...replies);
    const channel = await api.post('/channels', {
      name: randomUUID(),
      type: 'webhook',
      url,
      ...fields,
    });
    const titles = () => received.map(({ json }) => json.data.title);
    const id = channel.id as string;
    const read = () => api.get(`/channels/${id}`);
    return { id, name: channel.name as string, received, titles, hangUp, read };
  }

  async function addRule(fields: object = {}) {
    const input = {
      name: `Rule of ${policy}`,
      policy,
      kind: 'rejections',
      threshold: 10,
      window: '1m',
      ...fields,
    };
    const { id } = await api.post('/alert-rules', JSON.parse(JSON.stringify(input)));
    onTestFinished(async () => void (await api.request('DELETE', `/alert-rules/${id}`)));
    const items = async (path: string) => (await api.get(`${path}ruleId=${id}`)).items as any[];
    return {
      id: id as string,
      replace: (change: object) => api.put(`/alert-rules/${id}`, { ...input, ...change }),
      status: async () => (await api.get(`/alert-rules/${id}`)).status,
      alerts: () => items('/alerts?state=open&'),
      history: () => items('/alerts/history?'),
      deliveries: () => items('/deliveries?'),
    };
  }

  /** An instance on a real socket, which confirms changes only while `applies` is set. */
  async function connect() {
    const socket = new WebSocket(api.serverUrl.replace('http', 'ws') + SOCKET_PATH, {
      headers: { authorization: `Bearer ${api.token}` },
    });
    const send = (message: object) => socket.send(JSON.stringify(message));
    const listed = async (status: string) =>
      (await api.get(`/instances?policy=${policy}&status=${status}`)).items.find(
        ({ id }: any) => id === instance.id,
      );
    const instance = {
      id: randomUUID(),
      applies: true,
      async close() {
        socket.close(1000);
        await until('the instance to leave', async () => !(await listed('connected')));
      },
      async drop() {
        socket.terminate();
        await until('the instance to be lost', () => listed('lost'));
      },
    };
    socket.on('message', (data) => {
      const { version } = JSON.parse(String(data));
      if (version !== undefined && instance.applies) send({ type: 'applied', version });
    });
    const heartbeat = setInterval(() => send({ type: 'ping', clockMs: 0 }), 500);
    socket.on('close', () => clearInterval(heartbeat));
    onTestFinished(() => socket.close(1000));
    await once(socket, 'open');
    const process = { service: 'shop', host: 'web-1', pid: 7, sdkVersion: '0' };
    send({
      type: 'hello',
      protocol: PROTOCOL_VERSION,
      instanceId: instance.id,
      ...process,
      policies: [{ name: policy, ...LIMIT }],
    });
    await until('the first sync', async () => (await listed('connected')).appliedVersion !== null);
    return instance;
  }

  return { policy, report, evaluate, deliver, pass, addChannel, addRule, connect };
}
