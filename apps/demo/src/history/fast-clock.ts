import type { Clock, Timers } from '@spillway/engine';
import TinyQueue from 'tinyqueue';

interface Alarm {
  unref?: undefined;
  atUs: number;
  run: (() => void) | undefined;
}

/** A clock on UTC that leaps from each timer to the next. */
export class FastClock implements Clock, Timers {
  readonly calendar = { epochOffsetUs: 0 };
  private readonly alarms = new TinyQueue<Alarm>([], (a, b) => a.atUs - b.atUs);
  private atUs: number;

  constructor(startMs: number) {
    this.atUs = startMs * 1000;
  }

  nowUs(): number {
    return this.atUs;
  }

  followWallClock(): void {}

  setTimeout(run: () => void, delayMs: number): Alarm {
    const alarm = { atUs: this.atUs + Math.max(1, Math.ceil(delayMs * 1000)), run };
    this.alarms.push(alarm);
    return alarm;
  }

  clearTimeout(timer: unknown): void {
    if (timer) (timer as Alarm).run = undefined;
  }

  runUntil(epochMs: number): void {
    const endUs = epochMs * 1000;
    while ((this.alarms.peek()?.atUs ?? Infinity) <= endUs) {
      const { atUs, run } = this.alarms.pop()!;
      this.atUs = atUs;
      run?.();
    }
    this.atUs = endUs;
  }
}
