import { Injectable, type OnModuleInit } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { MAX_FRAME_BYTES, SOCKET_PATH } from '@spillway/contracts';
import { once } from 'node:events';
import { STATUS_CODES, type IncomingMessage, type Server } from 'node:http';
import type { Duplex } from 'node:stream';
import { Counter, Gauge, Registry } from 'prom-client';
import { WebSocketServer, type WebSocket } from 'ws';
import { Authenticator, type Actor } from '../../access';
import { Jobs, Lifecycle, Logger, Problem, Settings, isDatabaseUnavailable } from '../../platform';
import { UsageIntake } from '../../usage';
import { FleetRoster } from '../instances/roster';
import { Ledger } from '../ledger/ledger';
import { PausesService } from '../pauses/pauses';
import { SlotLedger } from '../slots/slot-ledger';
import { Subscriptions } from './subscriptions';
import { HelloHandler } from './hello-handler';
import { HEARTBEAT_MS, InstanceSocket } from './instance-socket';
import { ConnectionRefused } from './connection-refused';
import { InstanceSession, type SessionServices } from './session';
import { SendScheduler } from './send-scheduler';

const NORMAL_CLOSURE = 1000;
/** How long a connection that is being closed has to say that it heard. */
const CLOSE_TIMEOUT_MS = 1000;

/** Admits instances' WebSockets, and ends them. */
@Injectable()
export class Gateway implements OnModuleInit {
  private readonly server = new WebSocketServer({
    noServer: true,
    clientTracking: false,
    maxPayload: MAX_FRAME_BYTES,
    ...{ closeTimeout: CLOSE_TIMEOUT_MS },
  });
  private readonly sessions = new Map<WebSocket, InstanceSession>();
  private readonly stopListening = new WeakMap<InstanceSession, () => void>();
  private readonly services: SessionServices;
  private readonly maxConnections: number;

  constructor(
    private readonly http: HttpAdapterHost,
    private readonly authenticator: Authenticator,
    private readonly subscriptions: Subscriptions,
    private readonly ledger: Ledger,
    private readonly lifecycle: Lifecycle,
    private readonly logger: Logger,
    private readonly roster: FleetRoster,
    helloHandler: HelloHandler,
    pauses: PausesService,
    slots: SlotLedger,
    intake: UsageIntake,
    scheduler: SendScheduler,
    jobs: Jobs,
    settings: Settings,
    registry: Registry,
  ) {
    this.maxConnections = settings.readWholeNumber('SPILLWAY_MAX_CONNECTIONS', {
      min: 1,
      max: 1_000_000,
      unset: 10_000,
    });
    const connections: Gauge = new Gauge({
      name: 'spillway_connections',
      help: "Instances' open connections to this replica.",
      registers: [registry],
      collect: () => connections.set(this.sessions.size),
    });
    const closed = new Counter({
      name: 'spillway_connections_closed_total',
      help: 'Connections that this replica ended, by why.',
      labelNames: ['reason'],
      registers: [registry],
    });
    this.services = {
      helloHandler,
      intake,
      ledger,
      logger,
      pauses,
      roster,
      scheduler,
      slots,
      joined: (session) => {
        const stopListening = slots.listen(session.instance!.id, (answers) =>
          session.connection.send({ type: 'slot-answers', answers }),
        );
        this.stopListening.set(session, stopListening);
        subscriptions.add(session);
      },
      refused: (reason) => closed.inc({ reason }),
    };
    pauses.subscribe((pause) => {
      for (const { followed, connection } of this.sessions.values()) {
        if (followed.has(pause[0])) connection.send({ type: 'pauses', pauses: [pause] });
      }
    });
    jobs.every('heartbeats', HEARTBEAT_MS, () =>
      this.sessions.forEach((session) => session.beat()),
    );
    ledger.on('standby', () => void this.closeAll('Another server has taken over'));
    lifecycle.onShutdown('connections', async () => {
      await ledger.allowances.handOver();
      await this.closeAll('The server is stopping');
    });
  }

