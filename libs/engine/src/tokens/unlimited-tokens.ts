import { newBucket, type Cells } from '@spillway/bucket';
import type { Terms } from '../rules/policy-limits';
import type { Rules } from '../rules/rules';
import { NO_ROW } from '../usage/meter';
import type { Bucket, Availability, TokenSource } from './token-source';

/** For a policy that is `off`: every bucket is full, and stays so. */
export class UnlimitedTokens implements TokenSource, Bucket {
  readonly size = 0;
  terms!: Terms;
  cells!: Cells;
  readonly at = 0;
  readonly overflow = undefined;
  readonly inOutage = false;
  readonly usageTag = NO_ROW;

  constructor(private readonly rules: Rules) {}

  bucketOf(key: string, plan: string | undefined, nowUs: number): Bucket {
    this.terms = this.rules.limits.of(key, plan, nowUs);
    this.cells = newBucket(this.terms.limit, nowUs);
    return this;
  }

  keepUsageTag(): void {}

  tryTake(): Availability {
    return 'enough';
  }

  peek(): Availability {
    return 'enough';
  }

  readyAtUs(): number {
    return -Infinity;
  }

  spend(): void {}

  adjust(): void {}
}
