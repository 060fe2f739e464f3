import type { NextFunction, Request, Response } from 'express';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Decision } from '../types/decision';
import type { AnyLimiter } from '../types/remote';
import { callbackStyle } from './http/callback-style';
import { findDecision } from './http/charges';
import { EXPRESS } from './http/node-frameworks';
import type { HttpOptions, RejectionOption } from './http/options';
import { PROBLEM_CONTENT_TYPE, RequestLimiter } from './http/request-limiter';

export * from './http/public';

export type RateLimitOptions<Name extends string = string> = HttpOptions<Name, Request> &
  RejectionOption<Request, Response>;

/** Express's own `RequestHandler` would cost the route's later handlers the types of their parameters. */
export type Middleware = (
  request: IncomingMessage,
  response: ServerResponse,
  next: NextFunction,
) => void;

/** Middleware for an app, a router or one route. */
export function rateLimit<Name extends string>(
  limiter: AnyLimiter<Name>,
  options: RateLimitOptions<NoInfer<Name>>,
): Middleware {
  const requestLimiter = new RequestLimiter<Request, Response>(limiter, EXPRESS, options);
  return callbackStyle(requestLimiter, ({ problem, decision }, request, response) => {
    response.statusCode = problem.status;
    if (decision && options.onRejected) return options.onRejected(decision, request, response);
    return response.setHeader('content-type', PROBLEM_CONTENT_TYPE).end(JSON.stringify(problem));
  }) as unknown as Middleware;
}

/** The request's latest decision, or that of one policy, as for `settle`. */
export function decisionOf(request: IncomingMessage, policy?: string): Decision | undefined {
  return findDecision(EXPRESS.charges.get(request), policy);
}
