import { Injectable } from '@nestjs/common';
import { periodAt } from '@spillway/bucket';
import type { PlanTrial } from '@spillway/contracts';
import { inWorker } from '../../platform';
import type { CatalogState, PolicyState } from '../../policies';
import { getOrAdd } from '../maps';
import { admittedTokensOf } from '../queries/figures';
import { toIso, type TimeRange } from '../queries/time-range';
import { TimeRanges } from '../queries/time-ranges';
import { UsageReader } from '../queries/usage-reader';
import * as t from '../storage/tally';
import { DemandReader } from '../tuning/demand-reader';
import { plansBySize } from './plan-order';
import { limitUnder, type PlanName, type PlanResult, type replayPlans } from './plan-replays.task';

export interface PlanTrialsInput {
  catalog: CatalogState;
  policies: PolicyState[];
  range: TimeRange;
  ids: string[];
  share: number;
}

/** Tries customers' demand under every plan. Overrides are left aside, as they outlast a change of plan. */
@Injectable()
export class PlanTrials {
  constructor(
    private readonly ranges: TimeRanges,
    private readonly reader: UsageReader,
    private readonly demand: DemandReader,
  ) {}

  /** For each customer: every plan, from the smallest to the largest. */
  async run(trials: PlanTrialsInput): Promise<Map<string, PlanTrial[]>> {
    const { catalog, policies, ids } = trials;
    const plans = plansBySize(policies.map(({ policy }) => policy));
    const results = new Map(
      ids.map((id) => {
        const own = catalog.customers.get(id)?.plan ?? null;
        const current = plans.includes(own) ? own : null;
        const trialOf = (plan: PlanName): PlanTrial => ({
          plan,
          current: plan === current,
          fits: true,
          policies: [],
        });
        return [id, plans.map(trialOf)];
      }),
    );
    for (const state of policies.filter(({ policy }) => policy.mode !== 'off')) {
      const isLongQuota = state.policy.resets === 'week' || state.policy.resets === 'month';
      const outcomes = isLongQuota
        ? await this.ofQuota(state, plans, trials)
        : await this.ofReplay(state, plans, trials);
      for (const [id, byPlan] of outcomes) {
        for (const [at, trial] of results.get(id)!.entries()) {
          trial.policies.push(byPlan[at]!);
          trial.fits &&= byPlan[at]!.fits;
        }
      }
    }
    return results;
  }

  private async ofReplay(
    state: PolicyState,
    plans: PlanName[],
    { range, ids, share }: PlanTrialsInput,
  ): Promise<Map<string, PlanResult[]>> {
    const { policy } = state;
    const customers = new Map(ids.map((id) => [id, state.customers?.get(id)]));
    const { scope, host } = await this.demand.open(policy.name, range, ids);
    const input = { scope, policy, customers, plans, share };
    return inWorker<typeof replayPlans>('replayPlans', input, host);
  }

  /** A day's replay would miss most of a month, so the period's tokens are held against the capacity. */
  private async ofQuota(
    state: PolicyState,
    plans: PlanName[],
    { range, ids, share }: PlanTrialsInput,
  ): Promise<Map<string, PlanResult[]>> {
    const policy = state.policy.name;
    const byStart = new Map<number, string[]>();
    for (const id of ids) {
      const { startMs } = periodAt(limitUnder(state, id, null, undefined), (range.to - 1) * 1000);
      getOrAdd(byStart, startMs / 1000, (): string[] => []).push(id);
    }
    const outcomes = new Map<string, PlanResult[]>();
    for (const [start, keys] of byStart) {
      const period = await this.ranges.between(start, range.live ? undefined : range.to);
      const used = await this.reader.keySummaries(
        keys.map((key) => ({ policy, key })),
        period,
      );
      for (const {
        key: id,
        value: { tally, label },
      } of used) {
        const calls = t.decisionsOf(tally);
        if (calls === 0) continue;
        const tokensAsked = admittedTokensOf(tally) + tally[t.REJECTED_TOKENS]!;
        const outcomeOf = (plan: PlanName): PlanResult => {
          const limit = limitUnder(state, id, plan, label);
          const lacking = Math.max(0, tokensAsked - limit.capacity);
          const rejected = lacking && Math.ceil((calls * lacking) / tokensAsked);
          const quota = { since: toIso(period.from), tokensAsked };
          return { policy, limit, fits: rejected <= share * calls, calls, rejected, quota };
        };
        outcomes.set(id, plans.map(outcomeOf));
      }
    }
    return outcomes;
  }
}
