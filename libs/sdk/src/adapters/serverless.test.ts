import serverlessExpress from '@codegenie/serverless-express';
import { Controller, Get, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import express from 'express';
import fastify from 'fastify';
import { Hono } from 'hono';
import { handle } from 'hono/aws-lambda';
import serverlessHttp from 'serverless-http';
import { describe, expect, it, onTestFinished } from 'vitest';
import { createLimiter, type Limiter } from '../index';
import * as forExpress from './express';
import * as forFastify from './fastify';
import * as forFetch from './fetch';
import * as forNest from './nestjs';

type Lambda = (event: any, context: any) => Promise<any>;
const options = { policy: 'api', key: { header: 'X-Customer' } };

/** Each app answers with the number of slots that are taken. */
const slotsOf = (limiter: Limiter) => String(limiter.stats().policies[0]!.unreleased);

const expressApp = (limiter: Limiter) =>
  express().get('/', forExpress.rateLimit(limiter, options), (_, response) => {
    response.send(slotsOf(limiter));
  });

const fastifyApp = (limiter: Limiter) =>
  fastify().get('/', { onRequest: forFastify.rateLimit(limiter, options) }, () => slotsOf(limiter));

async function nestApp(limiter: Limiter) {
  @Controller()
  class Routes {
    @Get()
    get() {
      return slotsOf(limiter);
    }
  }
  @Module({
    imports: [forNest.SpillwayModule.forRoot({ limiter, rateLimit: options })],
    controllers: [Routes],
  })
  class Root {}
  const app = express();
  await (await NestFactory.create(Root, new ExpressAdapter(app), { logger: false })).init();
  return app;
}

const LAMBDAS: Record<string, (limiter: Limiter) => Lambda | Promise<Lambda>> = {
  'Express under serverless-express': (limiter) => serverlessExpress({ app: expressApp(limiter) }),
  'NestJS under serverless-express': async (limiter) =>
    serverlessExpress({ app: await nestApp(limiter) }),
  'Express under serverless-http': (limiter) => serverlessHttp(expressApp(limiter)),
  // This is how @fastify/aws-lambda calls an app.
  'Fastify under inject': (limiter) => {
    const app = fastifyApp(limiter);
    return ({ headers }) => app.inject({ url: '/', headers });
  },
  'Hono on Lambda': (limiter) =>
    handle(
      new Hono()
        .use(forFetch.rateLimitMiddleware(limiter, options))
        .get('/', (context) => context.text(slotsOf(limiter))),
    ),
};

const gatewayEvent = (customer: string) => ({
  version: '2.0',
  routeKey: '$default',
  rawPath: '/',
  rawQueryString: '',
  headers: { host: 'shop.test', 'x-customer': customer },
  requestContext: {
    domainName: 'shop.test',
    http: { method: 'GET', path: '/', sourceIp: '192.0.2.1' },
  },
});

describe.each(Object.entries(LAMBDAS))('%s', (_, lambdaOf) => {
  async function start(policy: object) {
    const policies = { api: { capacity: 5, refill: 1, per: '1h', ...policy } };
    const limiter = createLimiter({ url: '', policies });
    onTestFinished(() => limiter.close());
    const lambda = await lambdaOf(limiter);
    return { limiter, invoke: (customer = 'acme') => lambda(gatewayEvent(customer), {}) };
  }

  it('frees the slot of each request before the next', async () => {
    const { invoke } = await start({ maxConcurrent: 2 });
    for (let turn = 0; turn < 5; turn++) {
      expect(await invoke()).toMatchObject({ statusCode: 200, body: '1' });
    }
    const { statusCode, headers, body } = await invoke();
    expect([statusCode, JSON.parse(body).reason]).toEqual([429, 'exhausted']);
    expect(headers.ratelimit).toMatch(/^"api";r=0;/);
  });

  it('holds a request that waits for its token', async () => {
    const { invoke } = await start({ capacity: 1, per: '50ms', whenEmpty: 'wait', maxWait: '1m' });
    const answers = await Promise.all([invoke(), invoke()]);
    expect(answers.map(({ statusCode }) => statusCode)).toEqual([200, 200]);
  });

  it.each(['müller', '東京', '50%', 'a%20b'])(
    'takes the key %s, which the gateway has decoded',
    async (key) => {
      const { invoke, limiter } = await start({ capacity: 1 });
      limiter.takeNow('api', key);
      expect((await invoke(key)).statusCode).toBe(429);
    },
  );
});
