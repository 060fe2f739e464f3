import type { FastifyReply, FastifyRequest } from 'fastify';
import type { Decision } from '../types/decision';
import type { AnyLimiter } from '../types/remote';
import { callbackStyle } from './http/callback-style';
import { findDecision } from './http/charges';
import { FASTIFY } from './http/node-frameworks';
import type { HttpOptions, RejectionOption } from './http/options';
import { PROBLEM_CONTENT_TYPE, RequestLimiter } from './http/request-limiter';

export * from './http/public';

export type RateLimitOptions<Name extends string = string> = HttpOptions<Name, FastifyRequest> &
  RejectionOption<FastifyRequest, FastifyReply>;

/** A hook for an app, a plugin or one route: `onRequest`, or `preHandler` to read the body. */
export function rateLimit<Name extends string>(
  limiter: AnyLimiter<Name>,
  options: RateLimitOptions<NoInfer<Name>>,
): (request: FastifyRequest, reply: FastifyReply, done: (error?: Error) => void) => void {
  const requestLimiter = new RequestLimiter<FastifyRequest, FastifyReply>(
    limiter,
    FASTIFY,
    options,
  );
  return callbackStyle(requestLimiter, ({ problem, decision }, request, reply) => {
    reply.code(problem.status);
    if (decision && options.onRejected) return options.onRejected(decision, request, reply);
    // As text, so that a route's own response schema cannot strip its fields.
    return void reply.type(PROBLEM_CONTENT_TYPE).send(JSON.stringify(problem));
  });
}

/** The request's latest decision, or that of one policy, as for `settle`. */
export function decisionOf(request: FastifyRequest, policy?: string): Decision | undefined {
  return findDecision(FASTIFY.charges.get(request), policy);
}
