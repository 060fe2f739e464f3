import * as bucket from '..';

export const rate = (capacity: number, refill: number, perMs = 1000) => ({
  capacity,
  refill,
  perMs,
});

const us = bucket.toMicroseconds;
/** Not 0, so that an operation which forgets the offset fails. */
const AT = bucket.BUCKET_CELLS;

/** One packed bucket, driven in milliseconds. */
export class TestBucket {
  private readonly cells = new Float64Array(2 * AT);
  private limit: bucket.Limit;
  private overflow: bucket.Overflow | undefined;

  constructor(
    terms: bucket.LimitTerms,
    private readonly calendar?: bucket.Calendar,
  ) {
    this.limit = bucket.compileLimit(terms, calendar);
    bucket.fill(this.cells, AT, this.limit, 0);
  }

  take(cost: number, atMs: number) {
    return bucket.take(this.cells, AT, this.limit, cost, us(atMs));
  }

  passing(calls: number, atMs: number) {
    return Array.from({ length: calls }, () => this.take(1, atMs)).filter((left) => left >= 0)
      .length;
  }

  balance(atMs: number) {
    return bucket.balance(this.cells, AT, this.limit, us(atMs));
  }

  charge(cost: number, atMs: number) {
    bucket.charge(this.cells, AT, this.limit, cost, us(atMs));
  }

  refund(tokens: number, atMs: number) {
    const { cells, limit, overflow } = this;
    this.overflow = bucket.refundWithOverflow(cells, AT, limit, tokens, us(atMs), overflow);
  }

  retryAfterMs(cost: number, atMs: number) {
    this.balance(atMs);
    return bucket.toRetryAfterMs(bucket.readyAtUs(this.cells, AT, this.limit, cost) - us(atMs));
  }

  change(terms: bucket.LimitTerms, atMs: number) {
    const to = bucket.compileLimit(terms, this.calendar);
    this.overflow = bucket.changeLimit(this.cells, AT, this.limit, to, us(atMs), this.overflow);
    this.limit = to;
  }
}
