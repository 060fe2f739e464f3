// Each way to make a call, behind one interface. To add one, write a `Way` and list it in the test.
import type { DecisionFields } from '@spillway/contracts';
import {
  createLimiter,
  type Limiter,
  type Override,
  type PolicyDeclaration,
  type TakeOptions,
} from '@spillway/sdk';
import { until, type ApiClient, type RunningServer } from '@spillway/testbed';
import type { TestContext } from 'vitest';

const logger = { info() {}, warn() {}, error: console.error };

export type Policies = Record<string, PolicyDeclaration>;

export interface Totals {
  admitted: number;
  rejected: number;
  waited: number;
  shadowRejected: number;
}

/** What a service does. A mistake rejects, with an error that names it. */
export interface Caller {
  take(policy: string, key: string, options?: TakeOptions): Promise<DecisionFields>;
  pause?(policy: string, key: string, duration: string): Promise<void>;
}

/** What an operator does. A change is in force once it resolves. */
export interface Operator {
  update(policy: string, change: Partial<PolicyDeclaration>): Promise<void>;
  override(policy: string, override: Override): Promise<void>;
  totals(policy: string): Promise<Totals>;
}

/** Sets up the policies, whose names no other test uses, for the length of one test. */
export type Way = (policies: Policies, test: TestContext) => Promise<Caller & Operator>;

export const standaloneSdk: Way = async (policies, test) => {
  const limiter = closedAfter(test, createLimiter({ url: '', policies }));
  return {
    take: (...call) => limiter.take(...call),
    pause: (...pause) => limiter.pause(...pause),
    update: async (policy, change) => limiter.updatePolicy(policy, change),
    override: async (policy, override) => limiter.setOverrides(policy, [override]),
    async totals(name) {
      const stats = limiter.stats().policies.find(({ policy }) => policy === name)!;
      const rejected = Object.values(stats.rejected).reduce((sum, calls) => sum + calls);
      return { ...stats, rejected };
    },
  };
};

/** A way that needs a server, given how its caller is made once the policies are there. */
export function throughServer(
  server: () => RunningServer,
  connect: (url: string, token: string, policies: Policies, test: TestContext) => Promise<Caller>,
): Way {
  return async (policies, test) => {
    const { api, url } = server();
    for (const [name, policy] of Object.entries(policies))
      await api.put(`/policies/${name}`, policy);
    const caller = await connect(url, await api.createToken('sdk'), policies, test);
    const pause: Caller['pause'] = (policy, key, duration) =>
      api.post('/check/pause', { policy, key, duration });
    return { pause, ...caller, ...operatorOf(api) };
  };
}

export async function connectSdk(
  url: string,
  token: string,
  policies: Policies,
  test: TestContext,
) {
  // On a busy machine an answer may be slow, and these cases are not about outages.
  const limiter = closedAfter(
    test,
    createLimiter({ url, token, policies, timeout: '30s', logger }),
  );
  await until('the limiter to connect', () => limiter.status === 'connected');
  return {
    take: (...call) => limiter.take(...call),
    pause: (...pause) => limiter.pause(...pause),
  } satisfies Caller;
}

export async function connectHttp(url: string, token: string): Promise<Caller> {
  return {
    async take(policy, key, { signal, ...options } = {}) {
      const response = await fetch(`${url}/api/v1/check`, {
        method: 'POST',
        headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
        body: JSON.stringify({ policy, key, ...options }),
        signal,
      });
      if (!response.ok && response.status !== 429) throw new Error(await response.text());
      const { receipt, held, ...decision } = (await response.json()) as any;
      return decision as DecisionFields;
    },
  };
}

function operatorOf(api: ApiClient): Operator {
  const rolledOut = (policy: string) =>
    until('the change to be live', async () => {
      const { applied, total } = await api.get(`/policies/${policy}/rollout`);
      return applied === total;
    });
  return {
    async update(policy, change) {
      await api.patch(`/policies/${policy}`, change);
      await rolledOut(policy);
    },
    async override(policy, override) {
      await api.post(`/policies/${policy}/overrides`, override);
      await rolledOut(policy);
    },
    totals: async (policy) => (await api.get(`/policies/${policy}/usage?window=15m`)).totals,
  };
}

function closedAfter(test: TestContext, limiter: Limiter) {
  test.onTestFinished(() => limiter.close());
  return limiter;
}
