import { Injectable } from '@nestjs/common';
import type { Report } from '@spillway/contracts';
import { setTimeout as sleep } from 'node:timers/promises';
import { Gauge, Registry } from 'prom-client';
import { Jobs, Lifecycle, Logger } from '../../platform';
import { PolicyCatalog } from '../../policies';
import type { Section } from '../storage/journal';
import {
  UsageJournalStore,
  Overtaken,
  toJournalRows,
  type CursorMove,
} from '../storage/journal.store';
import { minuteOf, nowSecond } from '../storage/layout';
import { dateSecond, phaseMsOf, shiftFor } from './report-time';
import { IntakeMetrics } from './intake-metrics';
import { KeptKeys } from './kept-keys';
import { packReport, presenceOf, type PackedReport, type ReportingInstance } from './pack-report';
import { PolicyUnits } from './policy-units';

/** Reports that arrive within this time of a commit's start share the next. */
const COMMIT_EVERY_MS = 200;
const RETRY_MS = 1000;
const COMMIT_BYTES = 4 * 2 ** 20;
/** Past this, reports are refused: instances keep them, within their own bounds, and send them again. */
const MAX_WAITING_BYTES = 64 * 2 ** 20;
const OBJECT_BYTES = 200;
const PRESENCE_CHECK_MS = 1000;

interface Waiting {
  instanceId: string;
  seq: number;
  clockMs: number;
  receivedAtMs: number;
  packed: PackedReport;
  bytes: number;
  resolve(): void;
  reject(error: Error): void;
}

/** Takes in reports, and stores them in groups. */
@Injectable()
export class UsageIntake {
  private readonly waiting: Waiting[] = [];
  private waitingBytes = 0;
  /** Found once for a connection, so that time in transit does not jostle its calls. */
  private readonly phasesMs = new WeakMap<ReportingInstance, number>();
  private committing: Promise<void> | undefined;
  private stopped = false;
  private attended: () => Iterable<string> = () => [];
  private marked = { minute: 0, policies: new Set<string>() };

  constructor(
    private readonly journal: UsageJournalStore,
    private readonly keptKeys: KeptKeys,
    private readonly catalog: PolicyCatalog,
    private readonly units: PolicyUnits,
    private readonly metrics: IntakeMetrics,
    private readonly logger: Logger,
    jobs: Jobs,
    private readonly lifecycle: Lifecycle,
    registry: Registry,
  ) {
    jobs.every('usage-presence', PRESENCE_CHECK_MS, () => this.markPresence());
    lifecycle.onShutdown('flush', () => {
      this.stopped = true;
      return this.flush();
    });
    const waiting: Gauge = new Gauge({
      name: 'spillway_usage_waiting_reports',
      help: 'Usage reports that wait in memory for the database.',
      registers: [registry],
      collect: () => waiting.set(this.waiting.length),
    });
  }

  /**
   * Resolves, in order, once the report is stored or is found to have been stored before. It waits
   * out a database outage, and rejects only when too much is waiting or the server is stopping. The
   * caller must then pass on no later report of that instance until this one has been sent again.
   */
  async accept(instance: ReportingInstance, report: Report): Promise<void> {
    if (this.stopped || this.waitingBytes >= MAX_WAITING_BYTES) {
      this.metrics.reports.inc({ result: 'refused' });
      throw new Error(
        this.stopped ? 'The server is stopping' : 'Too much usage is waiting for the database',
      );
    }
    const { seq, clockMs } = report;
    const receivedAtMs = Date.now();
    const phaseMs = this.phasesMs.get(instance) ?? phaseMsOf(clockMs, receivedAtMs);
    this.phasesMs.set(instance, phaseMs);
    const packed = packReport(instance, report, phaseMs, this.keptKeys, this.catalog.state);
    const bytes = [...packed.sections, ...packed.stated].reduce(
      (sum, { entries }) => sum + entries.length + OBJECT_BYTES,
      OBJECT_BYTES,
    );
    this.waitingBytes += bytes;
    return new Promise((resolve, reject) => {
      this.waiting.push({
        instanceId: instance.id,
        seq,
        clockMs,
        receivedAtMs,
        packed,
        bytes,
        resolve,
        reject,
      });
      this.committing ??= this.commitAll();
    });
  }

