import type { Limit } from '@spillway/bucket';
import type { Answer, Ask } from '@spillway/contracts';

interface LeasedKey {
  readonly limit: Limit;
  windowEndsUs(nowUs: number): number;
}

/** Tokens that the ledger has set aside for this instance. */
export class Lease {
  tokens = 0;
  usableUntilUs = -Infinity;
  /** It is topped up once it has fallen to this. */
  lowWater = 0;
  unreported = 0;
  /** The ledger wants it back. */
  isRecalled = false;
  /** For a quota: the reset, in epoch µs, that ends the window of `unreported`. */
  private windowEndsUs = 0;
  /** Spent since the last ask, but before a reset, and so not owed. */
  private forgiven = 0;

  covers(cost: number, nowUs: number): boolean {
    return cost <= this.tokens && nowUs < this.usableUntilUs;
  }

  end(): void {
    this.usableUntilUs = -Infinity;
  }

  /** Call before spending, so that `unreported` belongs to one window. */
  enterWindow(key: LeasedKey, nowUs: number): void {
    if (nowUs + key.limit.calendar.epochOffsetUs < this.windowEndsUs) return;
    this.forgiven += this.unreported;
    this.unreported = 0;
    this.windowEndsUs = key.windowEndsUs(nowUs);
  }

  report(ask: Ask): void {
    if (this.unreported > 0) {
      ask.spent = this.unreported;
      if (this.windowEndsUs < Infinity) ask.windowEndsUs = this.windowEndsUs;
    }
    this.unreported = this.forgiven = this.windowEndsUs = 0;
  }

  /** Its life counts from the sending of the ask, so that it ends here before it does at the ledger. */
  renew(ask: Ask, answer: Answer, sentAtUs: number): void {
    const held = answer.held ?? 0;
    this.tokens = Math.max(0, held - this.unreported - this.forgiven);
    if (held === 0) this.end();
    else if (ask.lifetimeUs) this.usableUntilUs = sentAtUs + ask.lifetimeUs;
    if (answer.recalled) this.isRecalled = true;
  }
}
