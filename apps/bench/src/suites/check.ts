import { REPOSITORY_ROOT, startRedis, startServer } from '@spillway/testbed';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { build } from 'rolldown';
import type { Bench } from '../harness';
import { LIMITS } from './fleet/driver';
import { SAMPLE_MS } from './fleet/side-by-side';
import type * as Routes from './socketless/fastify-routes';
import type * as HttpCaller from './socketless/http-caller';
import type * as RemoteCaller from './socketless/remote-caller';

const TRAFFIC = { busy: '1,000 keys', cold: 'new keys' } as const;
const BARE = 'a bare Fastify route';
const PEER = 'Fastify with rate-limiter-flexible';

async function gzippedKb(entry: string): Promise<number> {
  const input = join(REPOSITORY_ROOT, 'libs/sdk/dist', entry);
  const { output } = await build({
    input,
    platform: 'neutral',
    write: false,
    output: { minify: true },
  });
  return gzipSync(output[0].code).length / 1000;
}

/** POST /check and the remote limiter, with 64 calls in flight. */
export async function run(bench: Bench): Promise<void> {
  bench.value("The remote limiter's bundle, gzipped", 'KB', await gzippedKb('remote.js'), {
    below: 15,
  });
  bench.value("The fetch adapter's bundle, gzipped", 'KB', await gzippedKb('fetch.js'));
  if (!bench.has('POST /check and the remote limiter', 'redis')) return;

  const at = (file: string): URL => new URL(`socketless/${file}.ts`, import.meta.url);
  const [server, redis] = await Promise.all([startServer(), startRedis()]);
  const caller = await bench.spawn<typeof HttpCaller>(at('http-caller'));
  const remote = await bench.spawn<typeof RemoteCaller>(at('remote-caller'));
  const barePort = await (await bench.spawn<typeof Routes>(at('fastify-routes'))).call('listen');
  const peerPort = await (
    await bench.spawn<typeof Routes>(at('fastify-routes'))
  ).call('listen', redis.url);
  const token = await server.api.createToken('sdk');

  for (const traffic of ['busy', 'cold'] as const) {
    const { capacity, seconds } = LIMITS[traffic];
    await server.api.put(`/policies/${traffic}`, {
      capacity,
      refill: capacity,
      per: `${seconds}s`,
      onOutage: 'deny',
    });
    const calling = (port: number) => () => caller.call('run', port, token, traffic, SAMPLE_MS);
    const runs = await bench.interleave({
      Spillway: calling(server.port),
      [BARE]: calling(barePort),
      [PEER]: calling(peerPort),
      async 'the remote limiter'() {
        const { perSecond, admitted, decisions } = await remote.call(
          'run',
          server.url,
          token,
          traffic,
          SAMPLE_MS,
        );
        if (admitted < decisions) throw new Error(`${decisions - admitted} calls were refused`);
        return { perSecond, p99Ms: NaN };
      },
    });
    const column = (figure: 'perSecond' | 'p99Ms'): Record<keyof typeof runs, number[]> =>
      Object.fromEntries(
        Object.entries(runs).map(([name, each]) => [name, each.map((run) => run[figure])]),
      ) as never;
    const [speeds, keys] = [column('perSecond'), TRAFFIC[traffic]];
    bench.ratio(`POST /check, ${keys}`, 'calls/s', speeds, {
      of: 'Spillway',
      to: BARE,
      atLeast: 0.8,
    });
    bench.ratio(`POST /check, ${keys}`, 'calls/s', speeds, {
      of: 'Spillway',
      to: PEER,
      atLeast: 1,
    });
    bench.ratio(`POST /check, ${keys}, p99`, 'ms', column('p99Ms'), {
      of: 'Spillway',
      to: PEER,
      atMost: 1,
    });
    bench.ratio(`The remote limiter, ${keys}`, 'calls/s', speeds, {
      of: 'the remote limiter',
      to: PEER,
      atLeast: 2,
    });
  }
}
