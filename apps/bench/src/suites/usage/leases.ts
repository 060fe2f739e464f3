import type { RunningServer } from '@spillway/testbed';
import type { Bench } from '../../harness';
import type * as Probe from './lease-probe';

export interface Leases {
  /** Lease round trips, in milliseconds, for as long as `work` takes. */
  during(work: () => Promise<unknown>): Promise<number[]>;
  stop(): Promise<void>;
}

export async function probeLeases(
  bench: Bench,
  { url, adminToken }: RunningServer,
  isQuota = false,
): Promise<Leases> {
  const probe = await bench.spawn<typeof Probe>(new URL('lease-probe.ts', import.meta.url));
  await probe.call('connect', { url, token: adminToken }, isQuota);
  return {
    async during(work) {
      await probe.call('start');
      await work();
      return probe.call('stop');
    },
    stop: () => probe.stop(),
  };
}
