import { randomUUID } from 'node:crypto';
import { durationMs, MAX_ALERTS_PER_RULE } from '@spillway/contracts';
import { visitAll } from '../../platform';
import { MAX_NAMED_ALERTS } from '../notices/notice';
import type { GroupOutline } from '../notices/schedule';
import type { NotifiedStatus } from '../notices/thread';
import { headingOf, type StoredRule } from '../rules/rules.store';
import type { SilenceSet } from '../silences/silence-set';
import { subjectId, type TrackedAlert } from '../tracked-alert';
import type { RuleFindings, Observation, FleetFacts } from './findings';
import {
  advance,
  NO_DATA_GRACE_MS,
  type AlertLifecycle,
  type Signal,
  type RuleTiming,
} from './lifecycle';

const MAX_DEFAULT_CLEAR_AFTER_MS = 60_000;
/** A new reading alone is stored at once for the worst alerts, and this often for the rest. */
const ALWAYS_STORED = 100;
const STORE_READINGS_EVERY_MS = 60_000;
/** Past this many writes in one round, readings wait for the next. */
const MAX_READINGS_STORED = 1000;

/** A rule's alerts on one policy that have fired and not ended. */
export interface AlertGroupState extends GroupOutline {
  /** Of the unsilenced ones: how many are held for want of data, and the worst. */
  withoutData: number;
  worst: TrackedAlert[];
  truncated: boolean;
  /** Every one, by id. */
  statuses: Map<string, NotifiedStatus>;
}

export type OpenAlerts = ReadonlyMap<string, TrackedAlert>;

/** One evaluation of one rule, in memory: from the alerts it had and what was found, the alerts it has. */
export class Round {
  readonly open = new Map<string, TrackedAlert>();
  readonly groups = new Map<string | null, AlertGroupState>();
  readonly counts = { pending: 0, firing: 0, 'no-data': 0 };
  /** What must be written, the worst first, and the ids of pending alerts that came to nothing. */
  readonly changed = new Set<TrackedAlert>();
  readonly lapsedIds: string[] = [];
  private readonly windowMs: number;
  private readonly rule: TrackedAlert['rule'];
  private readonly timing: RuleTiming;

  constructor(
    rule: StoredRule,
    private readonly fleet: FleetFacts,
    private readonly silences: SilenceSet,
    clock: Pick<RuleTiming, 'nowMs' | 'resumed'>,
  ) {
    const { condition } = rule;
    this.rule = headingOf(rule);
    this.windowMs = durationMs(condition.window);
    this.timing = {
      ...clock,
      forMs: condition.for ? durationMs(condition.for) : 0,
      clearAfterMs: condition.clearAfter
        ? durationMs(condition.clearAfter)
        : Math.min(this.windowMs, MAX_DEFAULT_CLEAR_AFTER_MS),
    };
  }

  async run(before: OpenAlerts, findings: RuleFindings): Promise<this> {
    const { observations, truncated } = findings;
    const seen = new Set<string>();
    // Alerts that are ending keep their places, so a rule has room for as many again.
    let room = 2 * MAX_ALERTS_PER_RULE - before.size;
    await visitAll(observations, (observation) => {
      const id = subjectId(observation);
      if (seen.has(id)) return;
      seen.add(id);
      if (before.has(id) || room-- > 0) this.step(id, before.get(id), observation, findings);
    });
    await visitAll(before, ([id, alert]) => {
      if (!seen.has(id)) this.step(id, alert, undefined, findings);
    });
    for (const group of this.groups.values()) group.truncated = truncated;
    return this;
  }

  private step(
    id: string,
    before: TrackedAlert | undefined,
    seen: Observation | undefined,
    findings: RuleFindings,
  ): void {
    const isLost = before !== undefined && this.hasLostItsInstances(before);
    const signal = this.signalOf(seen, isLost || findings.withoutReports?.has(id), findings);
    const lifecycle = this.lifecycleAfter(before, seen, signal);
    if (!lifecycle) {
      if (before) this.lapsedIds.push(before.id);
      return;
    }
    const alert = this.alertAfter(before, seen, lifecycle, isLost);
    if (!before || this.mustStore(before, alert)) {
      alert.storedAtMs = this.timing.nowMs;
      this.changed.add(alert);
    }
    if (alert.state === 'resolved') return;
    this.open.set(id, alert);
    this.counts[alert.state]++;
    if (alert.firedAtMs !== null) this.addToGroup(alert, alert.firedAtMs);
  }

