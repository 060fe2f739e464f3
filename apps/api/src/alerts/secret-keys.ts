import { Injectable } from '@nestjs/common';
import type { Policy } from '@spillway/contracts';
import { isHashedKey } from '@spillway/contracts/keys';
import { batchesOf, type Transaction } from '../platform';
import { PolicyCatalog, PolicyHooks } from '../policies';
import { AlertSetup } from './alert-setup';
import { AlertsStore } from './alerts.store';
import { MessageKeysStore } from './delivery/message-keys.store';
import { keyOf } from './rules/rule-writer';
import { RulesStore } from './rules/rules.store';
import { SilencesStore } from './silences/silences.store';

/** Keeps rules, silences, alerts and messages in step with a policy's `secretKeys`. */
@Injectable()
export class SecretKeys {
  constructor(
    private readonly setup: AlertSetup,
    private readonly rules: RulesStore,
    private readonly silences: SilencesStore,
    private readonly alerts: AlertsStore,
    private readonly messageKeys: MessageKeysStore,
    private readonly catalog: PolicyCatalog,
    hooks: PolicyHooks,
  ) {
    hooks.veto((before, after) => this.refusalOf(before, after));
    hooks.onKeysSecret((policy) => this.hashKeys(policy));
  }

  /** A prefix matches no hash, and a hash no plain key, so these would stop working unseen. */
  private async refusalOf(before: Policy, after: Policy | undefined): Promise<string | undefined> {
    if (!after || after.secretKeys === before.secretKeys) return undefined;
    const [match, how] = after.secretKeys
      ? (['prefix', 'keys by a prefix, which no hash has'] as const)
      : (['exact', 'a key by its hash'] as const);
    const rule = (await this.rules.all()).find(
      ({ condition }) =>
        condition.policy === before.name &&
        'per' in condition &&
        (after.secretKeys ? condition.keyPrefix : condition.key) !== undefined,
    );
    if (rule) return `cannot change while the alert rule "${rule.condition.name}" picks ${how}`;
    const isSilenced = await this.silences.hasCurrentOfKeys(before.name, match);
    return isSilenced ? `cannot change while a silence picks ${how}` : undefined;
  }

  private async hashKeys(policy: string): Promise<void> {
    const catalog = await this.catalog.fresh();
    const hash = (key: string): string => catalog.storedKey(policy, key);
    const change = (work: (tx: Transaction) => Promise<void>): Promise<void> =>
      this.setup.change(async (tx) => {
        await this.rules.interruptEvaluation(tx);
        await work(tx);
      });
    if (!catalog.get(policy)?.policy.secretKeys) return;

    await change(async (tx) => {
      await this.silences.hashKeys(tx, policy, hash);
      for (const { id, condition, channelIds } of await this.rules.all(tx)) {
        const key = keyOf(condition);
        if (condition.policy !== policy || key === undefined || isHashedKey(key)) continue;
        const hashed = { ...condition, key: hash(key) };
        await this.rules.update(tx, id, { condition: hashed, channelIds });
      }
    });
    const plainKeys = (await this.alerts.keysOf(policy)).filter((key) => !isHashedKey(key));
    for (const keys of batchesOf(plainKeys)) {
      await change((tx) => this.alerts.replaceKeys(tx, policy, keys, keys.map(hash)));
    }
    await this.messageKeys.hashKeys(policy, hash);
  }
}
