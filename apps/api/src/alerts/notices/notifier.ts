import { Injectable } from '@nestjs/common';
import type { QuotaUse } from '@spillway/contracts';
import { PublicUrl, type Transaction } from '../../platform';
import { PolicyCatalog } from '../../policies';
import { AlertSetup } from '../alert-setup';
import { AlertsStore } from '../alerts.store';
import { ChannelsStore, type StoredChannel } from '../channels/channels.store';
import { OutboxStore } from '../delivery/outbox.store';
import { customerNameOf, limitInForce } from '../limit-in-force';
import { RulesStore, type StoredRule } from '../rules/rules.store';
import type { SilenceSet } from '../silences/silence-set';
import { consolePathOf, type TrackedAlert } from '../tracked-alert';
import {
  groupOf,
  standaloneNotice,
  MAX_NAMED_ALERTS,
  type NamedAlert,
  type AlertNotice,
} from './notice';
import { planClosings, type ThreadStep } from './plan';
import type { Thread } from './thread';
import { ThreadsStore } from './threads.store';

/** The channels, what each has been sent so far, and the silences in force. */
export interface NotificationState {
  channels: StoredChannel[];
  threads: Thread[];
  silences: SilenceSet;
}

/** Puts messages in the outbox, and records in their threads what they say. */
@Injectable()
export class Notifier {
  constructor(
    private readonly setup: AlertSetup,
    private readonly threads: ThreadsStore,
    private readonly alerts: AlertsStore,
    private readonly rules: RulesStore,
    private readonly channels: ChannelsStore,
    private readonly outbox: OutboxStore,
    private readonly catalog: PolicyCatalog,
    private readonly publicUrl: PublicUrl,
  ) {}

  async take(tx: Transaction, step: ThreadStep, silences: SilenceSet): Promise<void> {
    const { action, thread } = step;
    if (action === 'forget') return this.threads.delete(tx, thread);
    if (action === 'note') return this.threads.save(tx, thread);
    const notice = await this.noticeOf(tx, step, silences);
    const id = await this.outbox.enqueue(tx, thread.channelId, notice, action === 'renewal');
    return this.threads.save(tx, { ...thread, message: { id, state: 'pending' } });
  }

  /** Tells each channel, once, that a key has used this much of its quota. */
  async announce(
    tx: Transaction,
    channelIds: string[],
    alert: TrackedAlert,
    quota: QuotaUse,
  ): Promise<void> {
    const { id, rule, policy, storedAtMs } = alert;
    const fields = {
      event: 'quota' as const,
      group: `${rule.id}/${policy}/${id}`,
      ...{ rule, policy, firing: 1 },
      alerts: [{ ...this.named({ ...alert, resolution: null }), quota }],
      url: this.pageOf(rule.id, 'history'),
    };
    const notice = standaloneNotice(fields, new Date(storedAtMs));
    for (const channelId of channelIds) await this.outbox.add(tx, channelId, notice);
  }

  /** Closes the threads whose rule is gone, is off, or has dropped their channel. Returns whether there were any. */
  async closeOrphanedThreads(rules: StoredRule[], state: NotificationState): Promise<boolean> {
    if (planClosings(rules, state.threads, state.channels, Date.now()).length === 0) return false;
    await this.setup.change(async (tx) => {
      // Planned again, now that nothing can change.
      const steps = planClosings(
        await this.rules.all(tx),
        await this.threads.all(tx),
        await this.channels.withRetired(tx),
        Date.now(),
      );
      for (const step of steps) await this.take(tx, step, state.silences);
      await this.channels.deleteRetired(tx);
    });
    return true;
  }

  private async noticeOf(
    tx: Transaction,
    { thread, group }: ThreadStep,
    silences: SilenceSet,
  ): Promise<AlertNotice> {
    const { ruleId, policy, told } = thread;
    const { heading: rule, isOpen } = told;
    const { audible = 0, worst = [], withoutData, statuses } = group ?? {};
    const endings = await this.alerts.endingsOf(tx, told.endedIds);
    // A channel that leaves while its alerts still fire is told of no recovery.
    const ended = endings.every(({ resolution }) => resolution) ? endings : [];
    const firesAgain = (key: string | null): boolean =>
      key !== null && worst.some((alert) => alert.key === key);
    const namedIds = ended
      .filter(({ key }) => !silences.cover({ rule, policy, key }) && !firesAgain(key))
      .slice(0, MAX_NAMED_ALERTS)
      .map(({ id }) => id);
    return {
      event: !isOpen ? 'resolved' : withoutData === audible ? 'no-data' : 'firing',
      group: groupOf(thread),
      at: new Date(thread.sentAtMs).toISOString(),
      since: new Date(thread.sinceMs).toISOString(),
      rule,
      formerRules: told.formerHeadings,
      policy,
      firing: audible,
      alerts: worst.map((alert) => this.named(alert)),
      truncated: isOpen && group!.truncated,
      silenced: (statuses?.size ?? 0) - audible,
      resolved: ended.length,
      resolvedAlerts: (await this.alerts.find(tx, namedIds)).map((alert) => this.named(alert)),
      recovered: ended.length > 0 && ended.every(({ resolution }) => resolution === 'recovered'),
      url: this.pageOf(ruleId, isOpen ? undefined : 'history'),
    };
  }

  private pageOf(ruleId: string, tab: string | undefined): string {
    return this.publicUrl.to(
      `/alerts/?${new URLSearchParams({ ...(tab && { tab }), rule: ruleId })}`,
    );
  }

  private named(alert: TrackedAlert): NamedAlert {
    const { key, instance, value, summary, advice, resolution } = alert;
    return {
      key,
      name: customerNameOf(this.catalog, alert),
      instance: instance?.name ?? null,
      value,
      summary,
      limit: limitInForce(this.catalog, alert),
      advice,
      resolution,
      url: this.publicUrl.to(consolePathOf(alert)),
    };
  }
}
