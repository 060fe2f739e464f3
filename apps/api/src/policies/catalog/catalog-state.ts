import { identityOf, type CustomerChange, type Edit, type Policy } from '@spillway/contracts';
import { fitKey, hashSecretKey, isHashedKey } from '@spillway/contracts/keys';
import { batchesOf } from '../../platform/batches';
import { Problem } from '../../platform/problem';
import { nextSlice, sliceIsOver, visitAll } from '../../platform/slices';
import { CustomerTree, ruleOfCustomer } from './customer-tree';
import { decodeParts, keyOf, sameFields, type LoggedChange } from './logged-change';
import { OverrideTree } from './override-tree';
import { stamped, toRule, type Stamp, type StoredOverride } from './stored-override';

/** A policy with its overrides, which nobody may modify. The stamp is that of the policy's own fields. */
export interface PolicyState extends Readonly<Stamp> {
  readonly policy: Policy;
  readonly overrides: OverrideTree<StoredOverride>;
  /** Every customer, if the policy is `perCustomer`. */
  readonly customers?: CustomerTree | undefined;
  /** The last change that touched the policy, its overrides, its customers or one of its buckets. */
  readonly changedVersion: number;
  readonly changedAtMs: number;
}

/** A key as limiters know it, given either that or the key as the service has it. */
export function storedKeyOf(policy: Policy, key: string): string {
  return policy.secretKeys && !isHashedKey(key) ? hashSecretKey(key) : fitKey(key);
}

/** Every policy, override and customer at one version. It never changes, so it can be read at any pace. */
export class CatalogState {
  private sorted: readonly PolicyState[] | undefined;
  private ofCustomers: readonly PolicyState[] | undefined;

  constructor(
    readonly version: number,
    private readonly policies: ReadonlyMap<string, PolicyState>,
    readonly customers = new CustomerTree(),
  ) {}

  get size(): number {
    return this.policies.size;
  }

  get(name: string): PolicyState | undefined {
    return this.policies.get(name);
  }

  require(name: string): PolicyState {
    const found = this.policies.get(name);
    if (!found) throw Problem.notFound(`There is no policy "${name}"`);
    return found;
  }

  /** By name. */
  all(): readonly PolicyState[] {
    return (this.sorted ??= [...this.policies.keys()]
      .sort()
      .map((name) => this.policies.get(name)!));
  }

  /** The `perCustomer` policies, by name. */
  perCustomer(): readonly PolicyState[] {
    return (this.ofCustomers ??= [...this.policies.values()]
      .filter(({ policy }) => policy.perCustomer)
      .sort((a, b) => (a.policy.name < b.policy.name ? -1 : 1)));
  }

  /** The names of the policies that have each policy as their parent. */
  childrenByParent(): Map<string, string[]> {
    const children = new Map<string, string[]>();
    for (const { policy } of this.policies.values()) {
      if (!policy.parent) continue;
      const siblings = children.get(policy.parent.policy);
      if (siblings) siblings.push(policy.name);
      else children.set(policy.parent.policy, [policy.name]);
    }
    return children;
  }

  storedKey(policy: string, key: string): string {
    return storedKeyOf(this.require(policy).policy, key);
  }

  /** Those of `names` that exist, and then their ancestors. */
  withParents(names: Iterable<string>): string[] {
    const found = new Set(names);
    for (const name of found) {
      const parent = this.get(name)?.policy.parent;
      if (parent) found.add(parent.policy);
    }
    return [...found].filter((name) => this.policies.has(name));
  }

  /** What a limiter needs to use these policies, with at most a batch of overrides in each edit. */
  *snapshot(names: Iterable<string>): Generator<Edit> {
    const states = this.withParents(names).map((name) => this.require(name));
    for (const { policy, overrides } of states) {
      const { name } = policy;
      yield { op: 'policy', policy };
      for (const batch of batchesOf(overrides.rules())) {
        const set = batch.filter(({ noteOnly }) => !noteOnly).map(toRule);
        yield { op: 'overrides', policy: name, set, remove: [] };
      }
    }
    if (!states.some(({ policy }) => policy.perCustomer)) return;
    for (const batch of batchesOf(this.customers.inOrder()))
      yield { op: 'customers', set: batch.flatMap((one) => ruleOfCustomer(one) ?? []), remove: [] };
  }

  /** The state after a change. Applying one that is already partly or wholly in this state is harmless. */
  async after(change: LoggedChange): Promise<CatalogState> {
    const policies = new Map(this.policies);
    const stamp = { version: change.version, updatedAt: change.at };
    const changed = { changedVersion: change.version, changedAtMs: Date.parse(change.at) };
    let { customers } = this;
    if (change.customerParts.length > 0) {
      customers = new CustomerTree(customers);
      await visitAll(decodeParts<CustomerChange>(change.customerParts), (customer) => {
        if (customer.after) customers.set(customer.after, stamp);
        else customers.delete(keyOf(customer));
      });
      for (const state of this.perCustomer())
        policies.set(state.policy.name, { ...state, customers, ...changed });
    }
    for (const { name, before, after, parts } of change.policies) {
      if (sliceIsOver()) await nextSlice();
      if (!after) {
        policies.delete(name);
        continue;
      }
      const earlier = policies.get(name);
      const overrides =
        earlier && parts.length === 0 ? earlier.overrides : new OverrideTree(earlier?.overrides);
      await visitAll(decodeParts(parts), (override) => {
        if (override.after) overrides.set(stamped(override.after, stamp));
        else overrides.delete(identityOf(override.before!));
      });
      policies.set(name, {
        ...(earlier && sameFields(before, after) ? earlier : { ...stamp, policy: after }),
        overrides,
        customers: after.perCustomer ? customers : undefined,
        ...changed,
      });
    }
    return new CatalogState(change.version, policies, customers);
  }
}
