import { Injectable } from '@nestjs/common';
import {
  alertRuleFaults,
  portableAlertRuleSchema,
  type FieldError,
  type Policy,
  type PortableAlertRule,
} from '@spillway/contracts';
import { Problem, type Transaction } from '../../platform';
import { PolicyHooks, storedKeyOf, type ConfigSection } from '../../policies';
import { AlertSetup } from '../alert-setup';
import { ChannelsStore, type StoredChannel } from '../channels/channels.store';
import { RuleWriter, toPortable, unfitnessOf, type Author } from './rule-writer';
import { RulesStore } from './rules.store';

const idOf = (channels: StoredChannel[], name: string): string | undefined =>
  channels.find(({ config }) => config.name === name)?.id;

function channelFaults(rule: PortableAlertRule, channels: StoredChannel[]): FieldError[] {
  return rule.channels.flatMap((name, index) => {
    const channel = channels.find(({ config }) => config.name === name);
    const message = channel ? unfitnessOf(channel, rule) : `there is no channel "${name}"`;
    return message ? { field: `channels.${index}`, message } : [];
  });
}

/** Alert rules in `export`, `diff`, `apply` and rollbacks. */
@Injectable()
export class RulesSection implements ConfigSection<PortableAlertRule> {
  readonly name = 'alertRules';
  readonly subjectType = 'alert-rule';
  readonly itemSchema = portableAlertRuleSchema;

  constructor(
    private readonly setup: AlertSetup,
    private readonly rules: RulesStore,
    private readonly channels: ChannelsStore,
    private readonly writer: RuleWriter,
    hooks: PolicyHooks,
  ) {
    hooks.addSection(this);
  }

  async read(): Promise<PortableAlertRule[]> {
    const [rules, channels] = await Promise.all([this.rules.all(), this.channels.all()]);
    return rules.map((rule) => toPortable(rule, channels));
  }

  policyOf(rule: PortableAlertRule): string | undefined {
    return rule.policy;
  }

  asStored(rule: PortableAlertRule, policy: Policy): PortableAlertRule {
    return 'per' in rule && rule.key !== undefined
      ? { ...rule, key: storedKeyOf(policy, rule.key) }
      : rule;
  }

  async faults(rule: PortableAlertRule, policy: Policy | undefined): Promise<FieldError[]> {
    return [...channelFaults(rule, await this.channels.all()), ...alertRuleFaults(rule, policy)];
  }

  async write(
    tx: Transaction,
    { before, after }: { before: PortableAlertRule | null; after: PortableAlertRule | null },
    by: Author,
  ): Promise<void> {
    await this.setup.lock(tx);
    const existing = await this.rules.find(tx, { name: (before ?? after)!.name });
    if (!after) return existing ? this.writer.delete(tx, existing, by) : undefined;

    const { channels: names, ...condition } = after;
    const channels = await this.channels.all(tx);
    const faults = channelFaults(after, channels);
    if (faults.length > 0) throw Problem.invalid(faults);
    const fields = {
      condition,
      channelIds: [...new Set(names)].map((name) => idOf(channels, name)!),
    };
    await (existing
      ? this.writer.update(tx, existing, fields, by)
      : this.writer.create(tx, fields, by));
  }
}
