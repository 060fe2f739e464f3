import { compileLimit, toMicroseconds, type Calendar, type Limit } from '@spillway/bucket';
import {
  MAX_PLANS,
  UNTIL_LIFTED,
  labelSchema,
  planOf,
  resolveTerms,
  type OverrideIndex,
  type OverrideRule,
  type Policy,
} from '@spillway/contracts';

/** The limit of a key, and where it came from. All keys with the same override and plan share one. */
export interface Terms {
  readonly limit: Limit;
  readonly policy: Policy;
  readonly revision: number;
  readonly override: OverrideRule | undefined;
  /** The plan that the caller named, which the policy may lack. */
  readonly plan: string | undefined;
  /** When the temporary override behind it ends, on the clock; otherwise Infinity. */
  readonly endsAtUs: number;
  /** The same in epoch µs, which stays true when the calendar moves; otherwise unset. */
  readonly untilUs: number | undefined;
}

type TermsByPlan = Map<string | undefined, Terms>;

/** Says which limit each key has under one version of a policy, and compiles each limit once. */
export class PolicyLimits {
  private readonly withoutOverride: TermsByPlan = new Map();
  private readonly byOverride = new WeakMap<OverrideRule, TermsByPlan>();

  /** `overrides` is only read, so it can be shared with whoever keeps it. */
  constructor(
    readonly policy: Policy,
    readonly overrides: OverrideIndex,
    private readonly calendar: Calendar,
    private readonly revision = 0,
  ) {}

  of(key: string, plan: string | undefined, atUs: number): Terms {
    const epochMs = Math.floor((atUs + this.calendar.epochOffsetUs) / 1000);
    const override = this.overrides.find(key, epochMs);
    let byPlan = override ? this.byOverride.get(override) : this.withoutOverride;
    if (!byPlan) this.byOverride.set(override!, (byPlan = new Map()));
    return byPlan.get(plan) ?? this.compile(byPlan, override, plan);
  }

  private compile(
    byPlan: TermsByPlan,
    override: OverrideRule | undefined,
    plan: string | undefined,
  ): Terms {
    const { policy, calendar, revision } = this;
    // A plan may come straight from a request, so names that the policy lacks are bounded.
    const isWorthKeeping =
      plan === undefined ||
      planOf(policy, plan) !== undefined ||
      (byPlan.size < MAX_PLANS && labelSchema.safeParse(plan).success);
    if (!isWorthKeeping) return byPlan.get(undefined) ?? this.compile(byPlan, override, undefined);

    const expiresAt = override?.expiresAt ?? UNTIL_LIFTED;
    const untilUs = expiresAt === UNTIL_LIFTED ? undefined : toMicroseconds(Date.parse(expiresAt));
    const terms: Terms = {
      limit: compileLimit(resolveTerms(policy, override, plan), calendar),
      policy,
      revision,
      override,
      plan,
      endsAtUs: (untilUs ?? Infinity) - calendar.epochOffsetUs,
      untilUs,
    };
    byPlan.set(plan, terms);
    return terms;
  }
}
