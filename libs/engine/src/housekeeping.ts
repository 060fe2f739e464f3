import type { Clock, Timer, Timers } from './host';
import type { PolicySet } from './policies/policy-set';
import type { Pauses } from './scheduling/pauses';

const BEAT_MS = 250;
/** With no calls each beat comes twice as late as the last. Past this, they wait for the next call. */
const LONGEST_BEAT_MS = 3_600_000;
const SWEEP_EVERY_MS = 2000;
/** A sweep yields after this long, and looks at the time after each step of buckets. */
const SWEEP_SLICE_US = 1000;
const SWEEP_STEP = 128;

/**
 * Closes seconds of usage and drops full buckets. Its timers keep no process alive, and come to an
 * end when calls do, so that a test which runs all timers ends too.
 */
export class Housekeeping {
  private nextBeat: Timer | undefined;
  private nextSlice: Timer | undefined;
  private beatMs = Infinity;
  private sinceSweepMs = 0;
  private lastBeatUs = -Infinity;
  private epochOffsetUs: number;
  private isStopped = false;

  constructor(
    private readonly clock: Clock,
    private readonly timers: Timers,
    private readonly policies: PolicySet,
    private readonly pauses: Pauses,
  ) {
    this.epochOffsetUs = clock.calendar.epochOffsetUs;
  }

  /** Calls are coming. */
  resume(): void {
    if (this.beatMs > BEAT_MS) this.beatIn(BEAT_MS);
  }

  sweepSoon(): void {
    this.nextSlice ??= this.later(0, () => this.sweepSlice());
  }

  stop(): void {
    this.isStopped = true;
    this.timers.clearTimeout(this.nextBeat);
    this.timers.clearTimeout(this.nextSlice);
  }

  private beatIn(delayMs: number): void {
    this.timers.clearTimeout(this.nextBeat);
    this.beatMs = delayMs;
    if (delayMs <= LONGEST_BEAT_MS) this.nextBeat = this.later(delayMs, () => this.beat());
  }

  private beat(): void {
    const policies = this.policies.all();
    this.sinceSweepMs += this.beatMs;
    const nowUs = this.clock.nowUs();
    // A second in which calls only wait or run has its figures too.
    for (const { meter } of policies) meter.noteLoad(nowUs);
    if (policies.some(({ meter }) => meter.isOpen)) this.beatIn(BEAT_MS);
    else this.beatIn(policies.some(({ keyCount }) => keyCount > 0) ? 2 * this.beatMs : Infinity);
    // A clock that has stopped, as a replay's does, must not hold its last second back for ever.
    this.policies.closeFrames(nowUs === this.lastBeatUs ? Infinity : nowUs);
    this.lastBeatUs = nowUs;
    this.followCalendar();
    if (this.sinceSweepMs < SWEEP_EVERY_MS) return;
    this.sinceSweepMs = 0;
    this.pauses.dropEnded(nowUs);
    for (const policy of policies) policy.startSweep();
    this.sweepSoon();
  }

  private followCalendar(): void {
    this.clock.followWallClock();
    const { epochOffsetUs } = this.clock.calendar;
    if (epochOffsetUs !== this.epochOffsetUs) this.policies.calendarMoved();
    this.epochOffsetUs = epochOffsetUs;
  }

  private sweepSlice(): void {
    this.nextSlice = undefined;
    const nowUs = this.clock.nowUs();
    for (const policy of this.policies.all()) {
      while (policy.sweep(SWEEP_STEP, nowUs)) {
        if (this.clock.nowUs() >= nowUs + SWEEP_SLICE_US) return this.sweepSoon();
      }
    }
  }

  private later(delayMs: number, run: () => void): Timer | undefined {
    if (this.isStopped) return undefined;
    const timer = this.timers.setTimeout(run, delayMs);
    timer.unref?.();
    return timer;
  }
}
