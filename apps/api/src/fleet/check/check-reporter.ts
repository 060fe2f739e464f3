import { Injectable } from '@nestjs/common';
import { MAX_ROWS_PER_REPORT, type Report } from '@spillway/contracts';
import { Backlog, type Frame } from '@spillway/engine';
import { hostname } from 'node:os';
import { Identity, Jobs, Lifecycle, Logger } from '../../platform';
import { UsageIntake } from '../../usage';
import { Ledger } from '../ledger/ledger';

const CHECK_SERVICE = 'http-check';

const RETRY_MS = 500;
/** Past this many rows that wait for the database, some keys count as "other". */
const MOST_ROWS = 100_000;

/** Stores the usage of /check by the same way as an instance's reports. */
@Injectable()
export class CheckReporter {
  private readonly backlog: Backlog;
  private readonly instance: Parameters<UsageIntake['accept']>[0];
  /** It is given to the intake, unchanged, until it is stored. */
  private unstored: Omit<Report, 'clockMs'> | undefined;
  private seq = 0;
  private sending: Promise<void> | undefined;
  private saidFull = false;

  constructor(
    private readonly intake: UsageIntake,
    private readonly ledger: Ledger,
    identity: Identity,
    jobs: Jobs,
    lifecycle: Lifecycle,
    logger: Logger,
  ) {
    this.instance = { id: identity.replicaId, service: CHECK_SERVICE, host: hostname() };
    this.backlog = new Backlog(MOST_ROWS, () => {
      if (!this.saidFull) logger.warn('Usage of /check is piling up: some keys count as "other"');
      this.saidFull = true;
    });
    // Not awaited, since a job that waits out a database outage would hold up a stop.
    jobs.every('check-report', RETRY_MS, () => void this.send());
    lifecycle.onShutdown('flush', () => this.send());
  }

  add(frame: Frame): void {
    // Every one of these callers waited for the server, whether or not it held a lease.
    const { admitted = 0, rejected = {} } = frame.addTotalsTo({});
    const calls = Object.values(rejected).reduce((sum, count) => sum + count, admitted);
    Object.assign(frame.policyCounts, {
      remoteDecisions: calls,
      askReasons: { noAllowance: calls },
    });
    this.backlog.add(frame);
    // Once the other policies' frames of this second are here too.
    queueMicrotask(() => void this.send());
  }

  private send(): Promise<void> {
    return (this.sending ??= this.sendAll().finally(() => (this.sending = undefined)));
  }

  private async sendAll(): Promise<void> {
    while (this.unstored || this.backlog.rows > 0) {
      const report = (this.unstored ??= {
        type: 'report',
        seq: ++this.seq,
        frames: this.backlog.take(MAX_ROWS_PER_REPORT),
      });
      const clockMs = this.ledger.clock.nowUs() / 1000;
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
