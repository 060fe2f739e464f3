import { REFUSED, compileLimit, newBucket, take, type Limit } from '@spillway/bucket';
import type { KeyNews } from '../ledger/news';
import { TUNING } from '../tuning';

/** So much work a second, and two seconds' worth at once. */
export class Budget {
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
export class NewsFilter {
  private readonly budget = new Budget(TUNING.optionalNewsPerSecond);

  passes(news: KeyNews, nowUs: number): boolean {
    return news.isDue || this.budget.take(1, nowUs);
  }
}
