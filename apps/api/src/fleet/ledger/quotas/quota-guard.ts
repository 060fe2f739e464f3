import { Injectable } from '@nestjs/common';
import type { Policy } from '@spillway/contracts';
import { Jobs } from '../../../platform';
import { PolicyHooks } from '../../../policies';
import { isQuota } from './is-quota';
import { QuotaRows } from './quota-rows.store';

const SWEEP_INTERVAL_MS = 30_000;
/** Replicas reckon on Redis's clock, which this one may be ahead of. */
const SWEEP_DELAY_MS = 60_000;

const WOULD_MINT =
  'cannot become a quota in "instance" scope while its keys have spent some of a fleet quota, ' +
  'since each process would give them a fresh one. Wait for the reset with mode "off", or make a new policy';

/** Keeps balances for as long as they count: refuses the edit that would bypass them, and deletes the rest. */
@Injectable()
export class QuotaGuard {
  constructor(
    private readonly rows: QuotaRows,
    hooks: PolicyHooks,
    jobs: Jobs,
  ) {
    hooks.veto((before, after) => this.veto(before, after));
    jobs.everyOnOneReplica('quota-sweep', SWEEP_INTERVAL_MS, async (signal) => {
      while (!signal.aborted && (await rows.sweep(Date.now() - SWEEP_DELAY_MS)));
    });
  }

  private async veto(before: Policy, after: Policy | undefined): Promise<string | undefined> {
    if (isLocalQuota(before) || !isLocalQuota(after)) return undefined;
    return (await this.rows.hasSpending(before.name, Date.now())) ? WOULD_MINT : undefined;
  }
}

function isLocalQuota(policy: Policy | undefined): boolean {
  return isQuota(policy) && policy!.scope === 'instance';
}
