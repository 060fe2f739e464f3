import type { Limit } from '@spillway/bucket';
import type { Answer, Ask } from '@spillway/contracts';
import { atShortest } from '../safety';

/** Tokens that the ledger has set aside for this instance. */
export class Lease {
  tokens = 0;
  usableUntilUs = -Infinity;
  /** It is topped up once it has fallen to this. */
  lowWater = 0;
  unreported = 0;
  /** The ledger wants it back. */
  isRecalled = false;
  /** For a quota: the reset, in epoch µs, up to which its tokens are spent. */
  windowEndsUs = Infinity;

  covers(cost: number, nowUs: number): boolean {
    return cost <= this.tokens && nowUs < this.usableUntilUs;
  }

  end(): void {
    this.usableUntilUs = -Infinity;
  }

  /** Spending from before a quota's reset is not owed after it. */
  report(ask: Ask, limit: Limit, nowUs: number): void {
    if (this.unreported > 0 && nowUs + limit.calendar.epochOffsetUs < this.windowEndsUs) {
      ask.spent = this.unreported;
      if (this.windowEndsUs < Infinity) ask.windowEndsUs = this.windowEndsUs;
    }
    this.unreported = 0;
  }

  /** Its life counts from the sending of the ask, so that it ends here before it does at the ledger. */
  renew(ask: Ask, answer: Answer, limit: Limit, sentAtUs: number, nowUs: number): void {
    const held = answer.held ?? 0;
    this.tokens = Math.max(0, held - this.unreported);
    if (held === 0) this.end();
    else if (ask.lifetimeUs) this.usableUntilUs = sentAtUs + ask.lifetimeUs;
    if (answer.recalled) this.isRecalled = true;

    const epochUs = nowUs + limit.calendar.epochOffsetUs;
    if (epochUs >= this.windowEndsUs) this.unreported = 0;
    this.windowEndsUs = (limit.resets && answer.carry) || Infinity;
    this.usableUntilUs = Math.min(
      this.usableUntilUs,
      nowUs + atShortest(this.windowEndsUs - epochUs),
    );
  }
}
