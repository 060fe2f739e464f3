import {
  planOf,
  resolveTerms,
  type CustomerRule,
  type OverrideRule,
  type Policy,
  type ResolvedTerms,
} from '@spillway/contracts';
import { getOrAdd } from '../maps';

/** Resolves limits under one policy. Equal inputs give the same object, so each is compiled once. */
export class KeyTerms {
  private readonly known = new Map<object, Map<string | undefined, ResolvedTerms>>();

  constructor(private readonly policy: Policy) {}

  of(
    override: OverrideRule | undefined,
    plan: string | undefined,
    customer: CustomerRule | undefined,
  ): ResolvedTerms {
    const source = override ?? planOf(this.policy, plan) ?? this.policy;
    const byAnchor = getOrAdd(this.known, source, () => new Map());
    return getOrAdd(byAnchor, customer?.billingAnchor, () =>
      resolveTerms(this.policy, override, plan, customer),
    );
  }
}
