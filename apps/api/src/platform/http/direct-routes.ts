import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { IncomingMessage, RequestListener, Server, ServerResponse } from 'node:http';
import { Logger } from '../logger';
import { Settings } from '../settings';
import { parseJson } from './bodies';
import { API_PREFIX, DEFAULT_HEADERS } from './http-app';
import { problemOf } from './problem.filter';

/** Small enough to read before the caller is known. */
const MOST_BODY_BYTES = 16 * 1024;
const FIRST_HEADERS = Object.entries(DEFAULT_HEADERS).flat();

export interface TextReply {
  status: number;
  /** Names and values in turn. */
  headers: string[];
  body: string;
}

/** Resolves with undefined if the caller has left. It must check the caller before it reads `body`. */
export type DirectHandler = (
  request: IncomingMessage,
  response: ServerResponse,
  body: () => unknown,
) => Promise<TextReply | undefined>;

interface Route {
  readonly name: string;
  readonly handle: DirectHandler;
}

interface Exchange {
  readonly route: Route;
  readonly response: ServerResponse;
  readonly startMs: number;
  readonly chunks: Buffer[];
}

export function sendText(response: ServerResponse, { status, headers, body }: TextReply): void {
  const length = String(Buffer.byteLength(body));
  response.writeHead(status, FIRST_HEADERS.concat(headers, 'content-length', length)).end(body);
}

/**
 * Answers the usual form of a busy route, a small POST with a token, ahead of Fastify and Nest. They
 * cost more than the route's own work. Its controller still documents it, and takes every other form.
 *
 * The requests of one turn are all read, then all handled, then all answered. A write between two
 * requests wakes the caller each time, and pushes the handler's code out of the processor's cache.
 */
@Injectable()
export class DirectRoutes implements OnApplicationBootstrap {
  onAnswered: (route: string, status: number, elapsedMs: number) => void = () => {};
  private readonly routes = new Map<string | undefined, Route>();
  private readonly arrived: Exchange[] = [];
  private readonly answered: [Exchange, TextReply][] = [];
  private failures = 0;

  constructor(
    private readonly http: HttpAdapterHost,
    private readonly settings: Settings,
    private readonly logger: Logger,
  ) {}

  post(path: string, handle: DirectHandler): void {
    this.routes.set(API_PREFIX + path, { name: `POST ${API_PREFIX}${path}`, handle });
  }

  onApplicationBootstrap(): void {
    // Fastify logs each request at that level.
    if (this.settings.logLevel === 'debug') return;
    const server = this.http.httpAdapter.getHttpServer() as Server;
    const [fastify] = server.listeners('request') as [RequestListener];
    server.off('request', fastify).on('request', (request, response) => {
      const route = request.method === 'POST' && this.routes.get(request.url);
      if (!route || !isUsual(request)) return fastify(request, response);
      const exchange: Exchange = { route, response, startMs: performance.now(), chunks: [] };
      request
        .on('data', (chunk: Buffer) => exchange.chunks.push(chunk))
        .on('end', () => {
          if (this.arrived.push(exchange) === 1) setImmediate(this.handleArrived);
        });
    });
  }

  private readonly handleArrived = (): void => {
    for (const exchange of this.arrived.splice(0)) {
      const { route, response, chunks } = exchange;
      const body = (): unknown =>
        parseJson(chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks));
      route.handle(response.req, response, body).then(
        (reply) => reply && this.queueReply(exchange, reply),
        (error: unknown) => this.queueReply(exchange, this.replyTo(error, route.name)),
      );
    }
  };

  private queueReply(exchange: Exchange, reply: TextReply): void {
    if (this.answered.push([exchange, reply]) === 1) process.nextTick(this.sendAnswered);
  }

  private readonly sendAnswered = (): void => {
    const answered = this.answered.splice(0);
    for (const [{ response }, reply] of answered) sendText(response, reply);
    const nowMs = performance.now();
    for (const [{ route, startMs }, { status }] of answered)
      this.onAnswered(route.name, status, nowMs - startMs);
  };

  private replyTo(error: unknown, route: string): TextReply {
    const problem = problemOf(
      error,
      { requestId: `direct-${++this.failures}`, route },
      this.logger,
    );
    const headers = {
      ...problem.options.headers,
      'content-type': 'application/problem+json; charset=utf-8',
    };
    const body = JSON.stringify(problem.toDocument());
    return { status: problem.status, headers: Object.entries(headers).flat(), body };
  }
}

function isUsual({ headers }: IncomingMessage): boolean {
  return (
    headers.authorization !== undefined && Number(headers['content-length']) <= MOST_BODY_BYTES
  );
}
