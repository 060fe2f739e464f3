import { Catch, Module, UseFilters, UseGuards } from '@nestjs/common';
import { IoAdapter } from '@nestjs/platform-socket.io';
import { WsAdapter } from '@nestjs/platform-ws';
import { MessageBody, SubscribeMessage, WebSocketGateway } from '@nestjs/websockets';
import { until } from '@spillway/testbed';
import { once } from 'node:events';
import { io } from 'socket.io-client';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { WebSocket } from 'ws';
import { createLimiter } from '../index';
import {
  contextOf,
  RateLimit,
  RateLimitDecision,
  RateLimitException,
  SpillwayModule,
} from './nestjs';
import { startNest } from './testing/servers';

const key = { header: 'X-Customer' };
const headers = { 'x-customer': 'acme', 'x-forwarded-for': '192.0.2.7' };
const answer = (data: unknown) => ({ event: 'answer', data });
const caught = vi.fn();
const disconnected = vi.fn();
let finishRender: (value: unknown) => void;

@Catch(RateLimitException)
class OwnFilter {
  catch = caught;
}

@WebSocketGateway()
class Chat {
  handleDisconnect = disconnected;

  @SubscribeMessage('ping')
  ping() {
    return answer('pong');
  }

  @SubscribeMessage('say')
  @RateLimit({
    policy: 'letters',
    key,
    cost: (request) => contextOf(request)!.switchToWs().getData().length,
  })
  say(@MessageBody() _: string, @RateLimitDecision('letters') decision: any) {
    return answer(decision.remaining);
  }

  @SubscribeMessage('work')
  @RateLimit({ policy: 'single', key })
  work(@MessageBody() forEver: boolean) {
    return forEver ? new Promise(() => {}) : answer('done');
  }

  @SubscribeMessage('render')
  @RateLimit({ policy: 'single', key, holdUntil: 'handler' })
  render() {
    return new Promise((resolve) => (finishRender = resolve));
  }

  @SubscribeMessage('private')
  @UseGuards({ canActivate: () => false })
  @RateLimit({ policy: 'single', key })
  private() {}

  @SubscribeMessage('filtered')
  @UseFilters(OwnFilter)
  @RateLimit({ policy: 'letters', key, cost: 99 })
  filtered() {}
}

type Heard = (event: string, data: unknown) => void;

async function connectIo(url: string, heard: Heard) {
  const socket = io(url, { extraHeaders: headers, forceNew: true }).onAny(heard);
  await new Promise<void>((connected) => socket.once('connect', connected));
  return {
    send: (event: string, data: unknown) => socket.emit(event, data),
    close: () => socket.close(),
  };
}

async function connectWs(url: string, heard: Heard) {
  const socket = new WebSocket(url, { headers });
  socket.on('message', (text) => heard(JSON.parse(`${text}`).event, JSON.parse(`${text}`).data));
  await once(socket, 'open');
  const send = (event: string, data: unknown) => socket.send(JSON.stringify({ event, data }));
  return { send, close: () => socket.close() };
}

describe.each([
  ['Socket.IO', 'express', IoAdapter, connectIo],
  ['Socket.IO', 'fastify', IoAdapter, connectIo],
  ['ws', 'express', WsAdapter, connectWs],
  ['ws', 'fastify', WsAdapter, connectWs],
] as const)('a NestJS gateway with %s on %s', (_, platform, Adapter, connect) => {
  async function start() {
    const limit = { capacity: 5, refill: 1, per: '1h' };
    const policies = { app: limit, letters: limit, single: { ...limit, maxConcurrent: 1 } };
    const limiter = createLimiter({ url: '', policies, now: () => 0 });
    @Module({
      imports: [SpillwayModule.forRoot({ limiter, rateLimit: { policy: 'app' } })],
      providers: [Chat],
    })
    class Root {}
    const { url, app } = await startNest(platform, Root, true, (app) =>
      app.useWebSocketAdapter(new Adapter(app)),
    );
    let deliver: Heard = () => {};
    const client = await connect(url, (event, data) => deliver(event, data));
    onTestFinished(() => (client.close(), app.getHttpServer().closeAllConnections(), app.close()));
    const ask = (event: string, data?: unknown) =>
      new Promise<any>((resolve) => {
        deliver = (event, data) => resolve({ event, data });
        client.send(event, data);
      });
    return { ask, client, limiter, slots: () => limiter.stats().policies[2]!.unreleased };
  }

  it("charges each message to the app's limit, by the address that the platform trusts", async () => {
    const { ask, limiter } = await start();
    for (let turn = 0; turn < 5; turn++) expect(await ask('ping')).toEqual(answer('pong'));
    expect(await ask('ping')).toEqual({
      event: 'exception',
      data: {
        status: 'error',
        message: 'The limit "app" is used up. Try again in 3600 s.',
        cause: { pattern: 'ping' },
        code: 'RATE_LIMITED',
        policy: 'app',
        reason: 'exhausted',
        retryAfterMs: 3_600_000,
      },
    });
    expect(limiter.takeNow('app', '192.0.2.7')?.allowed).toBe(false);
  });

  it('reads the key from the handshake, and the cost from the message', async () => {
    const { ask, limiter } = await start();
    expect(await ask('say', 'abc')).toEqual(answer(2));
    expect((await ask('say', 'abc')).data.policy).toBe('letters');
    expect(limiter.takeNow('letters', 'acme')?.remaining).toBe(1);
  });

  it('holds a slot until the handler ends, or its client leaves', async () => {
    const { ask, client, slots } = await start();
    expect([await ask('work'), await ask('work')]).toEqual([answer('done'), answer('done')]);
    client.send('work', true);
    expect((await ask('work')).data.reason).toBe('concurrency');
    client.close();
    await until('the slot', () => slots() === 0);
  });

  it('holds a slot after its client has left, if told to', async () => {
    const { ask, client, slots } = await start();
    client.send('render', null);
    expect((await ask('work')).data.reason).toBe('concurrency');
    disconnected.mockClear();
    client.close();
    await until('the client to leave', () => disconnected.mock.calls.length);
    expect(slots()).toBe(1);
    finishRender(undefined);
    await until('the slot', () => slots() === 0);
  });

  it('frees the slot of a message that a later guard refuses', async () => {
    const { ask, slots } = await start();
    const timers = vi.spyOn(globalThis, 'setTimeout');
    onTestFinished(() => timers.mockRestore());
    expect([(await ask('private')).event, slots()]).toEqual(['exception', 1]);
    for (const [run, ms] of timers.mock.calls) if (ms === 5000) run();
    expect(slots()).toBe(0);
  });

  it("gives way to the gateway's own filter", async () => {
    caught.mockClear();
    (await start()).client.send('filtered', null);
    await until('the filter', () => caught.mock.calls[0]?.[0].decision.reason === 'too-costly');
  });
});
