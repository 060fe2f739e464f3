// What is known of the client behind a resolver or a gateway's message.
import type { ExecutionContext } from '@nestjs/common';
import type { EventEmitter } from 'node:events';
import { IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { mistake } from '../http/check-options';

/** Express's request or Fastify's. */
export type PlatformRequest = Pick<IncomingMessage, 'headers'> & { ip?: string | undefined };

export interface Connection {
  /** Over a WebSocket, the request that opened it. */
  readonly request: PlatformRequest;
  /** Absent over a WebSocket, and where the GraphQL driver keeps it to itself. */
  readonly response?: ServerResponse | undefined;
  /** Emits `close` or `disconnect` when nothing more can be answered. */
  readonly closer?: EventEmitter | undefined;
}

type Adopt = (raw: IncomingMessage) => PlatformRequest;
const adopters = new WeakMap<object, Adopt>();
/** `ws` hands a gateway the socket alone. */
const handshakes = new WeakMap<Socket, IncomingMessage>();

/** `app` is Express or Fastify. Only the platform's own request knows which proxies it trusts. */
export function watchHandshakes(server: Server, app: object): void {
  adopters.set(server, adopterFor(app));
  // A first listener would change how the server treats a request to upgrade.
  if (server.listenerCount('upgrade') === 0) return;
  server.prependListener('upgrade', (request) => handshakes.set(request.socket, request));
}

function adopterFor(app: object): Adopt {
  const adopt = (prototype: object, fields: object): PlatformRequest =>
    Object.defineProperties(Object.create(prototype), Object.getOwnPropertyDescriptors(fields));
  const key = Object.getOwnPropertySymbols(app).find((s) => s.description === 'fastify.Request');
  if (key) return (raw) => adopt(Reflect.get(app, key).prototype, { raw });
  return (raw) => adopt(Reflect.get(app, 'request'), { ...raw, headers: raw.headers });
}

/** Not kept, since a guard may have put a user on the handshake since the last message. */
function asPlatformRequest(raw: IncomingMessage): PlatformRequest {
  const adopt = adopters.get(Reflect.get(raw.socket, 'server'));
  return adopt?.(raw) ?? Object.create(raw, { ip: { value: raw.socket.remoteAddress } });
}

/** Socket.IO's client, or that of `ws`. */
type GatewayClient = EventEmitter & { request?: IncomingMessage; _socket?: Socket };

function ofGateway(client: GatewayClient): Connection {
  const socket = client._socket;
  const handshake = client.request ?? (socket && handshakes.get(socket));
  const request = handshake
    ? asPlatformRequest(handshake)
    : { headers: {}, ip: socket?.remoteAddress };
  return { request, closer: client };
}

/** As the Apollo and Mercurius drivers fill it in, over HTTP and for subscriptions. */
interface GraphqlContext {
  req?: PlatformRequest & { res?: ServerResponse; extra?: SubscriptionExtra };
  reply?: { raw?: ServerResponse; request?: PlatformRequest };
  extra?: SubscriptionExtra;
}
interface SubscriptionExtra {
  request: IncomingMessage;
  socket: EventEmitter;
}

function ofResolver({ req, reply, extra = req?.extra }: GraphqlContext): Connection {
  if (extra?.request instanceof IncomingMessage) {
    return { request: asPlatformRequest(extra.request), closer: extra.socket };
  }
  const request = req?.headers ? req : reply?.request;
  if (!request) throw mistake('the GraphQL context must hold the request, as `req`');
  const response = req?.res ?? reply?.raw;
  return { request, response, closer: response };
}

export function connectionOf(context: ExecutionContext): Connection {
  const args = context.getArgs<never[]>();
  return context.getType() === 'ws' ? ofGateway(args[0]!) : ofResolver(args.at(-2)!);
}
