import { nextResetEpochUs } from '@spillway/bucket';
import { planOf, type Ask } from '@spillway/contracts';
import { amountsOwed, type Bill } from '@spillway/engine';
import { PendingAdjustments } from '@spillway/lease';

type Claim = Bill['claims'][number];

/** Adds up late charges and refunds by bucket, into asks for the ledger. */
export class Adjustments {
  private readonly byBucket = new Map<string, { claim: Claim; pending: PendingAdjustments }>();

  constructor(private readonly nowUs: number) {}

  /** `tokens` has an item for each request of the bill: what it costs more, or less if negative. */
  add(bill: Bill, tokens: readonly number[]): void {
    for (const [claim, owed] of amountsOwed(bill, tokens, this.nowUs)) {
      const pending = this.pendingOf(claim);
      if (owed > 0) pending.extra += owed;
      else pending.refund -= owed;
      if (claim.trafficClass) pending.attribute(owed, claim.trafficClass);
    }
  }

  /** The same for what was admitted in an outage. A quota that has reset since then is not charged. */
  addOutage(bill: Bill, tokens: readonly number[], sinceUs: number): void {
    for (const [claim, owed] of amountsOwed(bill, tokens, this.nowUs)) {
      const { limit } = claim.terms;
      const { epochOffsetUs } = limit.calendar;
      if (nextResetEpochUs(limit, sinceUs + epochOffsetUs) <= this.nowUs + epochOffsetUs) continue;
      const pending = this.pendingOf(claim);
      if (owed > 0) pending.outageSpent += owed;
      else pending.refund -= owed;
      pending.outageSinceUs = Math.min(pending.outageSinceUs, sinceUs);
    }
  }

  toAsks(): Ask[] {
    return [...this.byBucket.values()].map(({ claim: { policy, key, terms }, pending }) => {
      const ask: Ask = { policy: policy.name, key };
      if (planOf(terms.policy, terms.plan)) ask.plan = terms.plan;
      pending.report(ask, terms.limit, this.nowUs);
      return ask;
    });
  }

  private pendingOf(claim: Claim): PendingAdjustments {
    const id = `${claim.policy.name} ${claim.key}`;
    const { limit } = claim.terms;
    const windowEndsUs = nextResetEpochUs(limit, this.nowUs + limit.calendar.epochOffsetUs);
    const pending = this.byBucket.get(id)?.pending ?? new PendingAdjustments(windowEndsUs);
    this.byBucket.set(id, { claim, pending });
    return pending;
  }
}
