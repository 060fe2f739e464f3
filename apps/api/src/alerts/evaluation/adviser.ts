import { Injectable } from '@nestjs/common';
import {
  durationMs,
  limitInWords,
  type AlertAdvice,
  type AlertCondition,
  type Policy,
} from '@spillway/contracts';
import { Logger } from '../../platform';
import { PolicyCatalog } from '../../policies';
import { DiagnosisService } from '../../usage';
import { WORST_IN_GROUP } from '../alerts.service';
import { termsInForce } from '../limit-in-force';
import type { ThreadStep } from '../notices/plan';
import type { TrackedAlert } from '../tracked-alert';
import type { Round } from './round';

const MAX_AGE_MS = 60_000;
/** A diagnosis replays traffic, and rules must not wait long for that. */
const MAX_TIME_FOR_MESSAGES_MS = 2000;
const MAX_TIME_FOR_DISPLAY_MS = 100;
const TOLERATED_REJECTION_SHARE = 0.01;

/** A replay starts with a full bucket, so a short one understates demand, and most of all a quota's. */
function replayedWindow(rule: AlertCondition, policy: Policy, key: string | null): string {
  if (key !== null && ['day', 'week', 'month'].includes(policy.resets!)) return '24h';
  return policy.resets === 'hour' || durationMs(rule.window) > durationMs('15m') ? '1h' : '15m';
}

/** Adds a diagnosis to the alerts that people will see: those a message names, and each group's worst. */
@Injectable()
export class Adviser {
  constructor(
    private readonly diagnoses: DiagnosisService,
    private readonly catalog: PolicyCatalog,
    private readonly logger: Logger,
  ) {}

  async advise(
    rule: AlertCondition,
    round: Round,
    steps: ThreadStep[],
    nowMs: number,
  ): Promise<void> {
    if (!('per' in rule)) return;
    const refresh = async (alerts: Iterable<TrackedAlert>, maxTimeMs: number): Promise<void> => {
      const deadlineMs = performance.now() + maxTimeMs;
      for (const alert of alerts) {
        if (alert.absence || performance.now() > deadlineMs) continue;
        alert.advice = await this.adviceOn(rule, alert);
        alert.advisedAtMs = nowMs;
        round.changed.add(alert);
      }
    };
    const named = steps.flatMap(({ action, group }) => (action === 'update' ? group!.worst : []));
    await refresh(
      new Set(named.filter(({ state }) => state === 'firing')),
      MAX_TIME_FOR_MESSAGES_MS,
    );
    const shown = [...round.groups.values()]
      .flatMap(({ worst }) => worst.slice(0, WORST_IN_GROUP))
      .filter((alert) => alert.state === 'firing' && this.isStale(alert, nowMs))
      .sort((a, b) => (a.advisedAtMs ?? 0) - (b.advisedAtMs ?? 0));
    await refresh(shown, MAX_TIME_FOR_DISPLAY_MS);
  }

  /** A flood's first seconds look like a burst, so a young alert is diagnosed again sooner. */
  private isStale({ advisedAtMs, startedAtMs, policy }: TrackedAlert, nowMs: number): boolean {
    if (advisedAtMs === null) return true;
    const changedAtMs = this.catalog.state.get(policy!)?.changedAtMs ?? 0;
    const ageMs = nowMs - advisedAtMs;
    return changedAtMs > advisedAtMs || ageMs > Math.min(advisedAtMs - startedAtMs, MAX_AGE_MS);
  }

  /** An alert goes out without advice rather than not at all. */
  private async adviceOn(
    rule: AlertCondition,
    { policy: name, key, plan }: TrackedAlert,
  ): Promise<AlertAdvice | null> {
    try {
      const state = this.catalog.state.require(name!);
      const { policy } = state;
      const { verdict, summary, suggestion } = await this.diagnoses.diagnose(policy.name, {
        key: key ?? undefined,
        window: replayedWindow(rule, policy, key),
        rejectionShare: TOLERATED_REJECTION_SHARE,
      });
      if (verdict === 'no-data' || verdict === 'healthy') return null;
      if (!suggestion || verdict === 'flood') return { cause: verdict, summary, suggestion: null };
      const { limit } = suggestion;
      const words = limitInWords(
        { ...termsInForce(state, key, plan), ...limit, perMs: durationMs(limit.per ?? policy.per) },
        this.catalog.unitOf(policy),
      );
      return { cause: verdict, summary, suggestion: { ...limit, words } };
    } catch (err) {
      this.logger.warn({ err, policy: name }, 'Could not diagnose an alert');
      return null;
    }
  }
}
