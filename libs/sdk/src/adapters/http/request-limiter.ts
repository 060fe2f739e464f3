import { rejectionProblem, type Problem } from '@spillway/contracts';
import type { Decision } from '../../types/decision';
import type { ChargeOptions, TakeRequest, WaitOptions } from '../../types/limiter';
import type { AnyLimiter } from '../../types/remote';
import { andThen, isPending, type Awaitable } from './awaitable';
import { addCharge, stillOwed } from './charges';
import { checkOptions } from './check-options';
import type { Framework } from './framework';
import { setLimitHeaders } from './limit-headers';
import type { HeaderStyle, HttpOptions } from './options';
import { limitReader, MissingHeader, waitReader, type LimitReader } from './read-limit';

export const PROBLEM_CONTENT_TYPE = 'application/problem+json';

export interface Rejection {
  readonly problem: Problem;
  /** Absent when the request was refused before any limit was asked. */
  readonly decision?: Decision;
}

/** `ended`: the client has left, or something else has answered, so nothing more is to be done. */
export type RequestResult = 'pass' | 'ended' | Rejection;

/** The core of every adapter: it charges a request, sets the headers and frees the slot. */
export class RequestLimiter<Request, Response> {
  private readonly readers: LimitReader<Request>[];
  private readonly skip: HttpOptions<string, Request>['skip'];
  private readonly style: HeaderStyle;
  private readonly readWait: ((request: Request) => Awaitable<WaitOptions>) | undefined;
  private readonly holdsUntilHandler: boolean;

  constructor(
    private readonly limiter: AnyLimiter,
    private readonly framework: Framework<Request, Response>,
    options: HttpOptions<string, Request>,
  ) {
    checkOptions(limiter, options);
    const limits = options.limits ?? [options];
    this.readers = limits.map((limit) => limitReader(limiter, framework, limit));
    this.skip = options.skip;
    this.style = options.headers ?? 'standard';
    this.readWait = waitReader(options);
    this.holdsUntilHandler = options.holdUntil === 'handler';
  }

  check(request: Request, response: Response): Awaitable<RequestResult> {
    try {
      const verdict = this.skip
        ? andThen(this.skip(request), (isSkipped) =>
            isSkipped ? 'pass' : this.read(request, response, []),
          )
        : this.read(request, response, []);
      if (!isPending(verdict)) return verdict;
      return verdict.then(undefined, (error) => this.excuse(request, response, error));
    } catch (error) {
      return this.excuse(request, response, error);
    }
  }

  /** A client that has left has no address, and that is nobody's mistake. */
  private excuse(request: Request, response: Response, error: unknown): 'ended' {
    if (this.framework.hasEnded(request, response)) return 'ended';
    throw error;
  }

  /** Reads the limits that are not yet in `wanted`, then charges them all. */
  private read(
    request: Request,
    response: Response,
    wanted: TakeRequest[],
  ): Awaitable<RequestResult> {
    while (wanted.length < this.readers.length) {
      const take = this.readers[wanted.length]!(request);
      if (take instanceof MissingHeader) return refuseWithout(take);
      if (isPending(take)) {
        return andThen(take, (settled) => this.read(request, response, [...wanted, settled]));
      }
      wanted.push(take);
    }
    if (!this.readWait) return this.charge(request, response, wanted);
    return andThen(this.readWait(request), (how) => this.charge(request, response, wanted, how));
  }

  private charge(
    request: Request,
    response: Response,
    wanted: TakeRequest[],
    how?: WaitOptions,
  ): Awaitable<RequestResult> {
    const takes = stillOwed(this.framework.charges, request, this.limiter, wanted);
    const first = takes[0];
    if (!first) return 'pass';
    const decision =
      takes.length === 1 && this.limiter.takeNow(first.policy, first.key, optionsOf(first, how));
    if (decision) return this.conclude(request, response, takes, decision);
    return this.wait(request, response, takes, how);
  }

  private async wait(
    request: Request,
    response: Response,
    takes: TakeRequest[],
    how?: WaitOptions,
  ): Promise<RequestResult> {
    const { framework } = this;
    if (framework.hasEnded(request, response)) return 'ended';
    let waiting: AbortController | undefined = new AbortController();
    framework.onEnd(request, response, () => waiting?.abort());
    let decision: Decision;
    try {
      decision = await this.limiter.takeAll(takes, { ...how, signal: waiting.signal });
    } catch (error) {
      if (waiting.signal.aborted) return 'ended';
      throw error;
    } finally {
      // Aborting builds an error with a stack, which is too expensive to do after every response.
      waiting = undefined;
    }
    if (framework.hasEnded(request, response)) return abandon(decision);
    return this.conclude(request, response, takes, decision);
  }

  private conclude(
    request: Request,
    response: Response,
    takes: TakeRequest[],
    decision: Decision,
  ): RequestResult {
    const { framework, limiter, style } = this;
    if (decision.held && !this.holdUntilEnd(request, response, decision)) return abandon(decision);

    const charges = addCharge(framework.charges, request, { limiter, takes, decision, style });
    if (framework.setHeader) setLimitHeaders(framework.setHeader, response, charges);
    return decision.allowed ? 'pass' : { problem: rejectionProblem(decision), decision };
  }

  /** False for a client that has already left, whose slot would never be freed. */
  private holdUntilEnd(request: Request, response: Response, decision: Decision): boolean {
    const { framework } = this;
    if (framework.hasEnded(request, response)) return false;
    framework.onEnd(request, response, () => {
      if (!this.holdsUntilHandler || !framework.afterHandler) return decision.release();
      framework.afterHandler(response, () => decision.release());
    });
    return true;
  }
}

/** Unset where there are none, which spares the limiter checking their names. */
function optionsOf(take: TakeRequest, how: WaitOptions | undefined): ChargeOptions | undefined {
  if (how) return { ...take, ...how };
  const { cost, plan, parentKeys } = take;
  return cost === undefined && plan === undefined && parentKeys === undefined ? undefined : take;
}

function abandon(decision: Decision): 'ended' {
  decision.cancel();
  return 'ended';
}

function refuseWithout({ name }: MissingHeader): Rejection {
  const detail = `The ${name} header is required.`;
  return { problem: { type: 'about:blank', title: 'Bad Request', status: 400, detail } };
}
