import { Catch, HttpException, type ArgumentsHost, type ExceptionFilter } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { isDatabaseUnavailable } from '../database/unavailable';
import type { Logger } from '../logger';
import { Problem } from '../problem';

/** Turns whatever a request threw into a problem document. Internal detail goes only to the log. */
@Catch()
export class ProblemFilter implements ExceptionFilter {
  constructor(private readonly logger: Logger) {}

  catch(error: unknown, host: ArgumentsHost): void {
    const http = host.switchToHttp();
    this.answer(error, http.getRequest(), http.getResponse());
  }

  answer(error: unknown, request: FastifyRequest, reply: FastifyReply): void {
    const problem = this.toProblem(error, request);
    if (reply.raw.headersSent) return void reply.raw.destroy();
    void reply
      .status(problem.status)
      .headers(problem.options.headers ?? {})
      .type('application/problem+json')
      .send(JSON.stringify(problem.toDocument()));
  }

  private toProblem(error: unknown, request: FastifyRequest): Problem {
    if (error instanceof Problem) return error;
    const status =
      error instanceof HttpException
        ? error.getStatus()
        : (error as { statusCode?: number } | undefined)?.statusCode;
    if (status === 413) {
      return new Problem(
        413,
        `The body is larger than this route's limit of ${request.routeOptions.bodyLimit.toLocaleString('en')} bytes`,
      );
    }
    if (status && status < 500) return new Problem(status, (error as Error).message);

    const { id: requestId, method, routeOptions } = request;
    return problemOf(error, { requestId, method, route: routeOptions.url }, this.logger);
  }
}

/** What is not a Problem already is logged, with the request that it came from. */
export function problemOf(
  error: unknown,
  request: { requestId: string; method?: string; route: string | undefined },
  logger: Logger,
): Problem {
  if (error instanceof Problem) return error;
  logger.error({ err: error, ...request }, 'A request failed');
  return isDatabaseUnavailable(error)
    ? new Problem(503, 'The database is not available. Try again shortly', {
        headers: { 'retry-after': '1' },
      })
    : new Problem(
        500,
        `Something went wrong. The server's log has the cause, under ${request.requestId}`,
      );
}
