import {
  keepingRate,
  overrideFault,
  policySchema,
  withRatesKept,
  type CustomerLookup,
  type OverrideIndex,
  type FieldError,
  type OverrideRule,
  type Policy,
  type WhatIfRequest,
} from '@spillway/contracts';
import { fieldErrorsOf, Problem } from '../../platform';
import { mergePatch, type CatalogState } from '../../policies';
import type { KeyRules } from './what-if.task';

/** A policy and its overrides as they are, and as they would be. */
export class Proposal {
  readonly before: Policy;
  readonly after: Policy;
  readonly override: OverrideRule | undefined;
  private readonly overrides: Pick<OverrideIndex, 'find'>;
  private readonly customers: CustomerLookup;
  private readonly keepsRates: boolean;
  private readonly nowMs = Date.now();

  constructor(catalog: CatalogState, name: string, { change, override, keepRates }: WhatIfRequest) {
    this.keepsRates = keepRates;
    this.customers = catalog.customers;
    ({ policy: this.before, overrides: this.overrides } = catalog.require(name));
    const changed = policySchema.safeParse({
      ...(mergePatch(this.before, change) as object),
      name,
    });
    if (!changed.success) throw refusal('change', fieldErrorsOf(changed.error));
    this.after = keepRates ? withRatesKept(this.before, changed.data) : changed.data;
    if (!override) return;
    const fault = overrideFault(this.after, override);
    if (fault) throw refusal('override', [fault]);
    this.override = {
      ...override,
      key: override.match === 'exact' ? catalog.storedKey(name, override.key) : override.key,
    };
  }

  /** Undefined if the key has neither an override nor a customer. */
  rulesOf(key: string): KeyRules | undefined {
    const [overrides, customer] = [this.overridesOf(key), this.customers.get(key)];
    return overrides.before || overrides.after || customer ? { overrides, customer } : undefined;
  }

  /** For a key that it concerns. The override on trial yields only to one that matches more closely. */
  private overridesOf(key: string): KeyRules['overrides'] {
    const { override } = this;
    const before = this.overrides.find(key, this.nowMs);
    const yields =
      override?.match === 'prefix' &&
      before &&
      (before.match === 'exact' || before.key.length > override.key.length);
    if (override && !yields) return { before, after: override };
    const keepsRate = before && this.keepsRates;
    return { before, after: keepsRate ? keepingRate(this.before, this.after, before) : before };
  }
}

function refusal(member: string, errors: FieldError[]): Problem {
  return Problem.invalid(
    errors.map(({ field, message }) => ({ field: `${member}.${field}`, message })),
  );
}
