import { Injectable } from '@nestjs/common';
import {
  durationMs,
  MAX_ALERTS_PER_RULE,
  type AlertCondition,
  type QuotaCondition,
  type UsageCondition,
} from '@spillway/contracts';
import { FleetRoster, type FleetInstance } from '../../fleet';
import { PolicyCatalog, type CatalogState } from '../../policies';
import { SharedReads, UsageMeasures, UsageSourcesService, type Measured } from '../../usage';
import type { RuleFindings, Observation, FleetFacts } from './findings';
import { observeInstances, type InstanceCondition } from './instance-conditions';
import { NO_DATA_GRACE_MS } from './lifecycle';
import type { OpenAlerts } from './round';
import {
  observeJump,
  observeLevel,
  alertsWithoutReports,
  type MeasureUsage,
} from './usage-conditions';

export interface EvaluationContext extends FleetFacts {
  nowMs: number;
  /** Shares its reads among the rules of one pass. */
  measure: MeasureUsage;
  instances: FleetInstance[];
}

const absenceOf = (policy: string): Observation => ({
  policy,
  key: null,
  instance: null,
  absence: true,
  value: 0,
  summary: 'no instance is connected and no calls are reported',
  breached: true,
});

/** Usage may still hold plain keys of a policy whose keys have just become secret. */
function withStoredKey(catalog: CatalogState, row: Measured): Measured {
  if (row.key === null || !catalog.get(row.policy)?.policy.secretKeys) return row;
  return { ...row, key: catalog.storedKey(row.policy, row.key) };
}

/** Asks usage history and the fleet what a rule needs to know. */
@Injectable()
export class Observer {
  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly usage: UsageMeasures,
    private readonly sources: UsageSourcesService,
    private readonly roster: FleetRoster,
  ) {}

  async readContext(): Promise<EvaluationContext> {
    const catalog = await this.catalog.fresh();
    const instances = await this.roster.instances();
    const nowMs = Date.now();
    const shared = new SharedReads();
    const hasSecrets = catalog.all().some(({ policy }) => policy.secretKeys);
    const measure: MeasureUsage = async (query) => {
      const rows = await this.usage.measure(query, shared);
      return hasSecrets ? rows.map((row) => withStoredKey(catalog, row)) : rows;
    };
    const called = await measure({
      per: 'policy',
      measure: 'rejected',
      fromMs: nowMs - NO_DATA_GRACE_MS,
      toMs: nowMs,
      minCalls: 1,
      atLeast: 0,
      limit: MAX_ALERTS_PER_RULE,
    });
    const present = instances.filter(({ lostAtMs }) => lostAtMs === null);
    const connectedIds = new Set(present.map(({ id }) => id));
    const connected = new Set(present.flatMap(({ policies }) => policies));
    const reporting = new Set([...connected, ...called.map(({ policy }) => policy)]);
    const lostAtMs = new Map(
      instances
        .filter((instance) => instance.lostAtMs !== null)
        .sort((a, b) => a.lostAtMs! - b.lostAtMs!)
        .flatMap((instance) =>
          instance.policies.map((policy) => [policy, instance.lostAtMs!] as const),
        ),
    );
    return { nowMs, measure, catalog, instances, lostAtMs, connected, connectedIds, reporting };
  }

  observe(
    rule: Exclude<AlertCondition, QuotaCondition>,
    open: OpenAlerts,
    context: EvaluationContext,
  ): Promise<RuleFindings> {
    return 'per' in rule ? this.ofUsage(rule, open, context) : this.ofInstances(rule, context);
  }

  private async ofUsage(
    rule: UsageCondition,
    open: OpenAlerts,
    { nowMs, measure, catalog, lostAtMs, reporting }: EvaluationContext,
  ): Promise<RuleFindings> {
    const found =
      rule.kind === 'jump-after-change'
        ? await observeJump(measure, rule, open, catalog, nowMs)
        : await observeLevel(measure, rule, nowMs);
    const watched = catalog
      .all()
      .filter(({ policy }) => (rule.policy ?? policy.name) === policy.name && policy.mode !== 'off')
      .map(({ policy }) => policy.name);
    const noDataPolicies = watched.filter((name) => !reporting.has(name));
    const absences = rule.onNoData === 'fire' ? noDataPolicies.map(absenceOf) : [];
    return {
      observations: found.slice(0, MAX_ALERTS_PER_RULE).concat(absences),
      truncated: found[MAX_ALERTS_PER_RULE]?.breached ?? false,
      hasData: noDataPolicies.length < watched.length,
      noDataPolicies,
      withoutReports: await alertsWithoutReports(measure, rule, open, lostAtMs, nowMs),
    };
  }

  private async ofInstances(
    rule: InstanceCondition,
    context: EvaluationContext,
  ): Promise<RuleFindings> {
    const instances = context.instances.filter(
      ({ policies }) => !rule.policy || policies.includes(rule.policy),
    );
    const outages =
      rule.kind === 'instance-outage' ? await this.sources.linkCounts(durationMs(rule.window)) : [];
    return {
      observations: observeInstances(rule, instances, outages, context.nowMs),
      truncated: false,
      hasData: instances.some(({ lostAtMs }) => lostAtMs === null),
      noDataPolicies: [],
    };
  }
}
