import { UnreportedFrames, type Frame } from '@spillway/engine';
import type { Clock } from '../clock';
import type { Logger } from '../types/limiter';

/** A report of this size takes a millisecond or two to build. */
const ROWS_PER_REPORT = 2000;
const MAX_UNACKNOWLEDGED = 16;
/** A clock that gains this much on real time between two reports is replaying a trace. */
const REPLAY_GAIN_MS = 500;
const REPLAY_PAUSE_MS = 1000;

/** Sends usage in numbered reports, each again and unchanged until the server has stored it. */
export class Reporter {
  private readonly backlog: UnreportedFrames;
  private unacknowledged: { seq: number; framesJson: string }[] = [];
  private lastSeq = 0;
  private send: ((text: string) => void) | undefined;
  private nextReport: NodeJS.Timeout | undefined;
  private warnedFull = false;
  private clockLeadMs: number;
  private isFlushing = false;

  constructor(
    private readonly clock: Clock,
    private readonly maxRows: number,
    logger: Logger,
  ) {
    this.clockLeadMs = this.leadMs();
    this.backlog = new UnreportedFrames(maxRows, () => {
      if (this.warnedFull) return;
      this.warnedFull = true;
      logger.warn(
        `more than ${maxRows} rows of usage wait for the server (maxBufferedRows); ` +
          'totals stay exact, but some keys will be counted as "other"',
      );
    });
  }

  get bufferedRows(): number {
    return this.backlog.rows;
  }

  get drained(): boolean {
    return this.backlog.rows === 0 && this.unacknowledged.length === 0;
  }

  add(frame: Frame): void {
    this.backlog.add(frame);
    this.schedule();
  }

  connected(send: (text: string) => void): void {
    this.send = send;
    for (const { seq, framesJson } of this.unacknowledged) this.transmit(seq, framesJson);
    this.schedule();
  }

  disconnected(): void {
    this.send = undefined;
    this.cancel();
  }

  /** Holds nothing back any more. */
  flush(): void {
    this.isFlushing = true;
    this.cancel();
    this.schedule();
  }

  /** For a process that has no further turn of the event loop. */
  sendAll(): void {
    while (this.maySend) this.sendNext();
  }

  acknowledge(seq: number): void {
    this.unacknowledged = this.unacknowledged.filter((report) => report.seq > seq);
    if (this.drained) this.warnedFull = false;
    this.schedule();
  }

  /** One report per turn of the event loop, so that a large backlog never holds it. */
  private schedule(delayMs = 0): void {
    if (this.nextReport || !this.maySend) return;
    this.nextReport = setTimeout(() => {
      this.nextReport = undefined;
      if (this.isMidReplay()) return this.schedule(REPLAY_PAUSE_MS);
      this.sendNext();
      this.schedule();
    }, delayMs).unref();
  }

  private get maySend(): boolean {
    const hasRoom = this.unacknowledged.length < MAX_UNACKNOWLEDGED;
    return this.send !== undefined && this.backlog.rows > 0 && hasRoom;
  }

  private sendNext(): void {
    const framesJson = JSON.stringify(this.backlog.take(ROWS_PER_REPORT));
    this.unacknowledged.push({ seq: ++this.lastSeq, framesJson });
    this.transmit(this.lastSeq, framesJson);
  }

  private cancel(): void {
    clearTimeout(this.nextReport);
    this.nextReport = undefined;
  }

  /** The server dates usage by its age on receipt, so a replay reported as it runs would pile up at now. */
  private isMidReplay(): boolean {
    const gainMs = this.leadMs() - this.clockLeadMs;
    this.clockLeadMs += gainMs;
    return gainMs > REPLAY_GAIN_MS && !this.isFlushing && this.backlog.rows < this.maxRows / 2;
  }

  private leadMs(): number {
    return this.clock.nowUs() / 1000 - performance.now();
  }

  private transmit(seq: number, framesJson: string): void {
    const clockMs = this.clock.nowUs() / 1000;
    this.send?.(`{"type":"report","seq":${seq},"clockMs":${clockMs},"frames":${framesJson}}`);
  }
}
