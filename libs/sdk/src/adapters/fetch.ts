import type { Decision } from '../types/decision';
import type { AnyLimiter } from '../types/remote';
import { andThen, type Awaitable } from './http/awaitable';
import { findDecision } from './http/charges';
import { mistake } from './http/check-options';
import { Exchange, fetchFramework } from './http/fetch-exchange';
import type { Framework } from './http/framework';
import { headerAsSent } from './http/hono-lambda';
import type { HttpOptions } from './http/options';
import { PROBLEM_CONTENT_TYPE, RequestLimiter } from './http/request-limiter';

export * from './http/public';

/** `Source` is what the options' functions are given: a Request, or a middleware's context. */
export type RateLimitOptions<Name extends string = string, Source = Request> = HttpOptions<
  Name,
  Source
> & {
  /** Answers a rejected request in place of the problem document. The headers are added to it. */
  onRejected?: ((decision: Decision, source: Source) => Awaitable<Response>) | undefined;
};

/** What nginx logs for a client that left. Nobody receives it. */
const CLIENT_CLOSED_REQUEST = 499;

const FETCH = fetchFramework((request: Request) => request);
const HONO: Framework<MiddlewareContext, Exchange> = {
  ...fetchFramework((context: MiddlewareContext) => context.req.raw),
  header: ({ req, env }, name) => headerAsSent(req.raw.headers.get(name) ?? undefined, env),
};

interface ProblemInit {
  status: 400 | 429;
  headers: Record<string, string>;
}

/** Returns what charges a request, and gives the answer to one that may not pass. */
function refuser<Source>(
  limiter: AnyLimiter,
  options: RateLimitOptions<string, Source>,
  framework: Framework<Source, Exchange>,
  respond: (source: Source, body: string, init: ProblemInit) => Response,
): (source: Source, exchange: Exchange) => Awaitable<Response | undefined> {
  const requestLimiter = new RequestLimiter(limiter, framework, options);
  const headers = { 'content-type': PROBLEM_CONTENT_TYPE };
  return (source, exchange) =>
    andThen(requestLimiter.check(source, exchange), (verdict) => {
      if (verdict === 'pass') return undefined;
      if (verdict === 'ended') return new Response(null, { status: CLIENT_CLOSED_REQUEST });
      const { problem, decision } = verdict;
      if (decision && options.onRejected) return ownAnswer(options.onRejected(decision, source));
      return respond(source, JSON.stringify(problem), { status: decision ? 429 : 400, headers });
    });
}

/** Anything but a Response would let the request through. */
function ownAnswer(answer: Awaitable<Response>): Awaitable<Response> {
  return andThen(answer, (response) => {
    if (!response) throw mistake('onRejected: must return a Response');
    return response;
  });
}

/** Returns a wrapper for handlers that take a Request and return a Response, as in Next.js. */
export function rateLimit<Name extends string>(
  limiter: AnyLimiter<Name>,
  options: RateLimitOptions<NoInfer<Name>>,
): <Incoming extends Request, Rest extends unknown[]>(
  handler: (request: Incoming, ...rest: Rest) => Awaitable<Response>,
) => (request: Incoming, ...rest: Rest) => Promise<Response> {
  const refuse = refuser(limiter, options, FETCH, (_, body, init) => new Response(body, init));
  return (handler) =>
    async (request, ...rest) => {
      const exchange = new Exchange(request);
      try {
        const response = (await refuse(request, exchange)) ?? (await handler(request, ...rest));
        return exchange.complete(response, FETCH.charges.get(request));
      } catch (error) {
        exchange.end();
        throw error;
      }
    };
}

/** The part of Hono's context that the middleware uses. */
export interface MiddlewareContext {
  req: { raw: Request };
  res: Response;
  env?: unknown;
  /** It keeps the headers that earlier middleware has set. */
  newResponse(body: string, init: ProblemInit): Response;
}

/** Middleware for Hono. The options' functions are given the context. */
export function rateLimitMiddleware<Name extends string, Context extends MiddlewareContext>(
  limiter: AnyLimiter<Name>,
  options: RateLimitOptions<NoInfer<Name>, Context>,
): (context: Context, next: () => Promise<void>) => Promise<Response | undefined> {
  const refuse = refuser<Context>(limiter, options, HONO, (context, body, init) =>
    context.newResponse(body, init),
  );
  return async (context, next) => {
    const exchange = new Exchange(context.req.raw);
    try {
      const refusal = await refuse(context, exchange);
      if (refusal) return exchange.complete(refusal, HONO.charges.get(context));
      await next();
      const response = exchange.complete(context.res, HONO.charges.get(context));
      // Hono copies whatever is assigned, which turns a plain body into a stream.
      if (response !== context.res) context.res = response;
      return undefined;
    } catch (error) {
      exchange.end();
      throw error;
    }
  };
}

/** The request's latest decision, or that of one policy, as for `settle`. */
export function decisionOf(
  source: Request | MiddlewareContext,
  policy?: string,
): Decision | undefined {
  return findDecision(
    'req' in source ? HONO.charges.get(source) : FETCH.charges.get(source),
    policy,
  );
}
