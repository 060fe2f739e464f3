import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import type { IncomingMessage, RequestListener, Server, ServerResponse } from 'node:http';
import { Logger } from '../logger';
import { Settings } from '../settings';
import { parseJson } from './bodies';
import { API_PREFIX, DEFAULT_HEADERS } from './http-app';
import { problemOf } from './problem.filter';

/** Small enough to read before the caller is known. */
const MAX_BODY_BYTES = 16 * 1024;
const FIRST_HEADERS = Object.entries(DEFAULT_HEADERS).flat();

export interface TextReply {
  status: number;
  /** Names and values in turn. */
  headers: string[];
  body: string;
}

export interface DirectRoute<Actor> {
  /** It is given only the token, and its answer serves all of one turn's requests with that token. */
  authorize(request: IncomingMessage): Promise<Actor>;
  /** Gives undefined if the caller has left. */
  handle(
    body: unknown,
    actor: Actor,
    response: ServerResponse,
  ): TextReply | undefined | Promise<TextReply | undefined>;
}

type Route = DirectRoute<unknown> & { readonly name: string };

interface Exchange {
  readonly route: Route;
  readonly authorization: string;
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
  onAnswered: (route: string, status: number, elapsedMs: number[]) => void = () => {};
  private readonly routes = new Map<string | undefined, Route>();
  private readonly arrived: Exchange[] = [];
  private readonly answered: [Exchange, TextReply][] = [];
  private failures = 0;

  constructor(
    private readonly http: HttpAdapterHost,
    private readonly settings: Settings,
    private readonly logger: Logger,
  ) {}

  post<Actor>(path: string, route: DirectRoute<Actor>): void {
    this.routes.set(API_PREFIX + path, { name: `POST ${API_PREFIX}${path}`, ...route });
  }

  onApplicationBootstrap(): void {
    // Fastify logs each request at that level.
    if (this.settings.logLevel === 'debug') return;
    const server = this.http.httpAdapter.getHttpServer() as Server;
    const [fastify] = server.listeners('request') as [RequestListener];
    server.off('request', fastify).on('request', (request, response) => {
      const route = request.method === 'POST' && this.routes.get(request.url);
      if (!route || !isUsual(request)) return fastify(request, response);
      const authorization = request.headers.authorization!;
      const exchange: Exchange = {
        route,
        authorization,
        response,
        startMs: performance.now(),
        chunks: [],
      };
      request
        .on('data', (chunk: Buffer) => exchange.chunks.push(chunk))
        .on('end', () => {
          if (this.arrived.push(exchange) === 1) setImmediate(this.handleArrived);
        });
    });
  }

  private readonly handleArrived = (): void => {
    const groups = new Map<Route, Map<string, Exchange[]>>();
    for (const exchange of this.arrived.splice(0)) {
      const { route, authorization } = exchange;
      const byToken = groups.get(route) ?? new Map<string, Exchange[]>();
      if (!byToken.get(authorization)?.push(exchange))
        groups.set(route, byToken.set(authorization, [exchange]));
    }
    for (const [route, byToken] of groups) {
      for (const [authorization, exchanges] of byToken) {
        route.authorize({ headers: { authorization } } as IncomingMessage).then(
          (actor) => exchanges.forEach((exchange) => this.handle(exchange, actor)),
          (error: unknown) => exchanges.forEach((exchange) => this.fail(exchange, error)),
        );
      }
    }
  };

  private handle(exchange: Exchange, actor: unknown): void {
    const { route, response, chunks } = exchange;
    try {
      const body = parseJson(chunks.length === 1 ? chunks[0]! : Buffer.concat(chunks));
      const reply = route.handle(body === undefined ? {} : body, actor, response);
      if (!(reply instanceof Promise)) return this.answer(exchange, reply);
      reply.then(
        (later) => this.answer(exchange, later),
        (error: unknown) => this.fail(exchange, error),
      );
    } catch (error) {
      this.fail(exchange, error);
    }
  }

  private fail(exchange: Exchange, error: unknown): void {
    this.answer(exchange, this.replyTo(error, exchange.route.name));
  }

  private answer(exchange: Exchange, reply: TextReply | undefined): void {
    if (reply && this.answered.push([exchange, reply]) === 1) process.nextTick(this.sendAnswered);
  }

  private readonly sendAnswered = (): void => {
    const answered = this.answered.splice(0);
    for (const [{ response }, reply] of answered) sendText(response, reply);
    const nowMs = performance.now();
    let elapsedMs: number[] = [];
    answered.forEach(([{ route, startMs }, { status }], at) => {
      elapsedMs.push(nowMs - startMs);
      const next = answered[at + 1];
      if (next?.[0].route === route && next[1].status === status) return;
      this.onAnswered(route.name, status, elapsedMs);
      elapsedMs = [];
    });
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

/** Any other form of the header leaves the request to a session's cookie. */
function isUsual({ headers }: IncomingMessage): boolean {
  const { authorization = '' } = headers;
  return /^Bearer \S+$/.test(authorization) && Number(headers['content-length']) <= MAX_BODY_BYTES;
}
