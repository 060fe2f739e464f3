import { getRequestListener } from '@hono/node-server';
import { Controller, Get, Module, Param, type INestApplication } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import express from 'express';
import fastify from 'fastify';
import { Hono } from 'hono';
import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { onTestFinished } from 'vitest';
import type { Decision, Limiter } from '../../index';
import * as forExpress from '../express';
import * as forFastify from '../fastify';
import * as forFetch from '../fetch';
import * as forNest from '../nestjs';

/** One route, `GET /:name`, behind a limit on the app and perhaps one of its own. */
export interface App {
  limiter: Limiter;
  global: any;
  route?: any;
  trustProxy?: boolean;
  handle(name: string, decision: Decision | undefined): string | Promise<string>;
}

export async function listen(server: Server): Promise<string> {
  if (!server.listening) await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** A header of any framework's request or context. */
export const headerOf = (source: any, name: string): string | undefined =>
  source.req?.header?.(name) ?? source.headers?.get?.(name) ?? source.headers?.[name];

const PASS = { policy: 'api', key: () => 'unused', skip: () => true };

function serveExpress({ limiter, global, route = PASS, trustProxy, handle }: App) {
  const app = express().set('trust proxy', trustProxy ? 'loopback' : false);
  app.use(forExpress.rateLimit(limiter, global));
  app.get('/:name', forExpress.rateLimit(limiter, route), async (request, response) => {
    response.send(await handle(request.params.name, forExpress.decisionOf(request)));
  });
  return listen(createServer(app));
}

async function serveFastify({ limiter, global, route = PASS, trustProxy, handle }: App) {
  const app = fastify({ trustProxy: trustProxy ? 'loopback' : false });
  app.addHook('onRequest', forFastify.rateLimit(limiter, global));
  app.get<{ Params: { name: string } }>(
    '/:name',
    { preHandler: forFastify.rateLimit(limiter, route) },
    async (request) => handle(request.params.name, forFastify.decisionOf(request)),
  );
  await app.ready();
  return listen(app.server);
}

export async function startNest(
  platform: 'express' | 'fastify',
  module: any,
  trustProxy = false,
  prepare?: (app: INestApplication) => unknown,
) {
  const trusted = trustProxy ? 'loopback' : false;
  const adapter =
    platform === 'express'
      ? new ExpressAdapter(express().set('trust proxy', trusted))
      : new FastifyAdapter({ trustProxy: trusted });
  const app = await NestFactory.create(module, adapter, { logger: false, abortOnError: false });
  prepare?.(app);
  await app.listen(0, '127.0.0.1');
  return { app, url: await listen(app.getHttpServer()) };
}

const serveNest =
  (platform: 'express' | 'fastify') =>
  async ({ limiter, global, route = PASS, trustProxy, handle }: App) => {
    @Controller()
    class Routes {
      @Get(':name')
      @forNest.RateLimit(route)
      get(@Param('name') name: string, @forNest.RateLimitDecision() decision: any) {
        return handle(name, decision);
      }
    }
    @Module({
      imports: [forNest.SpillwayModule.forRoot({ limiter, rateLimit: global })],
      controllers: [Routes],
    })
    class Root {}
    return (await startNest(platform, Root, trustProxy)).url;
  };

const answer = async (handle: App['handle'], request: Request) =>
  new Response(await handle(new URL(request.url).pathname.slice(1), forFetch.decisionOf(request)));

function listenHono(app: Hono) {
  app.onError((_, context) => context.text('failed', 500));
  return listen(createServer(getRequestListener(app.fetch, { overrideGlobalObjects: false })));
}

function serveHonoMiddleware({ limiter, global, route = PASS, handle }: App) {
  const app = new Hono().use(forFetch.rateLimitMiddleware(limiter, global));
  app.get('/:name', forFetch.rateLimitMiddleware(limiter, route), (context) =>
    answer(handle, context.req.raw),
  );
  return listenHono(app);
}

function serveFetchHandler({ limiter, global, route = PASS, handle }: App) {
  const inner = forFetch.rateLimit(limiter, route)((request) => answer(handle, request));
  const handler = forFetch.rateLimit(limiter, global)(inner);
  return listenHono(new Hono().get('/:name', (context) => handler(context.req.raw)));
}

/** Those that know a client's address. */
export const NODE_SERVERS = {
  Express: serveExpress,
  Fastify: serveFastify,
  'NestJS on Express': serveNest('express'),
  'NestJS on Fastify': serveNest('fastify'),
};

export const SERVERS = {
  ...NODE_SERVERS,
  'Hono middleware': serveHonoMiddleware,
  'a fetch handler in Hono': serveFetchHandler,
};
