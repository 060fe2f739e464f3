import { Catch, HttpException, type ArgumentsHost, type ExceptionFilter } from '@nestjs/common';
import type { Decision } from '../../types/decision';
import { PROBLEM_CONTENT_TYPE } from '../http/request-limiter';

/** Thrown for a refused request, so that an exception filter can answer in its own way. */
export class RateLimitException extends HttpException {
  constructor(
    problem: { status: number; detail: string },
    /** Absent when the header that holds the key was missing. */
    readonly decision?: Decision,
  ) {
    super(problem, problem.status);
    this.message = problem.detail;
  }

  /** What GraphQL sends beside the message. */
  get extensions(): object {
    const { decision } = this;
    if (!decision) return { code: 'BAD_REQUEST' };
    const { policy, reason, retryAfterMs } = decision;
    return { code: 'RATE_LIMITED', policy, reason, retryAfterMs };
  }
}

/** What the responses of both platforms have in common. */
interface Reply {
  status(code: number): Reply;
  type(contentType: string): Reply;
  send(body: string): unknown;
}

/** Socket.IO's client has a namespace. That of `ws` has only `send`. */
interface GatewayClient {
  nsp?: object;
  emit(event: string, data: object): unknown;
  send(text: string): unknown;
}

/** In the form of Nest's own errors. The last argument is the message's name. */
function tellGatewayClient({ message, extensions }: RateLimitException, args: unknown[]): void {
  const client = args[0] as GatewayClient;
  const data = { status: 'error', message, cause: { pattern: args.at(-1) }, ...extensions };
  if (client.nsp) client.emit('exception', data);
  else client.send(JSON.stringify({ event: 'exception', data }));
}

/**
 * Nest's own filters would send the problem document as `application/json`, and call a rejection
 * an internal error in a gateway and under Apollo.
 */
export class ProblemFilter implements ExceptionFilter {
  catch(exception: RateLimitException, host: ArgumentsHost): void {
    const type = host.getType<string>();
    if (type === 'ws') return tellGatewayClient(exception, host.getArgs());
    if (type === 'graphql') {
      throw Object.assign(new Error(exception.message), { extensions: exception.extensions });
    }
    const reply = host.switchToHttp().getResponse<Reply>();
    reply
      .status(exception.getStatus())
      .type(PROBLEM_CONTENT_TYPE)
      .send(JSON.stringify(exception.getResponse()));
  }
}
Catch(RateLimitException)(ProblemFilter);
