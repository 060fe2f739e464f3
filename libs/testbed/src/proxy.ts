import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { Transform } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { LOOPBACK } from './ports';

/** `up` is from the client to the target. */
export type Direction = 'up' | 'down';
const BOTH: Direction[] = ['up', 'down'];

interface Link {
  sockets: Socket[];
  /** TCP cannot skip bytes, so a dropped direction stays silent for good. */
  lost: Set<Direction>;
}

/** A TCP proxy between two loopback ports, with faults to switch on. */
export class FaultProxy {
  /** Connections accepted so far, refused ones included. */
  accepted = 0;
  readonly bytes: Record<Direction, number> = { up: 0, down: 0 };
  private delayMs = 0;
  private refusing = false;
  private dropping: Direction[] = [];
  private skipping: Direction[] = [];
  private stalled: Direction[] = [];
  private readonly links = new Set<Link>();
  private readonly server = createServer({ allowHalfOpen: true, noDelay: true }, (client) =>
    this.accept(client),
  );

  /** `targetPort` may be changed, and applies to new connections. */
  constructor(public targetPort: number) {}

  get port(): number {
    return (this.server.address() as AddressInfo).port;
  }

  get url(): string {
    return `http://${LOOPBACK}:${this.port}`;
  }

  get openConnections(): number {
    return this.links.size;
  }

  /** The same URL, of any scheme, by way of this proxy. */
  reroute(url: string): string {
    return url.replace(`:${new URL(url).port}`, `:${this.port}`);
  }

  /** Adds latency each way, keeping order. */
  delay(oneWayMs: number): void {
    this.delayMs = oneWayMs;
  }

  /** Loses all traffic, closes included, so that connections go silent and stay open. */
  drop(direction?: Direction): void {
    this.dropping = direction ? [direction] : BOTH;
    for (const { lost } of this.links) this.dropping.forEach((each) => lost.add(each));
  }

  /** Loses bytes until `heal` and then carries on, as a faulty relay can and TCP itself cannot. */
  skip(direction?: Direction): void {
    this.skipping = direction ? [direction] : BOTH;
  }

  /** Stops reading, so that the sender's buffers fill. Nothing is lost. */
  stall(direction?: Direction): void {
    this.stalled = direction ? [direction] : BOTH;
  }

  /** Closes every open connection. */
  cut(): void {
    for (const { sockets } of this.links) {
      for (const socket of sockets) socket.destroy();
    }
  }

  /** Cuts, and resets new connections too. */
  refuse(): void {
    this.refusing = true;
    this.cut();
  }

  /** Ends every fault. */
  heal(): void {
    this.delayMs = 0;
    this.refusing = false;
    this.dropping = [];
    this.skipping = [];
    this.stalled = [];
  }

  async listen(): Promise<this> {
    await once(this.server.listen(0, LOOPBACK), 'listening');
    return this;
  }

  async stop(): Promise<void> {
    this.refuse();
    await new Promise((resolve) => this.server.close(resolve));
  }

  private accept(client: Socket): void {
    this.accepted++;
    if (this.refusing) return void client.resetAndDestroy();
    const target = connect({
      port: this.targetPort,
      host: LOOPBACK,
      allowHalfOpen: true,
      noDelay: true,
    });
    const link: Link = { sockets: [client, target], lost: new Set(this.dropping) };
    this.links.add(link);
    this.forward(link, 'up', client, target);
    this.forward(link, 'down', target, client);
  }

  private forward(link: Link, direction: Direction, from: Socket, to: Socket): void {
    const isLost = (): boolean => link.lost.has(direction);
    const stamp = new Transform({
      readableObjectMode: true,
      readableHighWaterMark: 256,
      transform: (chunk: Buffer, _, done) =>
        done(null, { chunk, dueMs: performance.now() + this.delayMs }),
    });
    const deliver = async (): Promise<void> => {
      for await (const { chunk, dueMs } of from.pipe(stamp)) {
        while (this.stalled.includes(direction) && !to.destroyed) await sleep(10);
        while (dueMs > performance.now()) await sleep(dueMs - performance.now());
        if (isLost() || this.skipping.includes(direction)) continue;
        this.bytes[direction] += chunk.length;
        await new Promise((resolve) => to.write(chunk, resolve));
      }
      if (!isLost()) to.end();
    };
    deliver().catch(() => to.destroy());
    from.on('error', () => isLost() || to.destroy());
    from.on('close', () => {
      if (link.sockets.every((socket) => socket.destroyed)) this.links.delete(link);
    });
  }
}

export function startProxy(targetPort: number): Promise<FaultProxy> {
  return new FaultProxy(targetPort).listen();
}
