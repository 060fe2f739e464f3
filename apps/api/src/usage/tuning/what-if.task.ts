import {
  customerPlanIn,
  type CallCounts,
  type CustomerRule,
  type OverrideRule,
  type Policy,
  type WhatIf,
} from '@spillway/contracts';
import { batchesOf } from '../../platform/batches';
import { compareText } from '../compare-text';
import type { Tally } from '../storage/tally';
import type { Demand } from './demand';
import { KeyTerms } from './key-terms';
import { RecordedDemand, type DemandHost, type DemandScope } from './recorded-demand';
import { behaviourOf, Replay, sumOfCounts, type Behaviour } from './replay';

/** Bounds a replay's memory. Further keys count as folded. */
const MAX_KEYS = 200_000;
const KEYS_PER_LOOKUP = 200;

type Sides<Value> = Record<'before' | 'after', Value>;

/** What the catalog says of a key that has an override or a customer. */
export interface KeyRules {
  overrides: Sides<OverrideRule | undefined>;
  customer: CustomerRule | undefined;
}

interface WhatIfInput {
  scope: DemandScope;
  policies: Sides<Policy>;
  /** Only the keys that start with this are replayed. */
  prefix: string;
  /** The steps of the series, in seconds. */
  steps: { from: number; step: number; count: number };
  keysListed: number;
}

interface WhatIfHost extends DemandHost {
  rulesOf(keys: string[]): Promise<(KeyRules | undefined)[]>;
}

interface WhatIfResult
  extends Sides<CallCounts>, Pick<WhatIf, 'keysReplayed' | 'keysGaining' | 'keysLosing'> {
  keys: Omit<WhatIf['keys'][number], 'name'>[];
  series: Omit<WhatIf['series'][number], 'at'>[];
  recorded: Tally;
  folded: Tally;
}

interface KeyReplays extends Sides<Replay> {
  key: string;
  rules: KeyRules | undefined;
}

const gainOf = ({ before, after }: KeyReplays): number => before.refused - after.refused;

/** Replays recorded demand under today's limits and under proposed ones. */
export async function whatIf(
  { scope, policies, prefix, steps, keysListed }: WhatIfInput,
  host: WhatIfHost,
): Promise<WhatIfResult> {
  const [before, after] = [new Side(policies, 'before'), new Side(policies, 'after')];
  const series = Array.from({ length: steps.count }, () => ({
    calls: 0,
    refusedBefore: 0,
    refusedAfter: 0,
  }));
  const replays = new Map<string, KeyReplays>();
  const newKeys: string[] = [];
  const wants = (key: string): boolean | 'fold' => {
    if (replays.has(key)) return true;
    if (!key.startsWith(prefix)) return false;
    if (replays.size >= MAX_KEYS) return 'fold';
    replays.set(key, {
      key,
      rules: undefined,
      before: before.newReplay(),
      after: after.newReplay(),
    });
    newKeys.push(key);
    return true;
  };

  const demand = new RecordedDemand(scope, host);
  for await (const batch of demand.batches(wants)) {
    for (const keys of batchesOf(newKeys.splice(0), KEYS_PER_LOOKUP))
      (await host.rulesOf(keys)).forEach((rules, at) => (replays.get(keys[at]!)!.rules = rules));
    for (const [key, seconds] of batch) {
      const ofKey = replays.get(key)!;
      for (const second of seconds) {
        const step = Math.floor((second.second - steps.from) / steps.step);
        const point = series[Math.max(0, Math.min(step, steps.count - 1))]!;
        point.calls += second.calls + second.rejectedOtherwise;
        point.refusedBefore += before.play(ofKey, second);
        point.refusedAfter += after.play(ofKey, second);
      }
    }
  }

  const all = [...replays.values()];
  const listed = all
    .filter((one) => one.before.refused + one.after.refused > 0)
    .sort(
      (a, b) =>
        Math.abs(gainOf(b)) - Math.abs(gainOf(a)) ||
        b.after.refused - a.after.refused ||
        compareText(a.key, b.key),
    )
    .slice(0, keysListed);
  return {
    before: sumOfCounts(all.map((one) => one.before)),
    after: sumOfCounts(all.map((one) => one.after)),
    keys: listed.map((one) => ({ key: one.key, ...one.after.counts, before: one.before.counts })),
    keysReplayed: all.length,
    keysGaining: all.filter((one) => gainOf(one) > 0).length,
    keysLosing: all.filter((one) => gainOf(one) < 0).length,
    series,
    recorded: demand.recorded,
    folded: demand.folded,
  };
}

/** The policy as it is, or as it would be. */
class Side {
  private readonly policy: Policy;
  private readonly terms: KeyTerms;
  private readonly behaviour: Behaviour;

  constructor(
    policies: Sides<Policy>,
    private readonly name: keyof Sides<unknown>,
  ) {
    this.policy = policies[name];
    this.terms = new KeyTerms(this.policy);
    this.behaviour = behaviourOf(this.policy);
  }

  newReplay(): Replay {
    return new Replay(this.behaviour);
  }

  /** A customer's plan comes before the one that its callers name. */
  play(ofKey: KeyReplays, demand: Demand): number {
    const { policy, name } = this;
    const customer = policy.perCustomer ? ofKey.rules?.customer : undefined;
    const plan = customerPlanIn(policy, customer) ?? demand.plan;
    return ofKey[name].play(demand, this.terms.of(ofKey.rules?.overrides[name], plan, customer));
  }
}
