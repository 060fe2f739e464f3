// What the engine is given by the program that embeds it, since it has no clock, timer or I/O.
import type { Calendar } from '@spillway/bucket';

export interface Clock {
  /** Ties the clock to UTC. */
  readonly calendar: Calendar;
  /** Monotonic, in whole microseconds. */
  nowUs(): number;
  /** Corrects the calendar, if the system's time of day is what it follows. */
  followWallClock(): void;
}

export interface Timer {
  /** Lets the process end while the timer is set. */
  unref?(): unknown;
}

/** `globalThis` fits. */
export interface Timers {
  setTimeout(run: () => void, delayMs: number): Timer;
  clearTimeout(timer: unknown): void;
}

/** The module `@spillway/contracts/keys` fits. */
export interface KeyDigests {
  hashSecretKey(key: string): string;
  hashFittedKey(key: string): string;
  isHashedKey(key: string): boolean;
  fitKey(key: string): string;
}

/** Keeps the first calls back until the policies that should decide them have arrived. */
export interface StartupHold {
  readonly holding: boolean;
  /** Told of each call that meets the hold. `resume` is given for one that waits for its end. */
  hold(resume?: () => void): void;
}
