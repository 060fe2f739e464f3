import {
  OverrideIndex,
  parentFault,
  type CustomerRule,
  type Edit,
  type Policy,
} from '@spillway/contracts';
import { InvalidCall, quoted } from '../rules/invalid-call';
import { LivePolicy, type PolicyDefinition, type PolicyOptions } from './live-policy';
import type { Snapshot } from './snapshot';

export interface PolicySetOptions extends PolicyOptions {
  /** The policies of the code. They apply until they are edited or replaced. */
  readonly declared?: readonly Policy[];
  /** Where to find any other policy, when a call first needs it. Tell `reload` of its changes. */
  readonly catalog?: (name: string) => PolicyDefinition | undefined;
}

export interface PolicyListener {
  /** A policy has begun a second of usage. */
  used(): void;
  /** A change is in force. */
  edited(): void;
}

/** The policies in use, and the ways to change them. */
export class PolicySet {
  private readonly byName = new Map<string, LivePolicy>();
  /** Most services call one policy over and over, and a comparison is cheaper than a lookup. */
  private lastUsed: LivePolicy | undefined = undefined;
  /** Those that edits and snapshots have brought, for all policies together. A catalog has its own. */
  private customers = new Map<string, CustomerRule>();

  constructor(
    private readonly options: PolicySetOptions,
    private readonly listener: PolicyListener,
  ) {
    const { declared = [] } = options;
    for (const policy of declared) this.add({ policy, overrides: new OverrideIndex() }, policy);
    for (const policy of declared) this.checkParents(policy);
  }

  /** The policy as it may leave the process: a secret in `parent.key` is hashed. */
  stored(policy: Policy): Policy {
    const link = policy.parent;
    const keys = link && this.byName.get(link.policy)?.keys;
    return keys ? { ...policy, parent: { ...link, key: keys.fromOperator(link.key) } } : policy;
  }

  all(): LivePolicy[] {
    return [...this.byName.values()];
  }

  find(name: string): LivePolicy | undefined {
    const known = this.byName.get(name);
    if (known) return known;
    const definition = this.options.catalog?.(name);
    return definition && this.add(definition, undefined);
  }

  /** Throws for any other policy. */
  declared(name: string): LivePolicy {
    const { lastUsed } = this;
    return lastUsed !== undefined && lastUsed.name === name ? lastUsed : this.findDeclared(name);
  }

  /** With a server, a parent may be one that only the server has. */
  checkParents(policy: Policy): void {
    const unknown = this.options.holder && { ...policy, parent: undefined };
    const fault = parentFault(policy, (name) => this.byName.get(name)?.current ?? unknown);
    if (!fault) return;
    throw new TypeError(`Spillway: policy "${policy.name}": ${fault.field} ${fault.message}`);
  }

  /** Applies edits in their order, all at one instant. */
  apply(edits: readonly Edit[]): void {
    const nowUs = this.options.clock.nowUs();
    const edited = new Set<LivePolicy>();
    for (const edit of edits) {
      if (edit.op === 'customers') {
        for (const policy of this.editCustomers(edit.set, edit.remove, nowUs)) edited.add(policy);
        continue;
      }
      const policy = edit.op === 'policy' ? this.adopt(edit.policy) : this.byName.get(edit.policy);
      if (!policy) continue;
      if (edit.op === 'policy') policy.change(edit.policy, policy.overrides, nowUs);
      else if (edit.op === 'overrides') policy.editOverrides(edit.set, edit.remove, nowUs);
      else if (edit.op === 'refill') policy.refill(edit.key, nowUs);
      else retire(policy, nowUs);
      edited.add(policy);
    }
    this.announce(edited);
  }

  /** Replaces the policies that a snapshot holds. */
  replace(snapshot: Snapshot): void {
    const nowUs = this.options.clock.nowUs();
    const hasCustomers = this.customers.size + snapshot.customers.size > 0;
    if (hasCustomers) this.customers = snapshot.customers;
    for (const { policy, overrides } of snapshot.policies.values()) {
      const live = this.adopt(policy);
      live.rules.customers = this.customers;
      if (hasCustomers && policy.perCustomer) live.revise(policy, overrides, nowUs);
      else live.change(policy, overrides, nowUs);
    }
    this.announce(this.all());
  }

