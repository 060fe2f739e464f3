import { Injectable, type OnModuleInit } from '@nestjs/common';
import {
  alertRuleFaults,
  alertRuleInputSchema,
  type AlertRule,
  type AlertRuleInput,
  type AlertRuleStatus,
  type Page,
  type PageQuery,
} from '@spillway/contracts';
import type { Actor } from '../../access';
import { Database, Problem, type Transaction } from '../../platform';
import { assertUnchanged, PolicyCatalog, type ChangeRequest } from '../../policies';
import { AlertSetup } from '../alert-setup';
import { NOTHING_OPEN, STALLED_AFTER_MS } from '../evaluation/rule-status';
import { pageByName } from '../page-by-name';
import { assertMayAccess, mayAccess } from '../policy-access';
import { storedSelection } from '../stored-selection';
import { RuleWriter, type Author } from './rule-writer';
import { RulesStore, type RuleFields, type StoredRule } from './rules.store';

const DEFAULT_RULE = {
  name: 'Key frequently exhausted',
  kind: 'exhausted',
  threshold: 5,
  window: '10m',
};

function statusOf({ condition, status, evaluatedAt }: StoredRule): AlertRuleStatus {
  if (!condition.enabled) return { ...NOTHING_OPEN, state: 'disabled', evaluatedAt: null };
  const isCurrent = evaluatedAt !== null && Date.now() - evaluatedAt.getTime() < STALLED_AFTER_MS;
  return {
    ...(status ?? NOTHING_OPEN),
    state: status && isCurrent ? status.state : 'unknown',
    evaluatedAt: evaluatedAt?.toISOString() ?? null,
  };
}

function toAlertRule(rule: StoredRule): AlertRule {
  const { id, version, condition, channelIds } = rule;
  return { id, version, ...condition, channelIds, status: statusOf(rule) };
}

@Injectable()
export class RulesService implements OnModuleInit {
  constructor(
    private readonly database: Database,
    private readonly setup: AlertSetup,
    private readonly store: RulesStore,
    private readonly writer: RuleWriter,
    private readonly catalog: PolicyCatalog,
  ) {}

  onModuleInit(): Promise<void> {
    const { channelIds, ...condition } = alertRuleInputSchema.parse(DEFAULT_RULE);
    return this.setup.onFirstStart((tx) => this.store.create(tx, { condition, channelIds }));
  }

  async list(query: PageQuery, actor: Actor): Promise<Page<AlertRule>> {
    const rules = (await this.store.all()).filter(({ condition }) =>
      mayAccess(actor, condition.policy),
    );
    return pageByName(rules.map(toAlertRule), query);
  }

  async get(id: string, actor: Actor): Promise<AlertRule> {
    return toAlertRule(await this.require(this.database.prisma, id, actor));
  }

  async create(input: AlertRuleInput, by: Author): Promise<AlertRule> {
    const fields = await this.fieldsOf(input, by.actor);
    return toAlertRule(await this.setup.change((tx) => this.writer.create(tx, fields, by)));
  }

  async replace(id: string, input: AlertRuleInput, by: ChangeRequest): Promise<AlertRule> {
    const fields = await this.fieldsOf(input, by.actor);
    return this.setup.change(async (tx) => {
      const before = await this.require(tx, id, by.actor);
      assertUnchanged('The rule', toAlertRule(before), by);
      return toAlertRule(await this.writer.update(tx, before, fields, by));
    });
  }

  delete(id: string, by: Author): Promise<void> {
    return this.setup.change(async (tx) =>
      this.writer.delete(tx, await this.require(tx, id, by.actor), by),
    );
  }

  private async require(tx: Transaction, id: string, actor: Actor): Promise<StoredRule> {
    const rule = await this.store.find(tx, { id });
    if (!rule || !mayAccess(actor, rule.condition.policy))
      throw Problem.notFound('There is no alert rule with this id');
    return rule;
  }

  private async fieldsOf(
    { channelIds, ...condition }: AlertRuleInput,
    actor: Actor,
  ): Promise<RuleFields> {
    assertMayAccess(actor, condition.policy);
    const picked = 'per' in condition ? condition : undefined;
    const catalog = await this.catalog.fresh();
    const key = storedSelection(catalog, condition.policy, picked?.key);
    const faults = condition.policy
      ? alertRuleFaults(condition, catalog.require(condition.policy).policy)
      : [];
    if (faults.length > 0) throw Problem.invalid(faults);
    return {
      condition: picked && key !== undefined ? { ...picked, key } : condition,
      channelIds: [...new Set(channelIds)],
    };
  }
}
