import { ApolloDriver } from '@nestjs/apollo';
import { Module } from '@nestjs/common';
import {
  Args,
  GraphQLModule,
  Mutation,
  Query,
  ResolveField,
  Resolver,
  Subscription,
} from '@nestjs/graphql';
import { MercuriusDriver } from '@nestjs/mercurius';
import { until } from '@spillway/testbed';
import { createClient } from 'graphql-ws';
import { once } from 'node:events';
import { describe, expect, it, onTestFinished } from 'vitest';
import { WebSocket } from 'ws';
import { createLimiter } from '../index';
import { contextOf, RateLimit, RateLimitDecision, SkipRateLimit, SpillwayModule } from './nestjs';
import { startNest } from './testing/servers';

const typeDefs = `
  type Item { name: String, price: Int, stock: Int }
  type Query { items: [Item], health: String, search(first: Int): Int, hang: Int, render: Int }
  type Mutation { order: Int }
  type Subscription { news: String }`;
const key = { header: 'X-Customer' };
let finishRender: (pages: number) => void;

@Resolver('Item')
class Shop {
  @Query('items')
  items() {
    return [{ name: 'kettle' }, { name: 'teapot' }];
  }

  @ResolveField('price')
  price() {
    return 7;
  }

  @ResolveField('stock')
  @RateLimit({ policy: 'stock', key })
  stock() {
    return 1;
  }

  @Query('health')
  @SkipRateLimit()
  health() {
    return 'ok';
  }

  @Query('search')
  @RateLimit({ policy: 'app', key, cost: (request) => contextOf(request)!.getArgs()[1].first })
  search(@Args('first') _: number, @RateLimitDecision() decision: any) {
    return decision.remaining;
  }

  @Mutation('order')
  @RateLimit({ policy: 'single', key })
  order() {
    return 1;
  }

  @Query('hang')
  @RateLimit({ policy: 'single', key })
  hang() {
    return new Promise(() => {});
  }

  @Query('render')
  @RateLimit({ policy: 'single', key, holdUntil: 'handler' })
  render() {
    return new Promise((resolve) => (finishRender = resolve));
  }

  @Subscription('news')
  async *news() {
    yield { news: 'sale' };
  }
}