  /** Names the policies that have an instance connected to this replica. */
  attend(policies: () => Iterable<string>): void {
    this.attended = policies;
  }

  /** Resolves when every report accepted so far has been stored or given up. */
  flush(): Promise<void> {
    const last = this.waiting.at(-1);
    if (!last) return Promise.resolve();
    const { resolve, reject } = last;
    return new Promise((settled) => {
      last.resolve = () => (resolve(), settled());
      last.reject = (error) => (reject(error), settled());
    });
  }

  private async commitAll(): Promise<void> {
    let failing = false;
    while (this.waiting.length > 0) {
      const startedAtMs = performance.now();
      let bytes = 0;
      const beyond = this.waiting.findIndex(
        (report) => (bytes += report.bytes) - report.bytes >= COMMIT_BYTES,
      );
      const group = this.waiting.slice(0, beyond < 0 ? undefined : beyond);
      try {
        await this.commit(group);
        this.metrics.commitSeconds.observe((performance.now() - startedAtMs) / 1000);
        this.settle(group.length, (report) => report.resolve());
        if (failing) this.logger.info('Usage is being stored again');
        failing = false;
        if (beyond < 0 && !this.lifecycle.stopping)
          await sleep(Math.max(0, startedAtMs + COMMIT_EVERY_MS - performance.now()));
      } catch (err) {
        if (err instanceof Overtaken) continue;
        if (!failing)
          this.logger.error({ err }, 'Usage cannot be stored. It waits, unacknowledged');
        failing = true;
        // Once one report is given up, a later one must not move its instance's cursor past it.
        if ((this.stopped ||= this.lifecycle.stopping))
          this.settle(Infinity, (report) => report.reject(err as Error));
        else await sleep(RETRY_MS);
      }
    }
    this.committing = undefined;
  }

  private settle(count: number, settle: (report: Waiting) => void): void {
    for (const report of this.waiting.splice(0, count)) {
      this.waitingBytes -= report.bytes;
      settle(report);
    }
  }

  private async commit(group: Waiting[]): Promise<void> {
    const cursors = await this.journal.cursors([
      ...new Set(group.map(({ instanceId }) => instanceId)),
    ]);
    const moves = new Map<string, CursorMove>();
    const sections: Section[] = [];
    const stated: Section[] = [];
    const fresh: PackedReport[] = [];
    for (const { instanceId, seq, clockMs, receivedAtMs, packed } of group) {
      const cursor = moves.get(instanceId) ?? cursors.get(instanceId);
      if (cursor && seq <= cursor.seq) continue;
      const shiftSeconds = shiftFor(clockMs, receivedAtMs, cursor?.shiftSeconds);
      moves.set(instanceId, {
        instanceId,
        seq,
        shiftSeconds,
        firstSeq: moves.get(instanceId)?.firstSeq ?? seq,
      });
      const dated = (section: Section): Section => ({
        ...section,
        second: dateSecond(section.second, shiftSeconds, receivedAtMs),
      });
      for (const section of packed.sections) sections.push(dated(section));
      for (const section of packed.stated) stated.push(dated(section));
      fresh.push(packed);
    }
    if (fresh.length > 0)
      await this.journal.append(
        await toJournalRows(sections),
        [...moves.values()],
        await toJournalRows(stated),
      );
    for (const packed of fresh) {
      this.metrics.countStored(packed);
      this.units.learnFrom(packed);
    }
    this.metrics.reports.inc({ result: 'duplicate' }, group.length - fresh.length);
  }

  private async markPresence(): Promise<void> {
    const second = nowSecond();
    if (this.marked.minute !== minuteOf(second))
      this.marked = { minute: minuteOf(second), policies: new Set() };
    const unmarked = [...new Set(this.attended())].filter(
      (policy) => !this.marked.policies.has(policy),
    );
    if (unmarked.length === 0) return;
    await this.journal.append(
      await toJournalRows(unmarked.map((policy) => presenceOf(policy, second))),
      [],
    );
    for (const policy of unmarked) this.marked.policies.add(policy);
  }
}
