import { setTimeout as sleep } from 'node:timers/promises';
import { atExit, type ExitActions } from './exit-hook';
import type { ConnectionParts } from './connection-parts';
import type { ReconnectingSocket } from './socket';

/** From the start of a shutdown. With the goodbye, a stuck server holds it for under 3 s. */
const LEASE_PATIENCE_MS = 2000;
/** From the start too, or from the last report that was stored: a long backlog may take longer. */
const REPORT_PATIENCE_MS = 2400;
const GOODBYE_MS = 400;
const POLL_MS = 5;

interface ConnectionState {
  readonly isConnected: boolean;
  readonly reportedAtMs: number;
}

/** Gets the last spending and usage to the server, however the limiter ends. */
export class Shutdown implements ExitActions {
  private readonly unhook = atExit(this);
  private hasDrained = false;

  constructor(
    private readonly connection: ConnectionState,
    private readonly socket: ReconnectingSocket,
    private readonly parts: ConnectionParts,
  ) {}

  /** Over the connection that there is, and no other. */
  async close(): Promise<void> {
    const { settings, clock, holder, reporter, firstSync } = this.parts;
    const startMs = performance.now();
    this.socket.stopRetrying();
    await this.untilConnected(startMs);
    holder.close(clock.nowUs());
    await this.leasesReturned(startMs);
    // Calls that still wait are decided now, and so counted.
    holder.disconnected(clock.nowUs());
    this.parts.slots.flush();
    this.parts.slots.disconnected();
    firstSync.finish();
    await this.usageStored(startMs);
    if (!reporter.drained) settings.logger.warn('closed before the server had stored all usage');
    reporter.disconnected();
    this.unhook();
    await this.socket.close(GOODBYE_MS);
  }

  /** A short job may finish before its connection is up, and what it used must count all the same. */
  async drain(): Promise<void> {
    if (this.hasDrained) return;
    this.hasDrained = true;
    const startMs = performance.now();
    await this.untilConnected(startMs);
    this.flush();
    await this.leasesReturned(startMs);
    await this.usageStored(startMs);
  }

  flush(): void {
    if (!this.connection.isConnected) return;
    const { clock, holder, reporter } = this.parts;
    holder.flush(clock.nowUs());
    this.parts.slots.flush();
    this.parts.policies.closeFrames();
    reporter.sendAll();
  }

  leave(): void {
    this.flush();
    this.socket.sayGoodbye();
  }

  private async untilConnected(startMs: number): Promise<void> {
    const { reporter, firstSync } = this.parts;
    this.parts.policies.closeFrames();
    reporter.flush();
    if (reporter.drained && !firstSync.holdsCalls) return;
    await until(
      () => this.connection.isConnected || !this.socket.trying,
      () => startMs + LEASE_PATIENCE_MS,
    );
  }

  private leasesReturned(startMs: number): Promise<void> {
    return until(
      () => !this.connection.isConnected || this.parts.holder.isSettled,
      () => startMs + LEASE_PATIENCE_MS,
    );
  }

  private usageStored(startMs: number): Promise<void> {
    this.parts.policies.closeFrames();
    return until(
      () => !this.connection.isConnected || this.parts.reporter.drained,
      () => Math.max(startMs, this.connection.reportedAtMs) + REPORT_PATIENCE_MS,
    );
  }
}

/** Its timer keeps the process alive, which the socket does not. */
async function until(isDone: () => boolean, deadlineMs: () => number): Promise<void> {
  while (!isDone() && performance.now() < deadlineMs()) await sleep(POLL_MS);
}