describe.each([
  ['Apollo', 'express', { driver: ApolloDriver, subscriptions: { 'graphql-ws': true } }],
  ['Mercurius', 'fastify', { driver: MercuriusDriver, subscription: true }],
] as const)('NestJS with %s', (_, platform, driver) => {
  async function start({
    enhancers = ['guards'],
    rateLimit = { policy: 'app', key } as object,
  } = {}) {
    const hourly = { refill: 1, per: '1h' };
    const policies = {
      app: { capacity: 5, ...hourly },
      stock: { capacity: 1, ...hourly },
      single: { capacity: 9, maxConcurrent: 1, ...hourly },
    };
    const limiter = createLimiter({ url: '', policies, now: () => 0 });
    @Module({
      imports: [
        SpillwayModule.forRoot({ limiter, rateLimit: rateLimit as never }),
        GraphQLModule.forRoot({ typeDefs, fieldResolverEnhancers: enhancers, ...driver } as never),
      ],
      providers: [Shop],
    })
    class Root {}
    const { url, app } = await startNest(platform, Root, true);
    onTestFinished(() => (app.getHttpServer().closeAllConnections(), app.close()));
    async function ask(
      query: string,
      headers: object = { 'x-customer': 'acme' },
      signal?: AbortSignal,
    ) {
      const response = await fetch(`${url}/graphql`, {
        method: 'POST',
        headers: { 'content-type': 'application/json', ...headers },
        body: JSON.stringify({ query }),
        signal,
      });
      return { ...((await response.json()) as any), headers: response.headers };
    }
    return { ask, url, limiter, app };
  }

  it("charges the app's limit for each root field, and refuses only those past it", async () => {
    const { ask } = await start();
    const first = await ask('{ health items { price } }');
    expect(first.headers.get('ratelimit')).toBe('"app";r=4;t=3600');

    const aliases = [...'abcde'].map((alias) => `${alias}: items { name }`).join(' ');
    const { data, errors, headers } = await ask(`{ health ${aliases} }`);
    expect(data).toMatchObject({ health: 'ok', d: [{}, {}], e: null });
    expect(errors).toMatchObject([
      {
        path: ['e'],
        message: 'The limit "app" is used up. Try again in 3600 s.',
        extensions: {
          code: 'RATE_LIMITED',
          policy: 'app',
          reason: 'exhausted',
          retryAfterMs: 3_600_000,
        },
      },
    ]);
    expect(headers.get('retry-after')).toBe('3600');
  });

  it("takes a cost from the arguments, in place of the app's", async () => {
    const { ask } = await start();
    expect((await ask('{ search(first: 3) }')).data).toEqual({ search: 2 });
  });

  it("limits a field's own resolver each time that it runs", async () => {
    const { data, errors } = await (await start()).ask('{ items { stock } }');
    expect(data.items).toEqual([{ stock: 1 }, { stock: null }]);
    expect(errors).toMatchObject([{ extensions: { policy: 'stock' } }]);
  });

  it('does not start with a limit that Nest would never run', async () => {
    await expect(start({ enhancers: [] })).rejects.toThrow(
      'Shop.stock needs fieldResolverEnhancers',
    );
  });

  it('names a missing header', async () => {
    expect((await (await start()).ask('{ items { name } }', {})).errors).toMatchObject([
      { message: 'The X-Customer header is required.', extensions: { code: 'BAD_REQUEST' } },
    ]);
  });

  it('holds a slot until the resolver ends, or its client leaves', async () => {
    const { ask, limiter } = await start();
    const slots = () => limiter.stats().policies[2]!.unreleased;
    expect((await ask('mutation { a: order b: order }')).data).toEqual({ a: 1, b: 1 });
    const leaving = new AbortController();
    ask('{ hang }', undefined, leaving.signal).catch(() => {});
    await until('the slot', () => slots() === 1);
    expect((await ask('mutation { order }')).errors[0].extensions.reason).toBe('concurrency');
    leaving.abort();
    await until('its release', () => slots() === 0);
  });

  it('holds a slot after its client has left, if told to', async () => {
    const { ask, limiter, app } = await start();
    const slots = () => limiter.stats().policies[2]!.unreleased;
    const left = once(app.getHttpServer(), 'request').then(([, response]) =>
      once(response, 'close'),
    );
    const leaving = new AbortController();
    ask('{ render }', undefined, leaving.signal).catch(() => {});
    await until('the slot', () => slots() === 1);
    leaving.abort();
    await left;
    expect(slots()).toBe(1);
    finishRender(1);
    await until('its release', () => slots() === 0);
  });

  it('limits subscriptions, by the address that the platform trusts', async () => {
    const { url, limiter } = await start({ rateLimit: { policy: 'app', cost: 3 } });
    const client = createClient({
      url: `${url.replace('http', 'ws')}/graphql`,
      webSocketImpl: class extends WebSocket {
        constructor(address: string, protocol: string) {
          super(address, protocol, { headers: { 'x-forwarded-for': '192.0.2.7' } });
        }
      },
    });
    onTestFinished(() => client.dispose());
    const subscribe = () =>
      client
        .iterate({ query: 'subscription { news }' })
        .next()
        .then(
          ({ value }) => value,
          (errors) => errors,
        );
    expect(await subscribe()).toEqual({ data: { news: 'sale' } });
    expect(JSON.stringify(await subscribe())).toMatch(/The limit .*app.* is used up/);
    expect(limiter.takeNow('app', '192.0.2.7', { cost: 0 })?.remaining).toBe(2);
  });
});
