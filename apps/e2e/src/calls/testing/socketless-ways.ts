import { createRemoteLimiter } from '@spillway/sdk/remote';
import { connectAsEnvoy, type RunningServer } from '@spillway/testbed';
import type { TestContext } from 'vitest';
import { throughServer, type Caller, type Policies, type Way } from './ways';

export async function connectRemote(
  url: string,
  token: string,
  policies: Policies,
  test: TestContext,
) {
  // The cases expect a change to be in force at once, and are not about outages.
  const limiter = createRemoteLimiter({
    url,
    token,
    policies,
    rememberRejections: 0,
    timeout: '30s',
  });
  test.onTestFinished(() => limiter.close());
  return { take: (...call) => limiter.take(...call) } satisfies Caller;
}

/** The cases that need a plan, a named cost, a parent's key, or a field that Envoy is not told. */
export const BEYOND_ENVOY =
  /named costs|names a mistake|caller's plan|secret keys|long keys|charges a parent|another's empty|queues up to|priority|tenant|own maxWait|slot|floating point/;

/** Each policy is a domain, and the decision is read back from the headers and the problem document. */
export function envoyWay(server: () => RunningServer): Way {
  const way = throughServer(server, async (_, token, __, test) => {
    const envoy = await connectAsEnvoy((await server().api.get('/envoy')).port, token);
    test.onTestFinished(() => envoy.channel.close());
    return {
      async take(domain, key, { cost = 1, signal } = {}) {
        const descriptor = {
          entries: [{ key: 'key', value: key }],
          hitsAddend: { value: Number(cost) },
        };
        const answer = await envoy.ask({ domain, descriptors: [descriptor] }, signal);
        const allowed = answer.overallCode === 'OK';
        const { reason = 'ok', retryAfterMs = 0 } = allowed ? {} : JSON.parse(`${answer.rawBody}`);
        const { currentLimit, limitRemaining: remaining } = answer.statuses[0]!;
        const limit = Number(/;q=(\d+)/.exec(JSON.stringify(answer.responseHeadersToAdd))?.[1]);
        return {
          allowed,
          reason,
          policy: currentLimit?.name ?? domain,
          key,
          limit,
          remaining,
          retryAfterMs,
          waitedMs: 0,
        };
      },
    };
  });
  return (policies, test) => {
    const matched = Object.entries(policies).map(([domain, policy]) => [
      domain,
      { ...policy, envoy: { domain, entries: [{ key: 'key' }] } },
    ]);
    return way(Object.fromEntries(matched), test);
  };
}