  private lifecycleAfter(
    before: TrackedAlert | undefined,
    seen: Observation | undefined,
    signal: Signal,
  ): AlertLifecycle | undefined {
    const { policy, instance, absence } = (seen ?? before)!;
    if (policy !== null && !this.fleet.catalog.get(policy)) {
      if (!before || before.state === 'pending') return undefined;
      return { ...before, state: 'resolved', resolution: 'policy-deleted' };
    }
    const timing = absence
      ? { ...this.timing, forMs: Math.max(this.timing.forMs, NO_DATA_GRACE_MS) }
      : this.timing;
    const next = advance(before, signal, timing);
    if (next?.resolution && instance && !this.fleet.connectedIds.has(instance.id)) {
      return { ...next, resolution: 'instance-gone' };
    }
    return absence && next?.state === 'firing' ? { ...next, state: 'no-data' } : next;
  }

  /** An instance that calls `close()` has reported all that it did, and so is not lost. */
  private hasLostItsInstances(alert: TrackedAlert): boolean {
    const { connected, reporting, lostAtMs } = this.fleet;
    const policy = alert.policy!;
    if (alert.instance || alert.absence || connected.has(policy)) return false;
    if ((lostAtMs.get(policy) ?? -Infinity) >= alert.startedAtMs - this.windowMs) return true;
    // The fleet forgets a lost instance, and nobody saw how one left while evaluation stood still.
    const wasLost = alert.lostItsInstances || (this.timing.resumed && alert.reportedByInstances);
    return wasLost && !reporting.has(policy);
  }

  private signalOf(
    seen: Observation | undefined,
    lacksReports: boolean | undefined,
    { truncated }: RuleFindings,
  ): Signal {
    if (seen?.breached) return 'breached';
    if (lacksReports) return 'no-data';
    if (seen) return 'near';
    return truncated ? 'displaced' : 'clear';
  }

  private alertAfter(
    before: TrackedAlert | undefined,
    seen: Observation | undefined,
    lifecycle: AlertLifecycle,
    lostItsInstances: boolean,
  ): TrackedAlert {
    const { policy, key, instance, absence, value, summary, plan, baseline } = seen?.breached
      ? seen
      : before!;
    const { rule } = this;
    return {
      id: before?.id ?? randomUUID(),
      rule,
      policy,
      key,
      instance,
      absence,
      value,
      summary,
      plan,
      baseline,
      audible: lifecycle.firedAtMs !== null && !this.silences.cover({ rule, policy, key }),
      reportedByInstances: lostItsInstances || this.fleet.connected.has(policy!),
      lostItsInstances,
      advice: before?.advice ?? null,
      advisedAtMs: before?.advisedAtMs ?? null,
      storedAtMs: before?.storedAtMs ?? this.timing.nowMs,
      state: lifecycle.state,
      startedAtMs: lifecycle.startedAtMs,
      firedAtMs: lifecycle.firedAtMs,
      clearSinceMs: lifecycle.clearSinceMs,
      blindSinceMs: lifecycle.blindSinceMs,
      resolution: lifecycle.resolution,
    };
  }

  private mustStore(before: TrackedAlert, after: TrackedAlert): boolean {
    const isReadingDue =
      this.open.size < ALWAYS_STORED
        ? before.summary !== after.summary
        : this.timing.nowMs - before.storedAtMs >= STORE_READINGS_EVERY_MS &&
          this.changed.size < MAX_READINGS_STORED;
    return (
      isReadingDue ||
      before.state !== after.state ||
      before.audible !== after.audible ||
      before.clearSinceMs !== after.clearSinceMs ||
      before.blindSinceMs !== after.blindSinceMs ||
      before.reportedByInstances !== after.reportedByInstances ||
      before.lostItsInstances !== after.lostItsInstances ||
      before.rule.name !== after.rule.name ||
      before.rule.severity !== after.rule.severity
    );
  }

  private addToGroup(alert: TrackedAlert, firedAtMs: number): void {
    let group = this.groups.get(alert.policy);
    if (!group) {
      const times = { firstFiredAtMs: Infinity, lastFiredAtMs: 0 };
      const statuses = new Map<string, NotifiedStatus>();
      group = { ...times, audible: 0, withoutData: 0, worst: [], truncated: false, statuses };
      this.groups.set(alert.policy, group);
    }
    group.statuses.set(alert.id, alert.audible ? (alert.state as NotifiedStatus) : 'silenced');
    if (!alert.audible) return;
    group.firstFiredAtMs = Math.min(group.firstFiredAtMs, firedAtMs);
    group.lastFiredAtMs = Math.max(group.lastFiredAtMs, firedAtMs);
    group.audible++;
    if (alert.state === 'no-data') group.withoutData++;
    if (group.worst.length < MAX_NAMED_ALERTS) group.worst.push(alert);
  }
}
