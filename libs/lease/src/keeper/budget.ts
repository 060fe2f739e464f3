import { REFUSED, compileLimit, newBucket, take, type Limit } from '@spillway/bucket';
import type { BalanceUpdate } from '../ledger/balance-updates';
import { TUNING } from '../tuning';

/** So much work a second, and two seconds' worth at once. */
export class WorkBudget {
  private readonly limit: Limit;
  private bucket: number[] | undefined;

  constructor(perSecond: number) {
    this.limit = compileLimit({ capacity: 2 * perSecond, refill: perSecond, perMs: 1000 });
  }

  take(cost: number, nowUs: number): boolean {
    this.bucket ??= newBucket(this.limit, nowUs);
    return take(this.bucket, 0, this.limit, cost, nowUs) !== REFUSED;
  }
}

/** Bounds what a replica sends to a keeper that runs elsewhere. */
export class UpdateFilter {
  private readonly budget = new WorkBudget(TUNING.optionalUpdatesPerSecond);

  passes(update: BalanceUpdate, nowUs: number): boolean {
    return update.isDue || this.budget.take(1, nowUs);
  }
}
