import { isPending, type Awaitable } from './awaitable';
import type { Rejection, RequestLimiter, RequestResult } from './request-limiter';

type Next = (error?: Error) => void;

/** Both frameworks read `next(undefined)` as a pass, so a failure must never be falsy. */
const failure = (error: unknown): Error => (error as Error) || new Error('Rate limit failed');

/** A middleware or hook that calls `next` or answers at once, unless it has to wait. */
export function callbackStyle<Request, Response>(
  requestLimiter: RequestLimiter<Request, Response>,
  refuse: (refusal: Rejection, request: Request, response: Response) => unknown,
): (request: Request, response: Response, next: Next) => void {
  async function act(
    pending: Awaitable<RequestResult>,
    request: Request,
    response: Response,
    next: Next,
  ): Promise<void> {
    try {
      const verdict = isPending(pending) ? await pending : pending;
      if (verdict === 'pass') next();
      else if (verdict === 'ended') requestLimiter.releaseAll(request);
      else await refuse(verdict, request, response);
    } catch (error) {
      next(failure(error));
    }
  }

  return (request, response, next) => {
    let verdict: Awaitable<RequestResult>;
    try {
      verdict = requestLimiter.check(request, response);
    } catch (error) {
      return next(failure(error));
    }
    if (verdict === 'pass') next();
    else void act(verdict, request, response, next);
  };
}
