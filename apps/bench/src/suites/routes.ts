import { LOOPBACK } from '@spillway/testbed';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { request } from 'undici';
import { median, timeMs, type Bench } from '../harness';
import { POLICY, SIZES } from './interfaces/installation';
import { ROUTE_GROUPS, type Call, type Calls } from './interfaces/route-calls';
import { openSite, type Site } from './interfaces/site';
import { assertAllTimed, summarise, type Timing } from './interfaces/summary';

const API = '/api/v1';
const OUTSIDE_API = ['/healthz', '/readyz', '/metrics'];
const SINGLE_SIGN_ON = ['GET /session/oidc', 'GET /session/oidc/callback'];
const FLOOR = 'GET /healthz';
const SAMPLE_MS = 10;
const MAX_CALLS_A_SAMPLE = 9;

/** Reads the whole reply, or the start of one that never ends. */
async function send({ server }: Site, route: string, call: Call): Promise<void> {
  const [method, template] = route.split(' ') as [string, string];
  const id = encodeURIComponent(call.id ?? '');
  const path = template.replace('{name}', call.name ?? POLICY).replace('{id}', id);
  const bearer = call.headers?.cookie ? {} : { authorization: `Bearer ${server.adminToken}` };
  const { statusCode, headers, body } = await request(
    server.url + (OUTSIDE_API.includes(path) ? '' : API) + path,
    {
      method,
      query: call.query,
      headers: { ...bearer, ...call.headers },
      body: typeof call.body === 'string' ? call.body : JSON.stringify(call.body),
    },
  );
  if (statusCode >= 300) throw new Error(`${route} answered ${statusCode}: ${await body.text()}`);
  if (!headers['content-type']?.includes('text/event-stream')) return void (await body.bytes());
  await once(body, 'readable');
  body.on('error', () => undefined).destroy();
}

async function sampleMs(site: Site, route: string, making: Calls[string]): Promise<number> {
  const endMs = performance.now() + SAMPLE_MS;
  const maxCalls = route.endsWith(' once') ? 1 : MAX_CALLS_A_SAMPLE;
  const timesMs: number[] = [];
  do {
    const call = typeof making === 'function' ? await making(site) : making;
    timesMs.push(await timeMs(() => send(site, route, call)));
  } while (performance.now() < endMs && timesMs.length < maxCalls);
  return median(timesMs);
}

async function documentedRoutes({ server }: Site): Promise<string[]> {
  const reply = await fetch(`${server.url}/api/openapi.json`);
  const { paths } = (await reply.json()) as { paths: Record<string, object> };
  return Object.entries(paths).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => `${method.toUpperCase()} ${path.replace(API, '')}`),
  );
}

/** Every route of the OpenAPI document, one call at a time, on the embedded database. */
export async function run(bench: Bench): Promise<void> {
  const receiver = createServer((_, response) => response.writeHead(400).end());
  await once(receiver.listen(0, LOOPBACK), 'listening');
  const receiverUrl = `http://${LOOPBACK}:${(receiver.address() as AddressInfo).port}`;
  const [small, large] = await Promise.all([
    openSite(SIZES.small, receiverUrl),
    openSite(SIZES.large, receiverUrl),
  ]);
  assertAllTimed(
    (await documentedRoutes(small)).filter((route) => !SINGLE_SIGN_ON.includes(route)),
    Object.values(ROUTE_GROUPS)
      .flatMap(Object.keys)
      .map((route) => route.split(' ', 2).join(' ')),
  );
  bench.skip('Single sign-on: its time is that of the identity provider');

  for (const [group, calls] of Object.entries(ROUTE_GROUPS)) {
    const timings: Timing[] = [];
    for (const [name, making] of Object.entries(calls)) {
      const samples = await bench.interleave(
        {
          floor: () => sampleMs(small, FLOOR, {}),
          small: () => sampleMs(small, name, making),
          large: () => sampleMs(large, name, making),
        },
        name.endsWith(' once')
          ? { repeats: 1, warmUps: 0 }
          : { repeats: Math.min(bench.repeats, 3) },
      );
      timings.push({ name, ...samples });
    }
    summarise(bench, group, FLOOR, timings);
  }
}
