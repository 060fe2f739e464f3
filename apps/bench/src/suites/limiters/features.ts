// Times each feature of the SDK on its own, in one process that has used them all.
import { createLimiter, type Decision, type PolicyDeclaration } from '@spillway/sdk';
import { Workload, makeKeys, type Run } from './workload';

const KEYS = 10_000;
const roomy = { capacity: 1e9, refill: 1, per: '1s' } as const;
const below = (policy: string): PolicyDeclaration => ({ ...roomy, parent: { policy, key: 'all' } });
const many = Array.from({ length: 100 }, (_, index) => `many-${index}`);

const limiter = createLimiter<string>({
  url: '',
  policies: {
    ...Object.fromEntries(many.map((name) => [name, roomy])),
    plain: { ...roomy, costs: { report: 3 } },
    planned: { ...roomy, plans: { pro: { refill: 2 } } },
    overridden: roomy,
    unusual: roomy,
    secret: { ...roomy, secretKeys: true },
    quota: { capacity: 1e9, resets: 'month' },
    shadow: { ...roomy, mode: 'shadow' },
    concurrent: { ...roomy, maxConcurrent: 5 },
    provider: roomy,
    org: below('provider'),
    user: below('org'),
  },
});
limiter.setOverrides(
  'overridden',
  makeKeys(100_000).map((key, index) => ({
    key,
    match: index % 2 ? 'exact' : 'prefix',
    refill: 2,
  })),
);

const LONG = 'é客'.repeat(100);
let turn = 0;
const used = (decision: Decision, use: (decision: Decision) => unknown): Decision => {
  use(decision);
  return decision;
};

const features = {
  plain: (key) => limiter.takeNow('plain', key),
  'named cost': (key) => limiter.takeNow('plain', key, { cost: 'report' }),
  plan: (key) => limiter.takeNow('planned', key, { plan: 'pro' }),
  '100,000 overrides': (key) => limiter.takeNow('overridden', key),
  '100 policies in turn': (key) => limiter.takeNow(many[turn++ % many.length]!, key),
  'key made per call': (key) => limiter.takeNow('unusual', `tenant:${key}`),
  'long non-ASCII key made per call': (key) => limiter.takeNow('unusual', LONG + key),
  'secret key': (key) => limiter.takeNow('secret', key),
  quota: (key) => limiter.takeNow('quota', key),
  shadow: (key) => limiter.takeNow('shadow', key),
  'two parents': (key) => limiter.takeNow('user', key),
  'maxConcurrent and release': (key) =>
    used(limiter.takeNow('concurrent', key)!, (it) => it.release()),
  settle: (key) => used(limiter.takeNow('plain', key)!, (it) => it.settle(2)),
  timing: (key) => used(limiter.takeNow('plain', key)!, (it) => it.timing()),
  'takeAll of two': (key) =>
    limiter.takeAll([
      { policy: 'plain', key },
      { policy: 'provider', key },
    ]),
  reserve: (key) => limiter.reserve('plain', key),
} satisfies Record<string, (key: string) => Decision | undefined | Promise<Decision>>;

export type Feature = keyof typeof features;

export function list(): Feature[] {
  return Object.keys(features) as Feature[];
}

export async function measure(feature: Feature, forMs: number): Promise<number> {
  const decide = features[feature];
  const run: Run = async (keys, from, to) => {
    let passed = 0;
    for (let at = from; at < to; at++) {
      const decision = decide(keys[at]!);
      if ((decision instanceof Promise ? await decision : decision)!.allowed) passed++;
    }
    return passed;
  };
  const workload = new Workload({ keys: KEYS, limit: 'admitting', order: 'shuffled' }, { run });
  await workload.fill();
  return (await workload.sample(forMs)).nanoseconds;
}
