import { OverrideIndex, type CustomerRule, type Edit } from '@spillway/contracts';
import type { PolicyDefinition } from './live-policy';

/** A snapshot as its parts come in. It is indexed part by part, and takes effect whole. */
export class Snapshot {
  readonly policies = new Map<string, PolicyDefinition>();
  readonly customers = new Map<string, CustomerRule>();

  add(edits: readonly Edit[]): this {
    for (const edit of edits) {
      if (edit.op === 'policy') {
        const { policy } = edit;
        this.policies.set(policy.name, { policy, overrides: new OverrideIndex() });
      } else if (edit.op === 'overrides') {
        const overrides = this.policies.get(edit.policy)?.overrides;
        for (const rule of edit.set) overrides?.set(rule);
      } else if (edit.op === 'customers') {
        for (const customer of edit.set) this.customers.set(customer.id, customer);
      }
    }
    return this;
  }
}
