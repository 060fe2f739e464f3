import {
  choiceOf,
  resolveTerms,
  type CustomerLookup,
  type CustomerRule,
  type PlanTrial,
  type Policy,
  type ResolvedTerms,
} from '@spillway/contracts';
import { getOrAdd } from '../maps';
import { RecordedDemand, type DemandHost, type DemandScope } from '../tuning/recorded-demand';
import { behaviourOf, Replay } from '../tuning/replay';

export type PlanResult = PlanTrial['policies'][number];
type TriedLimit = ResolvedTerms & Pick<PlanResult['limit'], 'source'>;
/** `null` is no plan. */
export type PlanName = string | null;

interface PlanReplaysInput {
  scope: DemandScope;
  policy: Policy;
  customers: Map<string, CustomerRule | undefined>;
  plans: PlanName[];
  /** The share of calls that a plan may reject, and still fit. */
  share: number;
}

/** For each customer that had calls: its result under each plan. */
export async function replayPlans(
  { scope, policy, customers, plans, share }: PlanReplaysInput,
  host: DemandHost,
): Promise<Map<string, PlanResult[]>> {
  const behaviour = { ...behaviourOf(policy), mode: 'enforce' } as const;
  const played = new Map<
    string,
    { calls: number; otherwise: number; replays: Replay[]; limits: TriedLimit[] }
  >();
  for await (const batch of new RecordedDemand(scope, host).batches()) {
    for (const [id, seconds] of batch) {
      const key = getOrAdd(played, id, () => ({
        calls: 0,
        otherwise: 0,
        replays: plans.map(() => new Replay(behaviour)),
        limits: plans.map((plan) => limitUnder({ policy, customers }, id, plan, seconds[0]!.plan)),
      }));
      for (const demand of seconds) {
        key.calls += demand.calls;
        key.otherwise += demand.rejectedOtherwise;
        key.replays.forEach((replay, at) => replay.play(demand, key.limits[at]!));
      }
    }
  }
  const results = new Map<string, PlanResult[]>();
  for (const [id, { calls, otherwise, replays, limits }] of played) {
    if (calls === 0) continue;
    const resultOf = (replay: Replay, at: number): PlanResult => {
      const rejected = replay.rejected - otherwise;
      const fits = rejected <= share * calls;
      return { policy: policy.name, limit: limits[at]!, fits, calls, rejected };
    };
    results.set(id, replays.map(resultOf));
  }
  return results;
}

/** As if the customer had this plan. Where the policy has no such plan, the caller's still applies. */
export function limitUnder(
  { policy, customers }: { policy: Policy; customers?: CustomerLookup | undefined },
  id: string,
  tried: PlanName,
  callerPlan: string | undefined,
): TriedLimit {
  const customer = { ...customers?.get(id), id, plan: tried ?? undefined };
  const definition = {
    policy,
    overrides: { find: () => undefined },
    customers: { get: () => customer },
  };
  const { plan } = choiceOf(definition, id, callerPlan, 0);
  return { ...resolveTerms(policy, undefined, plan, customer), source: plan ? 'plan' : 'policy' };
}
