import type { Calendar } from '@spillway/bucket';
import { PolicyLimits } from '@spillway/engine';
import type { PolicyCatalog, PolicyState } from '../../policies';

/** The limits of one policy at one version of the catalog. */
export class CatalogLimits extends PolicyLimits {
  readonly stamp: { readonly version: number; readonly atMs: number };

  constructor(
    readonly state: PolicyState,
    calendar: Calendar,
  ) {
    super(state.policy, state.overrides, state.customers, calendar);
    this.stamp = { version: state.changedVersion, atMs: state.changedAtMs };
  }
}

/** The catalog's limits, for buckets whose clock `calendar` ties to UTC. */
export class KeyLimits {
  private readonly compiled = new WeakMap<PolicyState, CatalogLimits>();
  private last: CatalogLimits | undefined;

  constructor(
    private readonly catalog: PolicyCatalog,
    readonly calendar: Calendar,
  ) {}

  ofPolicy(name: string): CatalogLimits | undefined {
    const state = this.catalog.state.get(name);
    if (!state) return undefined;
    return state === this.last?.state ? this.last : (this.last = this.ofState(state));
  }

  ofState(state: PolicyState): CatalogLimits {
    let limits = this.compiled.get(state);
    if (!limits) this.compiled.set(state, (limits = new CatalogLimits(state, this.calendar)));
    return limits;
  }
}
