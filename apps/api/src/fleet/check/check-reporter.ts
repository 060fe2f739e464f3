import { MAX_ROWS_PER_REPORT, type Report } from '@spillway/contracts';
import { UnreportedFrames, type Clock, type Frame } from '@spillway/engine';
import type { Logger } from '../../platform';
import type { UsageIntake } from '../../usage';

/** Past this many rows that wait for the database, some keys count as "other". */
const MAX_ROWS = 100_000;

/** Stores the usage of a hosted instance in the same way as an SDK's reports. */
export class CheckReporter {
  private readonly backlog: UnreportedFrames;
  /** It is given to the intake, unchanged, until it is stored. */
  private unstored: Omit<Report, 'clockMs'> | undefined;
  private seq = 0;
  private sending: Promise<void> | undefined;
  private saidFull = false;

  constructor(
    private readonly instance: Parameters<UsageIntake['accept']>[0],
    private readonly intake: UsageIntake,
    private readonly clock: Clock,
    logger: Logger,
  ) {
    this.backlog = new UnreportedFrames(MAX_ROWS, () => {
      if (!this.saidFull) logger.warn('Usage of /check is piling up: some keys count as "other"');
      this.saidFull = true;
    });
  }

  get isIdle(): boolean {
    return !this.unstored && this.backlog.rows === 0;
  }

  add(frame: Frame): void {
    // Every one of these callers waited for the server, whether or not it held a lease.
    const { admitted = 0, rejected = {} } = frame.addTotalsTo({});
    const calls = Object.values(rejected).reduce((sum, count) => sum + count, admitted);
    Object.assign(frame.policyCounts, {
      remoteDecisions: calls,
      askReasons: { noAllowance: calls },
    });
    // These were within the server, and say nothing of the caller's network.
    delete frame.policyCounts.roundTrips;
    this.backlog.add(frame);
    // Once the other policies' frames of this second are here too.
    queueMicrotask(() => void this.send());
  }

  send(): Promise<void> {
    return (this.sending ??= this.sendAll().finally(() => (this.sending = undefined)));
  }

  private async sendAll(): Promise<void> {
    while (!this.isIdle) {
      const report = (this.unstored ??= {
        type: 'report',
        seq: ++this.seq,
        frames: this.backlog.take(MAX_ROWS_PER_REPORT),
      });
      const clockMs = this.clock.nowUs() / 1000;
      try {
        await this.intake.accept(this.instance, { ...report, clockMs });
      } catch {
        // The intake is full for now, and has logged why.
        return;
      }
      this.unstored = undefined;
    }
    this.saidFull = false;
  }
}