  onModuleInit(): void {
    const server = this.http.httpAdapter.getHttpServer() as Server;
    server.on('upgrade', (request: IncomingMessage, stream: Duplex, head: Buffer) => {
      stream.on('error', () => stream.destroy());
      if (request.url?.split('?')[0] !== SOCKET_PATH) {
        return serveWithoutUpgrade(server, request, stream, head);
      }
      this.admit(request, stream, head).catch((error: unknown) => this.turnAway(stream, error));
    });
  }

  private async admit(request: IncomingMessage, stream: Duplex, head: Buffer): Promise<void> {
    const actor = await this.authenticator.authorize(request, 'sdk');
    if (this.lifecycle.stopping) throw new Problem(503, 'The server is stopping');
    this.ledger.requireStore();
    if (this.sessions.size >= this.maxConnections) {
      throw new Problem(503, `This server holds its most connections, ${this.maxConnections}`);
    }
    this.server.handleUpgrade(request, stream, head, (socket) => this.open(socket, actor));
  }

  private open(socket: WebSocket, actor: Actor): void {
    const session = new InstanceSession(new InstanceSocket(socket), actor, this.services);
    this.sessions.set(socket, session);
    const stopWatching = this.authenticator.watch(actor, () =>
      session.end(new ConnectionRefused('unauthorised', 'The token was revoked or has expired')),
    );
    socket.on('message', (frame: Buffer) => session.receive(frame));
    // The library has closed the connection already, with a code that says why.
    socket.on('error', (error) =>
      this.logger.warn({ reason: error.message }, 'Closed a connection'),
    );
    socket.on('close', (code) => {
      stopWatching();
      this.sessions.delete(socket);
      this.subscriptions.remove(session);
      this.stopListening.get(session)?.();
      if (session.instance)
        this.roster.leave(session.instance, code === NORMAL_CLOSURE ? 'closed' : 'lost');
    });
  }

  private turnAway(stream: Duplex, error: unknown): void {
    const isExpected = error instanceof Problem || isDatabaseUnavailable(error);
    if (!isExpected) this.logger.error({ err: error }, 'Could not admit a connection');
    const problem =
      error instanceof Problem ? error : new Problem(503, 'The token cannot be checked just now');
    const body = JSON.stringify(problem.toDocument());
    const headers = Object.entries({
      ...problem.options.headers,
      connection: 'close',
      'content-type': 'application/problem+json',
      'content-length': Buffer.byteLength(body),
    }).map(([name, value]) => `${name}: ${value}`);
    const statusLine = `HTTP/1.1 ${problem.status} ${STATUS_CODES[problem.status]}`;
    stream.end([statusLine, ...headers, '', body].join('\r\n'), () => stream.destroy());
  }

  private async closeAll(reason: string): Promise<void> {
    const closing = [...this.sessions].map(([socket, session]) => {
      session.end(new ConnectionRefused('goingAway', reason));
      return once(socket, 'close');
    });
    await Promise.allSettled(closing);
  }
}

/**
 * Node hands every request that offers an upgrade to the `upgrade` listener, also an ordinary call
 * that merely offers HTTP/2, as Java's client does. Such a request goes back in without the offer.
 */
function serveWithoutUpgrade(
  server: Server,
  request: IncomingMessage,
  stream: Duplex,
  head: Buffer,
): void {
  const lines = [`${request.method} ${request.url} HTTP/${request.httpVersion}`];
  for (const [name, values] of Object.entries(request.headersDistinct)) {
    if (name !== 'upgrade') lines.push(...values!.map((value) => `${name}: ${value}`));
  }
  stream.unshift(Buffer.concat([Buffer.from([...lines, '', ''].join('\r\n'), 'latin1'), head]));
  server.emit('connection', stream);
}
