import type { Limit } from '@spillway/bucket';
import type { Ask, TrafficClass } from '@spillway/contracts';
import { MAX_TENANTS, turnName } from '../turns';

/** Charges and refunds outside any lease or allowance, of which the ledger has yet to hear. */
export class PendingAdjustments {
  extra = 0;
  refund = 0;
  private settledByTenant: Map<string, number> | undefined;
  outageSpent = 0;
  outageSinceUs = Infinity;
  /** The part of the limit that this instance enforces until the ledger is back. */
  outagePart: number | undefined;

  /** `windowEndsUs`: a quota's reset, in epoch µs, which makes all of this void. */
  constructor(readonly windowEndsUs: number) {}

  isVoid(limit: Limit, nowUs: number): boolean {
    return nowUs + limit.calendar.epochOffsetUs >= this.windowEndsUs;
  }

  /** Says whose a charge or a refund is, so that it counts towards that tenant's share. */
  attribute(tokens: number, trafficClass: TrafficClass): void {
    const settled = (this.settledByTenant ??= new Map());
    const name = turnName(trafficClass);
    if (settled.size < MAX_TENANTS || settled.has(name))
      settled.set(name, clampToSafe((settled.get(name) ?? 0) + tokens));
  }

  report(ask: Ask, limit: Limit, nowUs: number): void {
    if (this.isVoid(limit, nowUs)) return;
    const net = clampToSafe(this.extra - this.refund);
    if (net > 0) ask.extra = net;
    if (net < 0) ask.refund = -net;
    if (this.settledByTenant) ask.settled = Object.fromEntries(this.settledByTenant);
    if (this.outageSpent > 0) {
      ask.outageSpent = clampToSafe(this.outageSpent);
      ask.outageUs = Math.max(0, nowUs - this.outageSinceUs);
    }
    if (this.windowEndsUs < (ask.windowEndsUs ?? Infinity)) ask.windowEndsUs = this.windowEndsUs;
  }
}

/** The wire takes only safe integers, and a message that it refuses costs the connection. */
function clampToSafe(tokens: number): number {
  return Math.max(-Number.MAX_SAFE_INTEGER, Math.min(Number.MAX_SAFE_INTEGER, tokens));
}
