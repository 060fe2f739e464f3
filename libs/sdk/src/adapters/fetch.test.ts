import { until } from '@spillway/testbed';
import { Hono, type Context } from 'hono';
import { expect, it } from 'vitest';
import { createLimiter } from '../index';
import { decisionOf, rateLimit, rateLimitMiddleware } from './fetch';

const limiterOf = (extra = {}) =>
  createLimiter({ url: '', policies: { api: { capacity: 1, refill: 1, per: '1h', ...extra } } });
const options = { policy: 'api', key: () => 'acme' } as const;
const request = () => new Request('http://shop.test/');

it('keeps a redirect intact, though its headers are immutable', async () => {
  const redirect = () => Response.redirect('http://shop.test/new', 308);
  const app = new Hono().use(rateLimitMiddleware(limiterOf(), options)).get('/', redirect);
  for (const handler of [rateLimit(limiterOf(), options)(redirect), app.fetch]) {
    const { status, headers } = await handler(request());
    expect([status, headers.get('location'), headers.get('ratelimit')]).toEqual([
      308,
      'http://shop.test/new',
      '"api";r=0;t=3600',
    ]);
  }
});

it("keeps each cookie, and passes on the handler's other arguments", async () => {
  const handler = rateLimit(
    limiterOf(),
    options,
  )((_, { id }: { id: string }) => {
    const headers = new Headers([
      ['set-cookie', 'a=1'],
      ['set-cookie', 'b=2'],
    ]);
    return new Response(id, { headers });
  });
  const response = await handler(request(), { id: '7' });
  expect([await response.text(), response.headers.getSetCookie()]).toEqual(['7', ['a=1', 'b=2']]);
});

it('holds the slot until a streamed body ends or is cancelled', async () => {
  const limiter = limiterOf({ capacity: 9, maxConcurrent: 2 });
  const unreleased = () => limiter.stats().policies[0]!.unreleased;
  const sources: ReadableStreamDefaultController[] = [];
  const handler = rateLimit(
    limiter,
    options,
  )(() => new Response(new ReadableStream({ start: (source) => void sources.push(source) })));
  const [read, cancelled] = [await handler(request()), await handler(request())];
  expect(unreleased()).toBe(2);
  sources[0]!.close();
  await read.text();
  await until('one slot', () => unreleased() === 1);
  await cancelled.body!.cancel();
  await until('the other', () => unreleased() === 0);
});

it('frees the slot when an outer layer drops the response unread', async () => {
  const limiter = limiterOf({ maxConcurrent: 1 });
  const unreleased = () => limiter.stats().policies[0]!.unreleased;
  let source!: ReadableStreamDefaultController;
  const body = new ReadableStream({ start: (controller) => void (source = controller) });
  const { status } = await rateLimit(limiter, options)(() => new Response(body))(request());
  expect([status, unreleased()]).toEqual([200, 1]);
  source.enqueue(Buffer.from('dropped'));
  source.close();
  await until('the slot', () => unreleased() === 0);
});

it.each([
  ['has no body', 'GET', () => new Response(null, { status: 204 })],
  ['answers HEAD', 'HEAD', () => new Response(new ReadableStream())],
  ['throws', 'GET', () => Promise.reject(new Error('failed'))],
])('holds the slot during a handler that %s, and no longer', async (_, method, answer) => {
  const limiter = limiterOf({ maxConcurrent: 1 });
  const unreleased = () => limiter.stats().policies[0]!.unreleased;
  let during;
  const handler = rateLimit(limiter, options)(() => ((during = unreleased()), answer()));
  await Promise.allSettled([handler(new Request('http://shop.test/', { method }))]);
  expect([during, unreleased()]).toEqual([1, 0]);
});

it('adds the headers to an answer of your own, and hands Hono its context', async () => {
  const middleware = rateLimitMiddleware(limiterOf({ capacity: 0 }), {
    policy: 'api',
    key: (context: Context) => context.req.param('shop'),
    onRejected: ({ key, reason }, context) => context.text(`${key} is ${reason}`, 403),
  });
  const response = await new Hono().use('/:shop', middleware).request('/acme');
  expect([response.status, await response.text(), response.headers.get('ratelimit')]).toEqual([
    403,
    'acme is blocked',
    '"api";r=0',
  ]);
});

it("keeps earlier middleware's headers on a rejection", async () => {
  const app = new Hono()
    .use((context, next) => (context.header('x-request-id', '7'), next()))
    .use(rateLimitMiddleware(limiterOf({ capacity: 0 }), options));
  const { status, headers } = await app.request('/');
  expect([status, headers.get('x-request-id')]).toEqual([429, '7']);
});

it('charges once though middleware replaces the request', async () => {
  const limit = rateLimitMiddleware(limiterOf(), options);
  const app = new Hono()
    .use(limit, (context, next) => ((context.req.raw = request()), next()), limit)
    .get('/', (context) => context.json(decisionOf(context)?.remaining));
  expect(await (await app.request('/')).text()).toBe('0');
});

it('lets nothing through when onRejected forgets to answer', async () => {
  const limited = rateLimit(limiterOf({ capacity: 0 }), {
    ...options,
    onRejected: (() => {}) as any,
  });
  await expect(limited(() => new Response())(request())).rejects.toThrow('must return a Response');
});

it('needs a key, since a Request has no address', () => {
  expect(() => rateLimit(limiterOf(), { policy: 'api' })).toThrow('key: is required');
});
