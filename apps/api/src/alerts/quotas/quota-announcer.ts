import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { formatCount, percentInWords, type QuotaCondition } from '@spillway/contracts';
import { Database } from '../../platform';
import { AlertsStore } from '../alerts.store';
import { DeliveryWorker } from '../delivery/delivery-worker';
import type { EvaluationContext } from '../evaluation/observer';
import { NOTHING_OPEN } from '../evaluation/rule-status';
import { Notifier } from '../notices/notifier';
import type { RuleHeading } from '../notices/thread';
import { headingOf, RulesStore, type StoredRule } from '../rules/rules.store';
import type { SilenceSet } from '../silences/silence-set';
import type { TrackedAlert } from '../tracked-alert';
import { AnnouncementsStore } from './announcements.store';
import { isWatched, QuotaWatch, type Crossing } from './quota-watch';

/** An announcement has no end, so it goes straight to history. */
function alertOf(rule: RuleHeading, crossing: Crossing, nowMs: number): TrackedAlert {
  const { policy, key, plan, used, capacity } = crossing;
  const value = used / capacity;
  return {
    ...{ id: randomUUID(), rule, policy, key, plan, instance: null, absence: false, value },
    summary: `${percentInWords(Math.floor(value * 1000) / 1000)} of the quota used, ${formatCount(used)} of ${formatCount(capacity)}`,
    ...{ audible: true, reportedByInstances: false, advice: null, advisedAtMs: null },
    ...{ state: 'resolved', resolution: 'announced', clearSinceMs: null, blindSinceMs: null },
    ...{ startedAtMs: nowMs, firedAtMs: nowMs, storedAtMs: nowMs },
  };
}

/** Evaluates quota rules: one message for each key and period, recorded in the transaction that queues it. */
@Injectable()
export class QuotaAnnouncer {
  constructor(
    private readonly database: Database,
    private readonly watch: QuotaWatch,
    private readonly announcements: AnnouncementsStore,
    private readonly rules: RulesStore,
    private readonly alerts: AlertsStore,
    private readonly notifier: Notifier,
    private readonly deliveryWorker: DeliveryWorker,
  ) {}

  /** Returns whether there was anything to write. */
  async evaluate(
    rule: StoredRule,
    condition: QuotaCondition,
    { context, silences }: { context: EvaluationContext; silences: SilenceSet },
  ): Promise<boolean> {
    const heading = headingOf(rule);
    const crossings = await this.watch.crossings(rule, condition, context, (policy, key) =>
      silences.cover({ rule: heading, policy, key }),
    );
    const watches = context.catalog.all().some(({ policy }) => isWatched(condition, policy));
    const status = { ...NOTHING_OPEN, state: watches ? 'ok' : 'no-data' } as const;
    if (crossings.length === 0 && rule.evaluatedAt && rule.status?.state === status.state)
      return false;

    const now = new Date();
    await this.database.transaction(async (tx) => {
      if (!(await this.rules.beginRound(tx, rule, status, now))) return;
      const alerts = crossings.map((crossing) => alertOf(heading, crossing, now.getTime()));
      await this.alerts.save(tx, alerts, []);
      for (const [index, { policy, key, used, capacity, resetsAt }] of crossings.entries()) {
        const untilMs = Date.parse(resetsAt);
        await this.announcements.save(tx, condition.name, { policy, key, untilMs });
        await this.notifier.announce(tx, rule.channelIds, alerts[index]!, {
          used,
          capacity,
          resetsAt,
        });
      }
    });
    this.deliveryWorker.wake();
    return true;
  }
}
