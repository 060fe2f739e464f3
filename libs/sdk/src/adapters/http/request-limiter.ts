import { rejectionProblem, type Problem } from '@spillway/contracts';
import type { Decision } from '../../types/decision';
import type { ChargeOptions, TakeRequest, WaitOptions } from '../../types/limiter';
import type { AnyLimiter } from '../../types/remote';
import { andThen, isPending, type Awaitable } from './awaitable';
import { addCharge, stillOwed, type Handling, type Owed, type RequestCharge } from './charges';
import { checkOptions } from './check-options';
import type { Framework } from './framework';
import { setLimitHeaders } from './limit-headers';
import type { HttpOptions } from './options';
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
  private readonly handling: Handling;
  private readonly readWait: ((request: Request) => Awaitable<WaitOptions>) | undefined;

  constructor(
    private readonly limiter: AnyLimiter,
    private readonly framework: Framework<Request, Response>,
    options: HttpOptions<string, Request>,
  ) {
    checkOptions(limiter, options);
    const limits = options.limits ?? [options];
    this.readers = limits.map((limit) => limitReader(limiter, framework, limit));
    this.skip = options.skip;
    this.handling = { headers: options.headers, holdUntil: options.holdUntil, wait: undefined };
    this.readWait = waitReader(options);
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

  /** For a request that has ended and will reach no handler, which its slots may be waiting for. */
  releaseAll(request: Request): void {
    for (const { decision } of this.framework.charges.get(request) ?? []) decision.release();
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
    const { handling } = this;
    if (!this.readWait) return this.charge(request, response, { takes: wanted, handling });
    return andThen(this.readWait(request), (wait) =>
      this.charge(request, response, { takes: wanted, handling: { ...handling, wait } }),
    );
  }

  private charge(request: Request, response: Response, wanted: Owed): Awaitable<RequestResult> {
    const { framework, limiter } = this;
    const earlier = framework.charges.get(request);
    // They are all stated anew, so that nothing is left of a charge that this one replaces.
    if (earlier && framework.removeHeader)
      setLimitHeaders(framework.removeHeader, response, earlier);
    const owed = earlier ? stillOwed(framework.charges, request, limiter, wanted) : wanted;
    const { takes, handling } = owed;
    const first = takes[0];
    if (!first) {
      if (framework.setHeader) setLimitHeaders(framework.setHeader, response, earlier!);
      return 'pass';
    }
    const decision =
      takes.length === 1 &&
      limiter.takeNow(first.policy, first.key, optionsOf(first, handling.wait));
    if (decision) return this.conclude(request, response, owed, decision);
    return this.wait(request, response, owed);
  }

  private async wait(request: Request, response: Response, owed: Owed): Promise<RequestResult> {
    const { framework } = this;
    if (framework.hasEnded(request, response)) return 'ended';
    let waiting: AbortController | undefined = new AbortController();
    framework.onEnd(request, response, () => waiting?.abort());
    let decision: Decision;
    try {
      decision = await this.limiter.takeAll(owed.takes, {
        ...owed.handling.wait,
        signal: waiting.signal,
      });
    } catch (error) {
      if (waiting.signal.aborted) return 'ended';
      throw error;
    } finally {
      // Aborting builds an error with a stack, which is too expensive to do after every response.
      waiting = undefined;
    }
    if (framework.hasEnded(request, response)) return abandon(decision);
    return this.conclude(request, response, owed, decision);
  }

  private conclude(
    request: Request,
    response: Response,
    { takes, handling }: Owed,
    decision: Decision,
  ): RequestResult {
    const { framework, limiter } = this;
    const charge = { limiter, takes, decision, handling };
    if (decision.held && !this.holdUntilEnd(request, response, charge)) return abandon(decision);

    const charges = addCharge(framework.charges, request, charge);
    if (framework.setHeader) setLimitHeaders(framework.setHeader, response, charges);
    return decision.allowed ? 'pass' : { problem: rejectionProblem(decision), decision };
  }

  /** False for a client that has already left, whose slot would never be freed. */
  private holdUntilEnd(request: Request, response: Response, charge: RequestCharge): boolean {
    const { framework } = this;
    if (framework.hasEnded(request, response)) return false;
    framework.onEnd(request, response, () => {
      if (charge.handling.holdUntil !== 'handler') return charge.decision.release();
      framework.afterHandler(response, () => charge.decision.release());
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
