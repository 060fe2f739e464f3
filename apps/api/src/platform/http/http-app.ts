import type { DynamicModule } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter, type NestFastifyApplication } from '@nestjs/platform-fastify';
import type { FastifyInstance, FastifyServerOptions } from 'fastify';
import { z } from 'zod';
import type { Logger } from '../logger';
import type { Settings } from '../settings';
import { readBodies } from './bodies';
import { ProblemFilter } from './problem.filter';
import { faultInWords } from './validation-words';
import { ValidationPipe } from './validation.pipe';

export const API_PREFIX = '/api/v1';
/** Room for the longest key, percent-encoded. */
const MAX_PATH_PARAMETER_LENGTH = 8192;
const REQUEST_TIMEOUT_MS = 5 * 60_000;

/** The console's files replace these where they need to. */
export const DEFAULT_HEADERS = {
  'cache-control': 'no-store',
  'content-security-policy': "default-src 'none'; frame-ancestors 'none'",
  'x-content-type-options': 'nosniff',
};

/** By route and not by URL, which may hold a customer's key. */
function logRequests(fastify: FastifyInstance, logger: Logger): void {
  fastify.addHook(
    'onResponse',
    ({ id, method, routeOptions }, { statusCode, elapsedTime }, done) => {
      logger.debug(
        {
          requestId: id,
          method,
          route: routeOptions.url,
          status: statusCode,
          elapsedMs: elapsedTime,
        },
        'Answered a request',
      );
      done();
    },
  );
}

export async function createHttpApp(
  root: DynamicModule,
  settings: Settings,
  logger: Logger,
): Promise<NestFastifyApplication> {
  z.config({ customError: faultInWords });
  const problems = new ProblemFilter(logger);
  const adapter = new FastifyAdapter({
    trustProxy: settings.trustedProxies.length > 0 && settings.trustedProxies,
    requestTimeout: REQUEST_TIMEOUT_MS,
    return503OnClosing: false,
    routerOptions: { maxParamLength: MAX_PATH_PARAMETER_LENGTH },
    frameworkErrors: (error, request, reply) => problems.answer(error, request, reply),
  } satisfies FastifyServerOptions);
  const fastify: FastifyInstance = adapter.getInstance();
  readBodies(fastify);
  fastify.addHook('onRequest', (_request, reply, done) => {
    void reply.headers(DEFAULT_HEADERS);
    done();
  });
  if (settings.logLevel === 'debug') logRequests(fastify, logger);

  const app = await NestFactory.create<NestFastifyApplication>(root, adapter, {
    abortOnError: false,
    bodyParser: false,
    logger: {
      log: () => {},
      warn: (message: unknown) => logger.warn(String(message)),
      error: (err: unknown) => logger.debug({ err }, 'Nest reported an error'),
    },
  });
  app.setGlobalPrefix(API_PREFIX, { exclude: ['healthz', 'readyz', 'metrics'] });
  app.useGlobalPipes(new ValidationPipe());
  app.useGlobalFilters(problems);
  return app;
}
