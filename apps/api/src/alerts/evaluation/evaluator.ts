import { Injectable } from '@nestjs/common';
import { durationMs } from '@spillway/contracts';
import { isDeepStrictEqual } from 'node:util';
import { Database, isDatabaseUnavailable, Jobs, Logger, visitAll } from '../../platform';
import { LiveStream } from '../../usage';
import { AlertsStore } from '../alerts.store';
import { ChannelsStore } from '../channels/channels.store';
import { DeliveryWorker } from '../delivery/delivery-worker';
import { Notifier, type NotificationState } from '../notices/notifier';
import { planMessages } from '../notices/plan';
import { ThreadsStore } from '../notices/threads.store';
import { QuotaAnnouncer } from '../quotas/quota-announcer';
import { QuotaWatch } from '../quotas/quota-watch';
import { RulesStore, type StoredRule } from '../rules/rules.store';
import { SilencesStore } from '../silences/silences.store';
import { subjectId, type TrackedAlert } from '../tracked-alert';
import { Adviser } from './adviser';
import { Observer, type EvaluationContext } from './observer';
import { Round, type OpenAlerts } from './round';
import { NOTHING_OPEN, STALLED_AFTER_MS, statusAfter } from './rule-status';

const REST_BETWEEN_PASSES_MS = 3000;

interface Pass extends NotificationState {
  context: EvaluationContext;
  /** This replica has just started or taken over, or could not reach the database for a while. */
  resumed: boolean;
}

/**
 * Evaluates every rule, on one replica. A rule's alerts, threads and messages change in one
 * transaction that names the round it read, so even two replicas at once send each message once.
 */
@Injectable()
export class Evaluator {
  /** Each rule's open alerts, good for as long as its round is the one that this replica wrote. */
  private remembered = new Map<string, { round: number; open: OpenAlerts }>();
  private lastPassEndedAtMs = 0;

  constructor(
    private readonly database: Database,
    private readonly rules: RulesStore,
    private readonly alerts: AlertsStore,
    private readonly threads: ThreadsStore,
    private readonly silences: SilencesStore,
    private readonly channels: ChannelsStore,
    private readonly observer: Observer,
    private readonly adviser: Adviser,
    private readonly notifier: Notifier,
    private readonly quotas: QuotaAnnouncer,
    private readonly quotaWatch: QuotaWatch,
    private readonly deliveryWorker: DeliveryWorker,
    private readonly live: LiveStream,
    private readonly logger: Logger,
    jobs: Jobs,
  ) {
    jobs.everyOnOneReplica('alert-rules', REST_BETWEEN_PASSES_MS, (stop) => this.evaluateAll(stop));
  }

  async evaluateAll(stop?: AbortSignal): Promise<void> {
    const rules = (await this.rules.all()).filter(({ condition }) => condition.enabled);
    this.remembered = new Map(
      [...this.remembered].filter(([id]) => rules.some((rule) => rule.id === id)),
    );
    this.quotaWatch.keepOnly(rules);
    const state = {
      silences: await this.silences.inForce(new Date()),
      channels: await this.channels.withRetired(),
      threads: await this.threads.all(),
    };
    if (await this.notifier.closeOrphanedThreads(rules, state)) this.deliveryWorker.wake();
    if (rules.length === 0) return;
    const pass = {
      resumed: Date.now() - this.lastPassEndedAtMs > STALLED_AFTER_MS,
      context: await this.observer.readContext(),
      ...state,
    };
    const unchanged: StoredRule[] = [];
    // Neighbours with the same window share their reads.
    rules.sort((a, b) => durationMs(a.condition.window) - durationMs(b.condition.window));
    for (const rule of rules) {
      if (stop?.aborted) return;
      try {
        if (!(await this.evaluate(rule, pass))) unchanged.push(rule);
      } catch (error) {
        if (isDatabaseUnavailable(error)) throw error;
        await this.reportFailure(rule, error);
      }
    }
    await this.rules.markEvaluated(unchanged, new Date());
    this.lastPassEndedAtMs = Date.now();
    if (unchanged.length < rules.length) this.live.announce('alerts');
  }

  /** Returns whether there was anything to write. */
  private async evaluate(
    rule: StoredRule,
    { context, silences, channels, threads, resumed }: Pass,
  ): Promise<boolean> {
    if (rule.condition.kind === 'quota')
      return this.quotas.evaluate(rule, rule.condition, { context, silences });
    const before = await this.openAlertsOf(rule);
    const now = new Date();
    const clock = { nowMs: now.getTime(), resumed: resumed || rule.status?.state === 'error' };
    const findings = await this.observer.observe(rule.condition, before, context);
    const round = await new Round(rule, context, silences, clock).run(before, findings);
    const steps = planMessages(rule, round.groups, threads, channels, clock.nowMs);
    await this.adviser.advise(rule.condition, round, steps, clock.nowMs);

    const status = statusAfter(round, findings);
    const writes = round.changed.size + round.lapsedIds.length + steps.length;
    if (writes === 0 && rule.evaluatedAt && isDeepStrictEqual(status, rule.status)) {
      this.remembered.set(rule.id, { round: rule.round, open: round.open });
      return false;
    }
    const committed = await this.database.transaction(async (tx) => {
      if (!(await this.rules.beginRound(tx, rule, status, now))) return false;
      await this.alerts.save(tx, [...round.changed].reverse(), round.lapsedIds);
      for (const step of steps) await this.notifier.take(tx, step, silences);
      return true;
    });
    if (committed) this.remembered.set(rule.id, { round: rule.round + 1, open: round.open });
    if (steps.length > 0) this.deliveryWorker.wake();
    return true;
  }

  private async openAlertsOf(rule: StoredRule): Promise<OpenAlerts> {
    const remembered = this.remembered.get(rule.id);
    if (remembered?.round === rule.round) return remembered.open;
    const open = new Map<string, TrackedAlert>();
    await visitAll(await this.alerts.openOf(rule.id), (alert) => open.set(subjectId(alert), alert));
    return open;
  }

  /** The rule's alerts stay as they are, and the other rules go on. */
  private async reportFailure(rule: StoredRule, err: unknown): Promise<void> {
    if (rule.status?.state !== 'error') {
      this.logger.error({ err, rule: rule.condition.name }, 'An alert rule cannot be evaluated');
    }
    const error = "It could not be evaluated. The server's log has the cause.";
    const status = { ...(rule.status ?? NOTHING_OPEN), state: 'error' as const, error };
    await this.rules.beginRound(this.database.prisma, rule, status, new Date());
  }
}
