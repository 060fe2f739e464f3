import { Injectable } from '@nestjs/common';
import type {
  CustomerUsage,
  FleetUsageQuery,
  Outgrown,
  OutgrownQuery,
  PlanFit,
  PlanFitQuery,
  RangeQuery,
} from '@spillway/contracts';
import { mayUsePolicy } from '../../access';
import { Problem } from '../../platform';
import { requireCustomer, type PolicyState } from '../../policies';
import { EXHAUSTED, KeyRanking } from '../queries/key-ranking';
import { SeriesService } from '../queries/series.service';
import { TimeRanges } from '../queries/time-ranges';
import type { Viewer } from '../visible-policies';
import { PlanTrials } from './plan-trials';

/** So many of the keys that were exhausted most often are looked at. Each is replayed under every plan. */
const KEYS_CONSIDERED = 1000;
const CUSTOMERS_PER_ITEM = 2;

const overADay = (query: RangeQuery): RangeQuery =>
  (query.window ?? query.from) === undefined ? { ...query, window: '24h' } : query;

function policiesOf({ catalog, actor }: Viewer): PolicyState[] {
  return catalog.perCustomer().filter(({ policy }) => mayUsePolicy(actor, policy.name));
}

/** Even that a customer exists is not for a token that has no per-customer policy. */
function assertSeesCustomer(viewer: Viewer, id: string): void {
  if (viewer.actor.policies && policiesOf(viewer).length === 0)
    throw Problem.forbidden('This token may use no perCustomer policy');
  requireCustomer(viewer.catalog, id);
}

/** Customers' usage across the per-customer policies that the caller may see. */
@Injectable()
export class CustomerUsageService {
  constructor(
    private readonly ranges: TimeRanges,
    private readonly series: SeriesService,
    private readonly ranking: KeyRanking,
    private readonly trials: PlanTrials,
  ) {}

  async usage(viewer: Viewer, id: string, query: FleetUsageQuery): Promise<CustomerUsage> {
    assertSeesCustomer(viewer, id);
    const range = await this.ranges.of(query, query.points);
    const items: CustomerUsage['items'] = [];
    for (const { policy } of policiesOf(viewer)) {
      const usage = await this.series.ofKeyIn(viewer, policy.name, id, range);
      items.push({ policy: policy.name, ...usage });
    }
    const callsOf = ({ totals }: (typeof items)[number]): number =>
      totals.admitted + totals.rejected;
    items.sort((a, b) => callsOf(b) - callsOf(a));
    return { ...range.stepped, items, nextCursor: null };
  }

  async planFit(viewer: Viewer, id: string, query: PlanFitQuery): Promise<PlanFit> {
    assertSeesCustomer(viewer, id);
    const range = await this.ranges.ofDemand(overADay(query));
    const results = await this.trials.run({
      catalog: viewer.catalog,
      policies: policiesOf(viewer),
      range,
      ids: [id],
      share: query.rejectionShare,
    });
    return { ...range.covered, plans: results.get(id)! };
  }

  async outgrown(viewer: Viewer, query: OutgrownQuery): Promise<Outgrown> {
    const { catalog } = viewer;
    const policies = policiesOf(viewer);
    const range = await this.ranges.ofDemand(overADay(query));
    const { first, total } = await this.ranking.rank({
      policies: policies.map(({ policy }) => policy.name),
      range,
      score: EXHAUSTED,
      count: KEYS_CONSIDERED,
    });
    // A key that an override limits would be no better off on another plan.
    const isOnItsPlan = (policy: string, key: string): boolean =>
      !catalog.require(policy).overrides.find(key, Date.now());
    const onTheirPlan = first.filter(
      ({ policy, key }) => catalog.customers.get(key) && isOnItsPlan(policy, key),
    );
    const candidates = [...new Set(onTheirPlan.map(({ key }) => key))];
    const ids = candidates.slice(0, CUSTOMERS_PER_ITEM * query.limit);
    const share = query.rejectionShare;
    const results = await this.trials.run({ catalog, policies, range, ids, share });

    const items: Outgrown['items'] = [];
    for (const [id, trials] of results) {
      const current = trials.find((trial) => trial.current)!;
      const outgrown = current.policies.filter(
        ({ policy, fits }) => !fits && isOnItsPlan(policy, id),
      );
      if (outgrown.length === 0) continue;
      const { name = null, plan = null } = catalog.customers.get(id)!;
      const fittingPlan = trials.find((trial) => trial.fits && trial.plan !== null)?.plan ?? null;
      items.push({ id, name, plan, policies: outgrown, fittingPlan });
    }
    const rejectedOf = (item: (typeof items)[number]): number =>
      item.policies.reduce((sum, { rejected }) => sum + rejected, 0);
    items.sort((a, b) => rejectedOf(b) - rejectedOf(a));
    return {
      ...range.covered,
      items: items.slice(0, query.limit),
      nextCursor: null,
      hasMore: total > first.length || candidates.length > ids.length || items.length > query.limit,
    };
  }
}
