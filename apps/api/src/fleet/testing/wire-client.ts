import { PROTOCOL_VERSION, SOCKET_PATH, type Answer, type Ask } from '@spillway/contracts';
import { until, type ApiClient } from '@spillway/testbed';
import { randomUUID } from 'node:crypto';
import { onTestFinished } from 'vitest';
import { WebSocket } from 'ws';

/** Outlasts a change of keeper, and any pause of a loaded machine. */
const PATIENCE_US = 30e6;

/** A policy name that no other test uses. */
export const freshName = (label = 'p') => `${label}-${randomUUID().slice(0, 8)}`;
/** So slow that no test sees a token accrue. */
export const hourly = (capacity: number, more: object = {}) => ({
  capacity,
  refill: 1,
  per: '1h',
  ...more,
});

export function helloOf(policies: Record<string, object>, more: object = {}) {
  return {
    type: 'hello',
    protocol: PROTOCOL_VERSION,
    instanceId: randomUUID(),
    service: 'shop',
    host: 'host-1',
    pid: 1,
    sdkVersion: '0.0.0',
    policies: Object.entries(policies).map(([name, fields]) => ({ name, ...fields })),
    ...more,
  };
}

/** Speaks the protocol by hand, so that a test can do what the SDK never would. */
export class WireClient {
  /** Received, and not yet taken by `next`. */
  readonly inbox: any[] = [];
  readonly closed: Promise<{ code: number; reason: string }>;
  id = '';
  seq = 0;
  readonly pinger: NodeJS.Timeout;

  private constructor(readonly socket: WebSocket) {
    socket.on('message', (frame) => this.inbox.push(JSON.parse(String(frame))));
    this.pinger = setInterval(() => this.send({ type: 'ping', clockMs: -1 }), 1000);
    this.closed = new Promise((resolve) =>
      socket.on('close', (code, reason) => {
        clearInterval(this.pinger);
        resolve({ code, reason: String(reason) });
      }),
    );
  }

  /** Rejects with the HTTP status if the upgrade is refused. */
  static open({ serverUrl, token }: Pick<ApiClient, 'serverUrl' | 'token'>) {
    const headers = token ? { authorization: `Bearer ${token}` } : {};
    const socket = new WebSocket(serverUrl + SOCKET_PATH, { headers });
    onTestFinished(() => socket.terminate());
    return new Promise<WireClient>((resolve, reject) => {
      socket.on('open', () => resolve(new WireClient(socket)));
      socket.on('unexpected-response', (_, response) => reject(response.statusCode));
      socket.on('error', reject);
    });
  }

  /** Says hello, and applies the snapshot. */
  static async join(api: ApiClient, policies: Record<string, object>, more?: object) {
    const client = await WireClient.open(api);
    const hello = helloOf(policies, more);
    client.id = hello.instanceId;
    client.send(hello);
    const snapshot = await client.nextSync('snapshot');
    await client.apply(snapshot.version);
    return Object.assign(client, { snapshot });
  }

  send(message: object) {
    this.socket.send(JSON.stringify(message));
  }

  next(type: string, matches: (message: any) => boolean = () => true) {
    const take = () => {
      const index = this.inbox.findIndex((message) => message.type === type && matches(message));
      return index >= 0 && this.inbox.splice(index, 1)[0];
    };
    return until(`a message of type ${type}`, take, { intervalMs: 2, timeoutMs: 30_000 });
  }

  /** All parts of the next snapshot or change, as one. */
  async nextSync(type: 'snapshot' | 'change') {
    const parts = [await this.next(type)];
    while (parts.at(-1).more) parts.push(await this.next(type));
    return { version: parts.at(-1).version, edits: parts.flatMap(({ edits }) => edits), parts };
  }

  /** Resolves once the server has read everything that was sent before. */
  async roundTrip() {
    const clockMs = performance.now();
    this.send({ type: 'ping', clockMs });
    await this.next('pong', (pong) => pong.clockMs === clockMs);
  }

  apply(version: number) {
    this.send({ type: 'applied', version });
    return this.roundTrip();
  }

  async askAll(asks: Ask[], seq = ++this.seq): Promise<Answer[]> {
    this.send({ type: 'ask', seq, asks });
    return (await this.next('answer', (batch) => batch.seq === seq)).answers;
  }

  async ask(ask: Ask, seq?: number) {
    return (await this.askAll([ask], seq))[0]!;
  }

  /** How many of so many calls of cost 1 the ledger serves, once what it recalls for them is back. */
  async served(policy: string, key: string, calls: number, plan?: string) {
    for (let served = 0; ;) {
      const rest = Array(calls - served).fill(1);
      const answer = await this.ask({ policy, key, plan, calls: rest, patienceUs: PATIENCE_US });
      if (answer.failed) throw new Error('The ledger failed');
      served += answer.served ?? 0;
      if (!answer.recalling) return served;
    }
  }

  close() {
    this.socket.close(1000);
    return this.closed;
  }
}
