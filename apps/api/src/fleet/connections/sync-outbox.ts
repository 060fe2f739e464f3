import type { InstanceSocket } from './instance-socket';
import { ConnectionRefused } from './connection-refused';
import type { SyncFrames } from './sync-frames';
import type { SendScheduler } from './send-scheduler';

/** Past either of these the instance starts afresh, rather than keep old versions in memory. */
const MAX_QUEUED = 10_000;
const STUCK_HEARTBEATS = 15;

/** Sends one instance its snapshot and changes, a frame at a time, so that answers never queue behind them. */
export class SyncOutbox {
  private readonly queue: SyncFrames[] = [];
  private nextFrame = 0;
  private isWriting = false;
  private stuckHeartbeats = 0;

  constructor(
    private readonly connection: InstanceSocket,
    private readonly scheduler: SendScheduler,
  ) {}

  add(frames: SyncFrames): void {
    this.queue.push(frames);
    if (!this.isWriting) this.scheduler.add(this.writeNext);
  }

  beat(): void {
    if (this.isWriting) this.stuckHeartbeats++;
    if (this.stuckHeartbeats > STUCK_HEARTBEATS || this.queue.length > MAX_QUEUED) {
      throw new ConnectionRefused(
        'overloaded',
        'The instance does not read the changes that it is sent',
      );
    }
  }

  private readonly writeNext = (): void => {
    if (!this.connection.isOpen) return void (this.queue.length = 0);
    const { frame, isLast } = this.queue[0]!.frame(this.nextFrame++);
    if (isLast) {
      this.queue.shift();
      this.nextFrame = 0;
    }
    this.isWriting = true;
    this.connection.sendFrame(frame, this.written);
  };

  private readonly written = (): void => {
    this.isWriting = false;
    this.stuckHeartbeats = 0;
    if (this.queue.length > 0) this.scheduler.add(this.writeNext);
  };
}
