import {
  editSchema,
  PROTOCOL_VERSION,
  SOCKET_PATH,
  type InstanceMessage,
  type Policy,
  type ServerMessage,
  type UsageFrame,
} from '@spillway/contracts';
import { Snapshot } from '@spillway/engine';
import { on, once } from 'node:events';
import { hostname } from 'node:os';
import { WebSocket } from 'ws';

const NORMAL_CLOSURE = 1000;

/** An instance that only fetches policies and reports usage. Its clock is UTC. */
export class Connection {
  private readonly socket: WebSocket;
  private readonly incoming: AsyncIterator<[Buffer]>;
  private seq = 0;
  private stored = 0;

  constructor(
    url: string,
    token: string,
    private readonly signal: AbortSignal,
  ) {
    this.socket = new WebSocket(url + SOCKET_PATH, {
      headers: { authorization: `Bearer ${token}` },
    });
    this.socket.on('error', () => undefined);
    this.incoming = on(this.socket, 'message', { signal, close: ['close'] }) as AsyncIterator<
      [Buffer]
    >;
  }

  /** Returns these policies as the server has them, with their overrides. */
  async join(service: string, policies: Policy[]): Promise<Snapshot> {
    await once(this.socket, 'open', { signal: this.signal });
    this.send({
      type: 'hello',
      protocol: PROTOCOL_VERSION,
      instanceId: crypto.randomUUID(),
      ...{ service, policies, host: hostname(), pid: process.pid, sdkVersion: 'none' },
    });
    const snapshot = new Snapshot();
    for (;;) {
      const message = await this.receive();
      if (message.type !== 'snapshot') continue;
      snapshot.add(message.edits.map((edit) => editSchema.parse(edit)));
      if (message.more) continue;
      this.send({ type: 'applied', version: message.version });
      return snapshot;
    }
  }

  /** The server dates each frame by its age, as it does after an outage. */
  report(frames: UsageFrame[]): void {
    this.send({ type: 'report', seq: ++this.seq, clockMs: Date.now(), frames });
  }

  /** Until at most so many reports are not yet stored. */
  async untilStored(butFor = 0): Promise<void> {
    while (this.stored < this.seq - butFor) await this.receive();
  }

  close(): void {
    this.socket.close(NORMAL_CLOSURE);
  }

  private send(message: InstanceMessage): void {
    this.socket.send(JSON.stringify(message));
  }

  private async receive(): Promise<ServerMessage> {
    const { done, value } = await this.incoming.next();
    if (done) throw new Error('The server closed the connection');
    const message = JSON.parse(String(value[0])) as ServerMessage;
    if (message.type === 'reported') this.stored = message.seq;
    return message;
  }
}
