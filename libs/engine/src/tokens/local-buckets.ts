import {
  SPENT,
  balance,
  charge,
  readyAtUs,
  settle,
  type Cells,
  type Overflow,
} from '@spillway/bucket';
import type { Terms } from '../rules/policy-limits';
import { SLOT_CELLS, USAGE_TAG, type BucketTable } from './bucket-table';
import type { Bucket, Intent, Availability, TokenSource } from './token-source';

/** Tokens from buckets in this process: `instance` scope, and every scope when there is no ledger. */
export class LocalBuckets implements TokenSource, Bucket {
  terms!: Terms;
  at = 0;
  readonly inOutage = false;

  constructor(private readonly table: BucketTable) {}

  get size(): number {
    return this.table.size;
  }

  bucketOf(key: string, plan: string | undefined, nowUs: number): Bucket {
    const { table } = this;
    const slot = table.slotOf(key, plan, nowUs);
    this.terms = table.terms[slot]!;
    this.at = slot * SLOT_CELLS;
    return this;
  }

  find(key: string, plan: string | undefined, nowUs: number): Bucket | undefined {
    const { table } = this;
    const slot = table.index.get(key);
    if (slot === undefined) return undefined;
    this.at = slot * SLOT_CELLS;
    return table.rules.stillHold((this.terms = table.terms[slot]!), plan, nowUs) ? this : undefined;
  }

  get cells(): Cells {
    return this.table.cells;
  }

  get usageTag(): number {
    return this.table.cells[this.at + USAGE_TAG]!;
  }

  get overflow(): Overflow | undefined {
    return this.table.overflowOf(this.at / SLOT_CELLS);
  }

  keepUsageTag(tag: number): void {
    this.cells[this.at + USAGE_TAG] = tag;
  }

  tryTake(cost: number, nowUs: number): Availability {
    const { cells, at } = this;
    const { limit } = this.terms;
    const spent = settle(cells, at, limit, nowUs) + cost;
    if (spent > limit.capacity) return 'short';
    cells[at + SPENT] = spent;
    return 'enough';
  }

  peek(tokens: number, _intent: Intent, nowUs: number): Availability {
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
    else this.table.refund(this.at / SLOT_CELLS, -tokens, nowUs);
  }
}
