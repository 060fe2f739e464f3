import { startServer } from '@spillway/testbed';
import type { Bench } from '../harness';
import { LIMITS } from './fleet/driver';
import { SAMPLE_MS } from './fleet/side-by-side';
import type * as Bare from './socketless/bare-grpc';
import type * as Caller from './socketless/envoy-caller';

const TRAFFIC = { busy: '1,000 keys', cold: 'new keys' } as const;

/** Envoy's protocol with 64 calls in flight, from a caller in a process of its own. */
export async function run(bench: Bench): Promise<void> {
  const server = await startServer({ env: { SPILLWAY_ENVOY_PORT: '0' } });
  const bare = await bench.spawn<typeof Bare>(new URL('socketless/bare-grpc.ts', import.meta.url));
  const caller = await bench.spawn<typeof Caller>(
    new URL('socketless/envoy-caller.ts', import.meta.url),
  );
  const token = await server.api.createToken('sdk');
  const ports = {
    Spillway: (await server.api.get('/envoy')).port,
    bare: await bare.call('listen'),
  };

  for (const traffic of ['busy', 'cold'] as const) {
    const { capacity, seconds } = LIMITS[traffic];
    const envoy = { domain: traffic, entries: [{ key: 'customer' }] };
    await server.api.put(`/policies/${traffic}`, {
      capacity,
      refill: capacity,
      per: `${seconds}s`,
      envoy,
    });
    const sampler = (port: number) => async () => {
      const { perSecond, admitted, decisions } = await caller.call(
        'run',
        port,
        token,
        traffic,
        SAMPLE_MS,
      );
      if (admitted < decisions) throw new Error(`${decisions - admitted} calls were refused`);
      return perSecond;
    };
    const samples = await bench.interleave(
      { Spillway: sampler(ports.Spillway), 'a server that only answers OK': sampler(ports.bare) },
      { warmUps: 2 },
    );
    bench.ratio(`Envoy's protocol, ${TRAFFIC[traffic]}`, 'calls/s', samples, {
      of: 'Spillway',
      to: 'a server that only answers OK',
      atLeast: 0.8,
    });
  }
}
