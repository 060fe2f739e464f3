import { compileLimit, toMicroseconds, type Calendar, type Limit } from '@spillway/bucket';
import {
  MAX_PLANS,
  UNTIL_LIFTED,
  customerPlanIn,
  labelSchema,
  planOf,
  resolveTerms,
  type CustomerLookup,
  type CustomerRule,
  type OverrideIndex,
  type OverrideRule,
  type Policy,
} from '@spillway/contracts';

/** The limit of a key, and where it came from. All keys with the same override and plans share one. */
export interface Terms {
  readonly limit: Limit;
  readonly policy: Policy;
  readonly revision: number;
  readonly override: OverrideRule | undefined;
  /** The plan that the caller named, which the policy may lack. */
  readonly plan: string | undefined;
  /** Of the key's customer, if they apply. Its plan comes before the caller's. */
  readonly customer: Omit<CustomerRule, 'id'> | undefined;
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
  private readonly byCustomerPlan = new Map<string, TermsByPlan>();
  /** A customer with a month of its own shares its terms with no other, so only its latest are kept. */
  private readonly byAnchoredCustomer = new WeakMap<CustomerRule, Terms>();

  /** `overrides` and `customers` are only read, so they can be shared with whoever keeps them. */
  constructor(
    readonly policy: Policy,
    readonly overrides: OverrideIndex,
    readonly customers: CustomerLookup | undefined,
    private readonly calendar: Calendar,
    private readonly revision = 0,
  ) {}

  of(key: string, plan: string | undefined, atUs: number): Terms {
    const epochMs = Math.floor((atUs + this.calendar.epochOffsetUs) / 1000);
    const override = this.overrides.find(key, epochMs);
    const customer = this.policy.perCustomer ? this.customers?.get(key) : undefined;
    return customer ? this.ofCustomer(customer, override, plan) : this.shared(override, plan);
  }

  private shared(override: OverrideRule | undefined, plan: string | undefined): Terms {
    let byPlan = override ? this.byOverride.get(override) : this.withoutOverride;
    if (!byPlan) this.byOverride.set(override!, (byPlan = new Map()));
    return byPlan.get(plan) ?? this.remember(byPlan, override, plan, undefined);
  }

  private ofCustomer(
    customer: CustomerRule,
    override: OverrideRule | undefined,
    plan: string | undefined,
  ): Terms {
    const ownPlan = override ? undefined : customerPlanIn(this.policy, customer);
    const { billingAnchor } = customer;
    if (billingAnchor !== undefined && this.policy.resets === 'month') {
      // The shared terms say whether the caller's plan is worth keeping.
      const named = this.shared(override, plan).plan;
      let terms = this.byAnchoredCustomer.get(customer);
      if (!terms || terms.override !== override || terms.plan !== named) {
        terms = this.compile(override, named, { plan: ownPlan, billingAnchor });
        this.byAnchoredCustomer.set(customer, terms);
      }
      return terms;
    }
    if (ownPlan === undefined) return this.shared(override, plan);
    let byPlan = this.byCustomerPlan.get(ownPlan);
    if (!byPlan) this.byCustomerPlan.set(ownPlan, (byPlan = new Map()));
    return byPlan.get(plan) ?? this.remember(byPlan, undefined, plan, { plan: ownPlan });
  }

  private remember(
    byPlan: TermsByPlan,
    override: OverrideRule | undefined,
    plan: string | undefined,
    customer: Terms['customer'],
  ): Terms {
    // A plan may come straight from a request, so names that the policy lacks are bounded.
    const isWorthKeeping =
      plan === undefined ||
      planOf(this.policy, plan) !== undefined ||
      (byPlan.size < MAX_PLANS && labelSchema.safeParse(plan).success);
    const kept = isWorthKeeping ? plan : undefined;
    if (!byPlan.has(kept)) byPlan.set(kept, this.compile(override, kept, customer));
    return byPlan.get(kept)!;
  }

  private compile(
    override: OverrideRule | undefined,
    plan: string | undefined,
    customer: Terms['customer'],
  ): Terms {
    const { policy, calendar, revision } = this;
    const expiresAt = override?.expiresAt ?? UNTIL_LIFTED;
    const untilUs = expiresAt === UNTIL_LIFTED ? undefined : toMicroseconds(Date.parse(expiresAt));
    return {
      limit: compileLimit(
        resolveTerms(policy, override, customer?.plan ?? plan, customer),
        calendar,
      ),
      policy,
      revision,
      override,
      plan,
      customer,
      endsAtUs: (untilUs ?? Infinity) - calendar.epochOffsetUs,
      untilUs,
    };
  }
}
