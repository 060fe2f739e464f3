import { Injectable } from '@nestjs/common';
import { MAX_ALERT_RULES, type AlertCondition, type PortableAlertRule } from '@spillway/contracts';
import type { Actor } from '../../access';
import { AuditLog } from '../../audit';
import { Problem, type Transaction } from '../../platform';
import { AlertsStore } from '../alerts.store';
import { ChannelsStore, type StoredChannel } from '../channels/channels.store';
import { SENDERS } from '../channels/senders';
import { AnnouncementsStore } from '../quotas/announcements.store';
import { SilencesStore } from '../silences/silences.store';
import { RulesStore, type RuleFields, type StoredRule } from './rules.store';

export interface Author {
  actor: Actor;
  reason?: string;
}

export function toPortable(
  { condition, channelIds }: RuleFields,
  channels: StoredChannel[],
): PortableAlertRule {
  const nameOf = (id: string): string => channels.find((channel) => channel.id === id)!.config.name;
  // The database keeps no order of fields, and a file reads best with these first.
  const { name, kind, policy } = condition;
  const leading = { name, kind, ...(policy && { policy }) };
  return { ...leading, ...condition, channels: channelIds.map(nameOf) };
}

export const keyOf = (condition: AlertCondition): string | undefined =>
  'per' in condition ? condition.key : undefined;

/** Why a channel cannot serve a rule, if it cannot. */
export function unfitnessOf(
  { config }: StoredChannel,
  { kind }: AlertCondition,
): string | undefined {
  if (kind !== 'quota' || !SENDERS[config.type].needsEnd) return undefined;
  return `cannot include "${config.name}": a quota message would open an incident there that nothing ends`;
}

/** While this stays the same a rule's alerts carry on, so tuning a threshold restarts nothing. */
function watched(condition: AlertCondition): string {
  const keys = 'per' in condition && [condition.per, condition.key, condition.keyPrefix];
  return JSON.stringify([condition.enabled, condition.kind, condition.policy, keys]);
}

/** Every change to a rule, from the API, a config file or a rollback. The caller holds the set-up's lock. */
@Injectable()
export class RuleWriter {
  constructor(
    private readonly rules: RulesStore,
    private readonly channels: ChannelsStore,
    private readonly alerts: AlertsStore,
    private readonly silences: SilencesStore,
    private readonly announcements: AnnouncementsStore,
    private readonly audit: AuditLog,
  ) {}

  async create(tx: Transaction, fields: RuleFields, by: Author): Promise<StoredRule> {
    if ((await this.rules.count(tx)) >= MAX_ALERT_RULES) {
      throw Problem.conflict(`There may be at most ${MAX_ALERT_RULES} alert rules`);
    }
    await this.check(tx, fields);
    await this.record(tx, 'create', null, fields, by);
    const rule = await this.rules.create(tx, fields);
    await this.silences.attach(tx, rule.id, fields.condition.name);
    return rule;
  }

  async update(
    tx: Transaction,
    before: StoredRule,
    fields: RuleFields,
    by: Author,
  ): Promise<StoredRule> {
    await this.check(tx, fields, before.id);
    await this.rules.interruptEvaluation(tx, before.id);
    if (watched(before.condition) !== watched(fields.condition))
      await this.alerts.closeAllOf(tx, before.id, new Date());
    await this.announcements.renameRule(tx, before.condition.name, fields.condition.name);
    await this.record(tx, 'update', before, fields, by);
    return this.rules.update(tx, before.id, fields);
  }

  async delete(tx: Transaction, before: StoredRule, by: Author): Promise<void> {
    await this.rules.interruptEvaluation(tx, before.id);
    await this.alerts.closeAllOf(tx, before.id, new Date());
    await this.silences.detach(tx, before.id, before.condition.name);
    await this.record(tx, 'delete', before, null, by);
    await this.rules.delete(tx, before.id);
  }

  private async check(tx: Transaction, fields: RuleFields, ownId?: string): Promise<void> {
    const { name } = fields.condition;
    const namesake = await this.rules.find(tx, { name });
    if (namesake && namesake.id !== ownId) {
      throw Problem.conflict(`There is already an alert rule named "${name}"`, [
        { field: 'name', message: 'is taken by another rule' },
      ]);
    }
    const channels = await this.channels.all(tx);
    for (const [index, id] of fields.channelIds.entries()) {
      const channel = channels.find((each) => each.id === id);
      const fault = channel
        ? unfitnessOf(channel, fields.condition)
        : 'names a channel that does not exist';
      if (fault) throw Problem.invalidField(`channelIds.${index}`, fault);
    }
  }

  private async record(
    tx: Transaction,
    verb: string,
    before: RuleFields | null,
    after: RuleFields | null,
    by: Author,
  ): Promise<void> {
    const channels = await this.channels.all(tx);
    const { condition } = (after ?? before)!;
    const keyed = [after, before].find((rule) => rule && keyOf(rule.condition))?.condition;
    await this.audit.record(tx, {
      actor: by.actor,
      reason: by.reason,
      action: `alert-rule.${verb}`,
      subject: condition.name,
      policy: (keyed ?? condition).policy,
      key: keyed && keyOf(keyed),
      before: before && toPortable(before, channels),
      after: after && toPortable(after, channels),
      // A rollback finds a rule by its name.
      reversible: (before?.condition ?? condition).name === condition.name,
    });
  }
}
