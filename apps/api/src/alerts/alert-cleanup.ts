import { Injectable, type OnModuleInit } from '@nestjs/common';
import { SYSTEM_ACTOR } from '../access';
import { AuditLog } from '../audit';
import { Jobs } from '../platform';
import { PolicyHooks } from '../policies';
import { AlertSetup } from './alert-setup';
import { AlertsStore } from './alerts.store';
import { MessageKeysStore } from './delivery/message-keys.store';
import { OutboxStore } from './delivery/outbox.store';
import { AnnouncementsStore } from './quotas/announcements.store';
import { keyOf, RuleWriter } from './rules/rule-writer';
import { RulesStore } from './rules/rules.store';
import { SilencesStore } from './silences/silences.store';

const KEPT_FOR_MS = 30 * 24 * 3_600_000;
const PRUNE_EVERY_MS = 10 * 60_000;

/** Deletes old history on a schedule, and everything about one key on request. */
@Injectable()
export class AlertCleanup implements OnModuleInit {
  constructor(
    private readonly setup: AlertSetup,
    private readonly alerts: AlertsStore,
    private readonly outbox: OutboxStore,
    private readonly messageKeys: MessageKeysStore,
    private readonly silences: SilencesStore,
    private readonly announcements: AnnouncementsStore,
    private readonly rules: RulesStore,
    private readonly ruleWriter: RuleWriter,
    private readonly audit: AuditLog,
    private readonly hooks: PolicyHooks,
    jobs: Jobs,
  ) {
    jobs.everyOnOneReplica('alert-history', PRUNE_EVERY_MS, () => this.prune());
  }

  /** After every constructor, and so last: while usage still has a key, its alerts would be raised again. */
  onModuleInit(): void {
    this.hooks.onErase((policy, key) => this.eraseKey(policy, key));
  }

  private async prune(): Promise<void> {
    const before = new Date(Date.now() - KEPT_FOR_MS);
    for (const store of [this.alerts, this.outbox, this.silences, this.announcements])
      await store.prune(before);
  }

  private async eraseKey(policy: string, key: string): Promise<void> {
    await this.setup.change(async (tx) => {
      await this.rules.interruptEvaluation(tx);
      for (const rule of await this.rules.all(tx)) {
        const isAboutKey = rule.condition.policy === policy && keyOf(rule.condition) === key;
        if (isAboutKey) await this.ruleWriter.delete(tx, rule, { actor: SYSTEM_ACTOR });
      }
      for (const store of [this.alerts, this.messageKeys, this.silences, this.announcements])
        await store.eraseKey(tx, policy, key);
    });
    // Deleting a rule has just written the key to the audit log again.
    await this.audit.eraseKey(policy, key);
  }
}
