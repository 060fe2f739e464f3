import { nextResetEpochUs, type Limit } from '@spillway/bucket';
import type { Ask } from '@spillway/contracts';

/** Charges and refunds outside any lease, of which the ledger has yet to hear. */
export class Unbooked {
  extra = 0;
  refund = 0;
  outageSpent = 0;
  outageSinceUs = Infinity;
  /** The part of the limit that this instance enforces until the ledger is back. */
  outagePart: number | undefined;
  /** A quota's reset makes all of this void. */
  private readonly voidAtEpochUs: number;

  constructor(limit: Limit, nowUs: number) {
    const epochUs = nowUs + limit.calendar.epochOffsetUs;
    this.voidAtEpochUs = limit.resets ? nextResetEpochUs(limit.resets, epochUs) : Infinity;
  }

  isVoid(limit: Limit, nowUs: number): boolean {
    return nowUs + limit.calendar.epochOffsetUs >= this.voidAtEpochUs;
  }

  writeTo(ask: Ask, nowUs: number): void {
    const net = clampToSafe(this.extra - this.refund);
    if (net > 0) ask.extra = net;
    if (net < 0) ask.refund = -net;
    if (net < 0 && this.voidAtEpochUs < Infinity) ask.windowEndsUs = this.voidAtEpochUs;
    if (this.outageSpent > 0) {
      ask.outageSpent = clampToSafe(this.outageSpent);
      ask.outageUs = Math.max(0, nowUs - this.outageSinceUs);
    }
  }

  /** Takes back what an ask carried, when the ledger could not book it. */
  absorb(other: Unbooked): void {
    if (other.voidAtEpochUs !== this.voidAtEpochUs) return;
    this.extra += other.extra;
    this.refund += other.refund;
    this.outageSpent += other.outageSpent;
    this.outageSinceUs = Math.min(this.outageSinceUs, other.outageSinceUs);
    this.outagePart ??= other.outagePart;
  }
}

/** The wire takes only safe integers, and a message that it refuses costs the connection. */
function clampToSafe(tokens: number): number {
  return Math.max(-Number.MAX_SAFE_INTEGER, Math.min(Number.MAX_SAFE_INTEGER, tokens));
}
