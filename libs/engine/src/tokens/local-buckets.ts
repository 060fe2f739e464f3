import {
  REFUSED,
  balance,
  charge,
  readyAtUs,
  refund,
  take,
  type Cells,
  type Overflow,
} from '@spillway/bucket';
import type { Terms } from '../rules/policy-limits';
import { SLOT_CELLS, USAGE_TAG, type BucketTable } from './bucket-table';
import type { Bucket, Intent, Supply, TokenSource } from './token-source';

/** Tokens from buckets in this process: `instance` scope, and every scope when there is no ledger. */
export class LocalBuckets implements TokenSource, Bucket {
  readonly inOutage = false;
  private slot = 0;

  constructor(private readonly table: BucketTable) {}

  get size(): number {
    return this.table.size;
  }

  bucketOf(key: string, plan: string | undefined, nowUs: number): Bucket {
    this.slot = this.table.slotOf(key, plan, nowUs);
    return this;
  }

  get terms(): Terms {
    return this.table.terms[this.slot]!;
  }

  get cells(): Cells {
    return this.table.cells;
  }

  get at(): number {
    return this.slot * SLOT_CELLS;
  }

  get overflow(): Overflow | undefined {
    return this.table.overflowOf(this.slot);
  }

  get usageTag(): number {
    return this.cells[this.at + USAGE_TAG]!;
  }

  set usageTag(tag: number) {
    this.cells[this.at + USAGE_TAG] = tag;
  }

  tryTake(cost: number, nowUs: number): Supply {
    return take(this.cells, this.at, this.terms.limit, cost, nowUs) === REFUSED
      ? 'short'
      : 'enough';
  }

  peek(tokens: number, _intent: Intent, nowUs: number): Supply {
    return balance(this.cells, this.at, this.terms.limit, nowUs) < tokens ? 'short' : 'enough';
  }

  readyAtUs(tokens: number): number {
    return readyAtUs(this.cells, this.at, this.terms.limit, tokens);
  }

  spend(cost: number, nowUs: number): void {
    charge(this.cells, this.at, this.terms.limit, cost, nowUs);
  }

  adjust(tokens: number, nowUs: number): void {
    if (tokens >= 0) this.spend(tokens, nowUs);
    else refund(this.cells, this.at, this.terms.limit, -tokens, nowUs);
  }
}
