import {
  MAX_REFUSERS_PER_ROW,
  planOf,
  resolveTerms,
  type AppliedLimit,
  type Refuser,
  type UsageCounts,
} from '@spillway/contracts';
import type { Terms } from '../rules/policy-limits';

/** What only some rows of a frame need. */
export class RowDetails {
  readonly counts: UsageCounts = {};
  refusers: Refuser[] | undefined = undefined;
  /** If the key's terms changed within the second: the last that limited a call, and the calls by then. */
  formerly: { terms: Terms; limitedCalls: number } | undefined = undefined;

  /** Of the calls in `counts`, those that this limit refused, delayed or would have. */
  get limitedCalls(): number {
    const { rejected = {}, waited = 0, shadowRejected = 0 } = this.counts;
    return Object.values(rejected).reduce((sum, calls) => sum + calls, waited + shadowRejected);
  }

  addRefusal({ policy, key, reason }: Omit<Refuser, 'calls'>, tokens: number): void {
    const { counts } = this;
    counts.rejectedElsewhere = (counts.rejectedElsewhere ?? 0) + 1;
    counts.rejectedElsewhereTokens = (counts.rejectedElsewhereTokens ?? 0) + tokens;
    const refusers = (this.refusers ??= []);
    const known = refusers.find(
      (each) => each.policy === policy && each.key === key && each.reason === reason,
    );
    if (known) known.calls++;
    else if (refusers.length < MAX_REFUSERS_PER_ROW)
      refusers.push({ policy, key, reason, calls: 1 });
  }
}

const appliedLimits = new WeakMap<Terms, AppliedLimit>();

/** Terms as a report states them. */
export function appliedLimitOf(terms: Terms): AppliedLimit {
  let applied = appliedLimits.get(terms);
  if (applied) return applied;
  const { policy, override } = terms;
  const plan = override ? override.plan : (terms.customer?.plan ?? terms.plan);
  applied = {
    ...resolveTerms(policy, override, plan),
    maxConcurrent: policy.maxConcurrent,
    plan: planOf(policy, plan) && plan,
    override: override && {
      key: override.key,
      match: override.match,
      expiresAt: override.expiresAt,
    },
  };
  appliedLimits.set(terms, applied);
  return applied;
}
