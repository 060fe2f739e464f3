import { createRemoteLimiter, type RemoteLimiter } from '@spillway/sdk/remote';
import { drive, type Run } from '../fleet/driver';

let limiter: RemoteLimiter<'busy' | 'cold'> | undefined;

/** With `deny`, a call that the server did not decide shows as a refusal. */
export function run(
  url: string,
  token: string,
  traffic: 'busy' | 'cold',
  forMs: number,
): Promise<Run> {
  const policy = { capacity: 1, refill: 1, onOutage: 'deny' } as const;
  limiter ??= createRemoteLimiter({ url, token, policies: { busy: policy, cold: policy } });
  return drive(traffic, forMs, (key) => limiter!.take(traffic, key));
}
