import { toMicroseconds, type Calendar } from '@spillway/bucket';

/** Less than this is noise in a reading of UTC, not drift. */
const CALENDAR_TOLERANCE_US = 100_000;

/** The limiter's monotonic time, and its tie to UTC. */
export class Clock {
  readonly calendar: Calendar;
  readonly nowUs: () => number;
  private readonly hasOwnCalendar: boolean;

  /** `now` is the user's own clock. A limiter that `hasServer` takes the time of day from there. */
  constructor(now: (() => number) | undefined, hasServer: boolean) {
    const nowMs = now ?? mockedTime();
    this.nowUs = nowMs ? () => toMicroseconds(nowMs()) : monotonicTime();
    this.hasOwnCalendar = hasServer || now !== undefined;
    this.calendar = { epochOffsetUs: toMicroseconds(Date.now()) - this.nowUs() };
  }

  followWallClock(): void {
    if (!this.hasOwnCalendar) this.correctCalendar(Date.now());
  }

  /** Takes a reading of UTC that is good to `errorMs`, and says whether the calendar moved. */
  correctCalendar(epochMs: number, errorMs = 0): boolean {
    const driftUs = toMicroseconds(epochMs) - this.nowUs() - this.calendar.epochOffsetUs;
    if (Math.abs(driftUs) <= CALENDAR_TOLERANCE_US + toMicroseconds(errorMs)) return false;
    this.calendar.epochOffsetUs += driftUs;
    return true;
  }
}

/** `hrtime` is cheaper than `performance.now`, which checks its receiver and boxes its result. */
function monotonicTime(): () => number {
  const { hrtime } = process;
  return () => {
    const time = hrtime();
    return time[0] * 1e6 + ((time[1] / 1000) | 0);
  };
}

/** The mock timers of `node:test` move `Date` and no monotonic clock, so time is then what `Date` gains. */
function mockedTime(): (() => number) | undefined {
  if (!('isMock' in Date)) return undefined;
  let lastMs = Date.now();
  let gainedMs = 0;
  return () => {
    const nowMs = Date.now();
    gainedMs += Math.max(0, nowMs - lastMs);
    lastMs = nowMs;
    return gainedMs;
  };
}
