import TinyQueue from 'tinyqueue';

/** Simulated time starts an hour before a month ends, so that quotas reset within a run. */
export const START_EPOCH_US = Date.UTC(2030, 0, 31, 23) * 1000;

const MAX_EVENTS_AT_ONCE = 200_000;

interface Event {
  readonly atUs: number;
  readonly order: number;
  readonly run: () => void;
}

/** True time, in microseconds from the start of the run. */
export class EventQueue {
  nowUs = 0;
  private order = 0;
  private readonly events = new TinyQueue<Event>(
    [],
    (a, b) => a.atUs - b.atUs || a.order - b.order,
  );

  get epochUs(): number {
    return START_EPOCH_US + this.nowUs;
  }

  at(atUs: number, run: () => void): void {
    this.events.push({ atUs: Math.max(this.nowUs, Math.ceil(atUs)), order: this.order++, run });
  }

  after(delayUs: number, run: () => void): void {
    this.at(this.nowUs + delayUs, run);
  }

  runUntil(untilUs: number): void {
    let atOnce = 0;
    while ((this.events.peek()?.atUs ?? Infinity) <= untilUs) {
      const event = this.events.pop()!;
      atOnce = event.atUs === this.nowUs ? atOnce + 1 : 0;
      if (atOnce > MAX_EVENTS_AT_ONCE) throw new Error(`Something spins at ${this.nowUs} µs`);
      this.nowUs = event.atUs;
      event.run();
    }
    this.nowUs = Math.max(this.nowUs, Math.ceil(untilUs));
  }

  runFor(spanUs: number): void {
    this.runUntil(this.nowUs + spanUs);
  }
}
