import { Injectable } from '@nestjs/common';
import { Logger, nextSlice, sliceIsOver } from '../../platform';

/** Work for many connections at once, done a slice at a time so that asks get in between. */
@Injectable()
export class SendScheduler {
  private readonly tasks = new Set<() => void>();
  private worker: Promise<void> | undefined;

  constructor(private readonly logger: Logger) {}

  /** A task that is already waiting is not added again. */
  add(task: () => void): void {
    this.tasks.add(task);
    this.worker ??= this.work();
  }

  /** Works now, for this long at most. */
  runNow(forMs: number): void {
    const endMs = performance.now() + forMs;
    this.runUntil(() => performance.now() >= endMs);
  }

  private async work(): Promise<void> {
    while (this.tasks.size > 0) {
      await nextSlice();
      this.runUntil(sliceIsOver);
    }
    this.worker = undefined;
  }

  private runUntil(isOver: () => boolean): void {
    for (const task of this.tasks) {
      this.tasks.delete(task);
      try {
        task();
      } catch (err) {
        this.logger.error({ err }, 'Work for a connection failed');
      }
      if (isOver()) return;
    }
  }
}
