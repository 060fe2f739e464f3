import { createLimiter, type Limiter, type PolicyDeclaration } from '@spillway/sdk';
import { setTimeout as sleep } from 'node:timers/promises';
import { playPaced, type PacedCall, type Timings } from './paced-calls';

const IN_FLIGHT = 250;
const ALLOWANCE_PATIENCE_MS = 15_000;

let limiters: Limiter[] = [];
let policyName = '';

/** Each limiter is an instance with a socket of its own. They take the servers in turn. */
export async function connect(
  urls: string[],
  token: string,
  count: number,
  name: string,
  policy: PolicyDeclaration,
): Promise<void> {
  policyName = name;
  const options = {
    token,
    policies: { [policyName]: policy },
    timeout: '10s',
    readyTimeout: '60s',
  } as const;
  limiters = Array.from({ length: count }, (_, index) =>
    createLimiter({ ...options, url: urls[index % urls.length]! }),
  );
  await Promise.all(limiters.map((limiter) => limiter.ready()));
  // Allowances follow the policies by a few round trips. A fleet that never gets them is measured so.
  for (const endMs = performance.now() + ALLOWANCE_PATIENCE_MS; performance.now() < endMs;) {
    if (limiters.every((limiter) => limiter.takeNow(policyName, crypto.randomUUID()))) return;
    await sleep(50);
  }
}

export async function play(calls: PacedCall[]): Promise<Timings & { remote: number }> {
  const before = sumOf('remoteDecisions');
  const timings = await playPaced(calls, (instance, key, cost) =>
    limiters[instance]!.take(policyName, key, { cost }),
  );
  assertNoOutage();
  return { ...timings, remote: sumOf('remoteDecisions') - before };
}

/** Each key makes calls of these costs, one after another and each on the next instance. Returns how many keys got each sum of tokens. */
export async function visitKeys(keys: number, costs: number[]): Promise<Record<number, number>> {
  const keysByTokens: Record<number, number> = {};
  let next = 0;
  const visit = async (): Promise<void> => {
    while (next < keys) {
      const key = next++;
      let tokens = 0;
      for (const [turn, cost] of costs.entries()) {
        const limiter = limiters[(key + turn) % limiters.length]!;
        if ((await limiter.take(policyName, `visitor-${key}`, { cost })).allowed) tokens += cost;
      }
      keysByTokens[tokens] = (keysByTokens[tokens] ?? 0) + 1;
    }
  };
  await Promise.all(Array.from({ length: IN_FLIGHT }, visit));
  assertNoOutage();
  return keysByTokens;
}

export async function close(): Promise<void> {
  await Promise.all(limiters.map((limiter) => limiter.close()));
}

function sumOf(count: 'remoteDecisions' | 'outageDecisions'): number {
  return limiters.reduce((sum, limiter) => sum + limiter.stats().policies[0]![count], 0);
}

function assertNoOutage(): void {
  if (sumOf('outageDecisions') > 0) {
    throw new Error('Some calls were decided without the ledger, so the figure would be false');
  }
}
