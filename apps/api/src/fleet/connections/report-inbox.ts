import type { Report } from '@spillway/contracts';
import { readMessage } from './read-message';
import { FRAMES_LOST, ConnectionRefused } from './connection-refused';
import type { SendScheduler } from './send-scheduler';

/** The SDK leaves 16 unacknowledged at most. */
const MAX_UNACKNOWLEDGED = 64;
const MAX_UNREAD_BYTES = 64 * 1024 * 1024;
const REPORT_START = Buffer.from('{"type":"report"');

export interface ReportHandlers {
  /** Resolves once the report is stored. */
  store(report: Report): Promise<void>;
  acknowledge(seq: number): void;
  fail(error: unknown): void;
}

/** Tells most reports from other messages without reading them. */
export function startsAsReport(frame: Buffer): boolean {
  const { length } = REPORT_START;
  return frame.length > length && REPORT_START.compare(frame, 0, length) === 0;
}

/** One connection's reports. They are read in spare turns, so that a burst of them delays no ask. */
export class ReportInbox {
  /** The number of the last report that the instance is known to have sent. */
  lastSeq: number | undefined;
  private readonly unread: { frame: Buffer; receivedAtMs: number }[] = [];
  private unreadBytes = 0;
  private unacknowledged = 0;
  private hasFailed = false;

  constructor(
    private readonly scheduler: SendScheduler,
    private readonly handlers: ReportHandlers,
  ) {}

  add(frame: Buffer): void {
    this.unreadBytes += frame.length;
    if (++this.unacknowledged > MAX_UNACKNOWLEDGED || this.unreadBytes > MAX_UNREAD_BYTES) {
      throw new ConnectionRefused('overloaded', 'Too many reports await their acknowledgement');
    }
    this.unread.push({ frame, receivedAtMs: performance.now() });
    this.scheduler.add(this.readNext);
  }

  private readonly readNext = (): void => {
    const { frame, receivedAtMs } = this.unread.shift()!;
    this.unreadBytes -= frame.length;
    if (this.unread.length > 0) this.scheduler.add(this.readNext);
    // Reports count up to a number, so none may be stored after one that was not.
    if (this.hasFailed) return;
    try {
      const report = readMessage(frame);
      if (report?.type !== 'report')
        throw new ConnectionRefused('badMessage', 'type: is given twice');
      report.clockMs += performance.now() - receivedAtMs;
      const { seq } = report;
      if (seq > (this.lastSeq ?? seq) + 1) throw FRAMES_LOST;
      this.lastSeq = Math.max(seq, this.lastSeq ?? 0);
      this.handlers.store(report).then(() => this.stored(seq), this.fail);
    } catch (error) {
      this.fail(error);
    }
  };

  private stored(seq: number): void {
    this.unacknowledged--;
    if (!this.hasFailed) this.handlers.acknowledge(seq);
  }

  private readonly fail = (error: unknown): void => {
    this.hasFailed = true;
    this.handlers.fail(error);
  };
}
