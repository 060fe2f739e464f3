import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { CHARGES, type Charged } from './charges';
import { LONGEST_ORPHAN_MS, type Framework } from './framework';

// Only what is used, so that no adapter needs the types of another's framework.
export type ExpressLikeRequest = IncomingMessage & { ip?: string | undefined };
export interface FastifyLikeRequest {
  ip: string;
  raw: IncomingMessage & Charged;
}
export interface FastifyLikeReply {
  raw: ServerResponse;
  header(name: string, value: string): unknown;
  removeHeader(name: string): unknown;
}

const header = (request: IncomingMessage, name: string): string | undefined =>
  request.headers[name]?.toString();

const hasEnded = (request: IncomingMessage, response: ServerResponse): boolean =>
  response.writableEnded || request.socket.destroyed;

/** One listener on a socket serves all the requests pipelined on it. */
const pipelined = new WeakMap<Socket, Set<() => void>>();

function onEnd(request: IncomingMessage, response: ServerResponse, listener: () => void): void {
  // A response with no real socket, as on AWS Lambda, finishes and never closes.
  response.on('finish', listener).on('close', listener);
  if (response.socket !== null) return;

  // Node never closes a response that is still queued behind another when its client leaves.
  const listeners = pipelined.get(request.socket) ?? new Set();
  if (!pipelined.has(request.socket)) {
    pipelined.set(request.socket, listeners);
    request.socket.on('close', () => listeners.forEach((each) => each()));
  }
  listeners.add(listener);
  response.on('close', () => listeners.delete(listener));
}

/** A handler has ended when it ends the response. Once the client has left, no event says so. */
function afterHandler(response: ServerResponse, listener: () => void): void {
  if (response.writableEnded) return listener();
  const timer = setTimeout(listener, LONGEST_ORPHAN_MS).unref();
  const { end } = response;
  response.end = function (this: ServerResponse, ...args: unknown[]) {
    clearTimeout(timer);
    listener();
    return Reflect.apply(end, this, args) as ServerResponse;
  };
}

/**
 * Express swaps each request's prototype, after which a new property costs microseconds, and so
 * does a WeakMap entry. The list of raw headers is as much the request's own. A mock may have none.
 */
const holderOf = (request: IncomingMessage): Charged => request.rawHeaders ?? request;

export const EXPRESS: Framework<ExpressLikeRequest, ServerResponse> = {
  header,
  address: (request) => request.ip,
  charges: {
    get: (request) => holderOf(request)[CHARGES],
    set: (request, charges) => (holderOf(request)[CHARGES] = charges),
  },
  setHeader: (response, name, value) => response.headersSent || response.setHeader(name, value),
  removeHeader: (response, name) => response.headersSent || response.removeHeader(name),
  hasEnded,
  onEnd,
  afterHandler,
};

export const FASTIFY: Framework<FastifyLikeRequest, FastifyLikeReply> = {
  header: (request, name) => header(request.raw, name),
  address: (request) => request.ip,
  charges: {
    get: (request) => request.raw[CHARGES],
    set: (request, charges) => (request.raw[CHARGES] = charges),
  },
  setHeader: (reply, name, value) => reply.header(name, value),
  removeHeader: (reply, name) => reply.raw.headersSent || reply.removeHeader(name),
  hasEnded: (request, reply) => hasEnded(request.raw, reply.raw),
  onEnd: (request, reply, listener) => onEnd(request.raw, reply.raw, listener),
  afterHandler: (reply, listener) => afterHandler(reply.raw, listener),
};
