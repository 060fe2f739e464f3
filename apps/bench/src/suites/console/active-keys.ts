import { createLimiter } from '@spillway/sdk';
import { setTimeout as sleep } from 'node:timers/promises';

const SLICES = 100;
const SLICE_MS = 100;

/** Keeps `keys` keys active until the process ends: each calls every ten seconds, one in ten too often. */
export async function keepActive(
  url: string,
  token: string,
  policy: string,
  keys: number,
): Promise<void> {
  const limiter = createLimiter({
    service: 'busy',
    url,
    token,
    policies: { [policy]: { capacity: 2, refill: 1, scope: 'instance' } },
  });
  await limiter.ready();

  async function round(): Promise<void> {
    for (let slice = 0; slice < SLICES; slice++) {
      for (let index = slice; index < keys; index += SLICES) {
        const calls = index % 10 === 0 ? 4 : 1;
        for (let call = 0; call < calls; call++) limiter.takeNow(policy, `customer-${index}`);
      }
      await sleep(SLICE_MS);
    }
  }
  await round();
  void (async () => {
    for (;;) await round();
  })();
}