  /** Takes up what the catalog now says of these policies. */
  reload(names: readonly string[]): void {
    const nowUs = this.options.clock.nowUs();
    const inUse = names.flatMap((name) => this.byName.get(name) ?? []);
    for (const policy of inUse) {
      const definition = this.options.catalog?.(policy.name);
      policy.rules.customers = definition?.customers;
      if (definition) policy.revise(definition.policy, definition.overrides, nowUs);
      else retire(policy, nowUs);
    }
    this.announce(inUse);
  }

  /** The edits that would make a snapshot of what is in force. */
  toEdits(): Edit[] {
    const ofPolicies = this.all().flatMap(({ name, current, overrides }): Edit[] => [
      { op: 'policy', policy: current },
      { op: 'overrides', policy: name, set: [...overrides.rules()], remove: [] },
    ]);
    const set = [...this.customers.values()];
    return set.length > 0 ? [...ofPolicies, { op: 'customers', set, remove: [] }] : ofPolicies;
  }

  /** Temporary overrides end at a time of day, which is now another reading of the clock. */
  calendarMoved(): void {
    const nowUs = this.options.clock.nowUs();
    for (const policy of this.all()) policy.revise(policy.current, policy.overrides, nowUs);
    this.announce(this.all());
  }

  /** How many instances share a policy. False if there is no such policy yet. */
  setInstances(name: string, count: number): boolean {
    const policy = this.byName.get(name);
    if (!policy) return false;
    policy.instances = Math.max(1, count);
    policy.leased?.setInstances(count, this.options.clock.nowUs());
    return true;
  }

  /** Hands over each policy's open second of usage, if it ends by `byUs`. */
  closeFrames(byUs = Infinity): void {
    for (const { meter } of this.byName.values()) meter.close(byUs);
  }

  /** Returns the policies that it bears on. */
  private editCustomers(set: CustomerRule[], remove: string[], nowUs: number): LivePolicy[] {
    const policies = this.all().filter(({ current }) => current.perCustomer);
    const ids = [...set.map(({ id }) => id), ...remove];
    for (const policy of policies) policy.refreshKeys(ids, nowUs);
    for (const id of remove) this.customers.delete(id);
    for (const customer of set) this.customers.set(customer.id, customer);
    for (const policy of policies) policy.refreshKeys(ids, nowUs);
    return policies;
  }

  private findDeclared(name: string): LivePolicy {
    const policy = this.byName.get(name);
    if (policy?.declared) return (this.lastUsed = policy);
    throw new InvalidCall('policy', `the policy ${quoted(name)} is not declared in createLimiter`);
  }

  private adopt(policy: Policy): LivePolicy {
    const known = this.byName.get(policy.name);
    return known ?? this.add({ policy, overrides: new OverrideIndex() }, undefined);
  }

  private add(definition: PolicyDefinition, declared: Policy | undefined): LivePolicy {
    const policy = new LivePolicy(
      { customers: this.customers, ...definition },
      declared,
      this.options,
      () => this.listener.used(),
    );
    this.byName.set(policy.name, policy);
    return policy;
  }

  /** Calls that wait are looked at again only once the whole change is in force. */
  private announce(edited: Iterable<LivePolicy>): void {
    for (const { queues } of edited) for (const queue of [...queues.values()]) queue.wake();
    this.listener.edited();
  }
}

/** A deleted policy goes back to the code's. Any other is switched off, since calls under way may name it. */
function retire(policy: LivePolicy, nowUs: number): void {
  const switchedOff: Policy = { ...policy.current, mode: 'off', parent: undefined };
  policy.change(policy.declared ?? switchedOff, new OverrideIndex(), nowUs);
}
