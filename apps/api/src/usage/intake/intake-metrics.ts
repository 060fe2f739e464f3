import { Injectable } from '@nestjs/common';
import { PRIORITIES, REJECTION_REASONS } from '@spillway/contracts';
import { Counter, Histogram, Registry } from 'prom-client';
import { visitAll } from '../../platform';
import { PolicyCatalog } from '../../policies';
import { refusalsOf } from '../queries/figures';
import { prioritySumsOf } from '../queries/priority-figures';
import * as t from '../storage/tally';
import type { PackedReport } from './pack-report';

interface Series {
  counter: Counter;
  labels?: Record<string, string>;
  read(tally: t.Tally, refusals: Record<string, number>): number;
  /** Rules watch it, so it starts at 0 and Prometheus sees its first increase. */
  watched?: boolean;
}

const KNOWN_REASONS = new Set<string>(REJECTION_REASONS);

/** With more policies than this, one has series only once it has had calls. */
const MAX_IDLE_POLICIES = 500;

const WATCHED = new Set([t.ADMITTED, t.REMOTE_DECISIONS, t.OUTAGE_DECISIONS, t.EVICTED_KEYS]);

/**
 * What the fleet decided, counted on the replica that stored each report: sum over replicas. Only
 * policies that exist are labels, and keys never are.
 */
@Injectable()
export class IntakeMetrics {
  readonly reports: Counter<'result'>;
  readonly commitSeconds: Histogram;
  private readonly foldedRows: Counter;
  private readonly series: Series[];
  /** Labelled increments are slow, so reports are summed here and handed over at each scrape. */
  private pending = new Map<string, t.Tally>();

  constructor(
    private readonly catalog: PolicyCatalog,
    registry: Registry,
  ) {
    const counter = (name: string, help: string, ...labelNames: string[]): Counter =>
      new Counter({ name: `spillway_${name}_total`, help, labelNames, registers: [registry] });
    const reading = (at: number, scale = 1): Pick<Series, 'read' | 'watched'> => ({
      read: (tally) => tally[at]! * scale,
      watched: WATCHED.has(at),
    });
    const column = (name: string, help: string, at: number, scale?: number): Series => ({
      counter: counter(`fleet_${name}`, help, 'policy'),
      ...reading(at, scale),
    });
    const decisions = new Counter({
      name: 'spillway_fleet_decisions_total',
      help: 'Decisions of all instances, by outcome and reason.',
      labelNames: ['policy', 'outcome', 'reason'],
      registers: [registry],
      // Metrics are collected in the order they were made, so this serves those that follow too.
      collect: () => this.handOver(),
    });
    const tokens = counter(
      'fleet_tokens',
      'Tokens that calls asked for, by outcome.',
      'policy',
      'outcome',
    );
    const byPriority = (
      name: string,
      help: string,
      figure: 'waited' | 'waitedUs' | 'waiting' | 'running',
      scale = 1,
    ): Series[] => {
      const shared = counter(`fleet_priority_${name}`, help, 'policy', 'priority');
      return PRIORITIES.map((priority) => ({
        counter: shared,
        labels: { priority },
        read: (tally) => (tally.notes ? prioritySumsOf(tally, priority)[figure] * scale : 0),
      }));
    };
    this.series = [
      { counter: decisions, labels: { outcome: 'admitted', reason: 'ok' }, ...reading(t.ADMITTED) },
      ...REJECTION_REASONS.map((reason): Series => ({
        counter: decisions,
        labels: { outcome: 'rejected', reason },
        read: (_, refusals) => refusals[reason]!,
        watched: reason === 'exhausted',
      })),
      {
        counter: decisions,
        // Names that this release does not know share a label, which bounds the series.
        labels: { outcome: 'rejected', reason: 'other' },
        read: (_, refusals) =>
          Object.entries(refusals)
            .filter(([reason]) => !KNOWN_REASONS.has(reason))
            .reduce((sum, [, calls]) => sum + calls, 0),
      },
      { counter: tokens, labels: { outcome: 'admitted' }, ...reading(t.ADMITTED_TOKENS) },
      { counter: tokens, labels: { outcome: 'rejected' }, ...reading(t.REJECTED_TOKENS) },
      column(
        'rejected_elsewhere',
        'Calls that a parent or another limit of the same call refused.',
        t.REJECTED_ELSEWHERE,
      ),
      column('waited_calls', 'Admitted calls that waited for tokens.', t.WAITED),
      column('waited_seconds', 'Time that admitted calls waited for tokens.', t.WAITED_US, 1e-6),
      column(
        'shadow_rejections',
        'Admitted calls that an enforcing policy would have refused.',
        t.SHADOW_REJECTED,
      ),
      ...byPriority('waited_calls', 'Admitted calls that waited.', 'waited'),
      ...byPriority('waited_seconds', 'Time that admitted calls waited.', 'waitedUs', 1e-6),
      ...byPriority('waiting_seconds', "Each second's most calls in queues, summed.", 'waiting'),
      ...byPriority('running_seconds', "Each second's most calls in slots, summed.", 'running'),
      column('remote_decisions', 'Decisions that waited for the server.', t.REMOTE_DECISIONS),
      column(
        'outage_decisions',
        'Decisions made while the server was out of reach.',
        t.OUTAGE_DECISIONS,
      ),
      column(
        'evicted_keys',
        'Buckets that instances forgot before they were full.',
        t.EVICTED_KEYS,
      ),
    ];
    this.reports = counter(
      'usage_reports',
      'Usage reports: stored, duplicate or refused.',
      'result',
    );
    for (const result of ['stored', 'duplicate', 'refused']) this.reports.inc({ result }, 0);
    this.foldedRows = counter(
      'usage_folded_rows',
      'Seconds of single keys counted as "other", for want of room.',
    );
    this.commitSeconds = new Histogram({
      name: 'spillway_usage_commit_seconds',
      help: 'Time to store one group of usage reports.',
      buckets: [0.005, 0.025, 0.1, 0.25, 1, 5, 30],
      registers: [registry],
    });

    catalog.subscribe(({ policies, after }) => {
      for (const policy of policies.filter((name) => !after.get(name))) {
        for (const { counter, labels } of this.series) counter.remove({ policy, ...labels });
        this.pending.delete(policy);
      }
    });
  }

  countStored({ totals, foldedRows }: PackedReport): void {
    this.reports.inc({ result: 'stored' });
    this.foldedRows.inc(foldedRows);
    for (const [policy, tally] of totals) {
      if (this.catalog.state.get(policy))
        this.pending.set(policy, t.addTally(this.pending.get(policy) ?? t.newNotedTally(), tally));
    }
  }

  private async handOver(): Promise<void> {
    const { pending } = this;
    this.pending = new Map();
    const all = this.catalog.state.all();
    const names =
      all.length > MAX_IDLE_POLICIES ? pending.keys() : all.map(({ policy }) => policy.name);
    const none = t.newTally();
    await visitAll(names, (policy) => {
      if (!this.catalog.state.get(policy)) return;
      const tally = pending.get(policy) ?? none;
      const refusals = refusalsOf(tally);
      for (const { counter, labels, read, watched } of this.series) {
        const value = Math.min(read(tally, refusals), Number.MAX_SAFE_INTEGER);
        if (value > 0 || watched) counter.inc({ policy, ...labels }, value);
      }
    });
  }
}
