import type { Customer, CustomerChange } from '@spillway/contracts';
import { fieldsOfCustomer, type CustomerTree } from '../catalog/customer-tree';
import { ChangeList } from './change-list';

export function sameCustomer(
  a: Customer | null | undefined,
  b: Customer | null | undefined,
): boolean {
  if (!a || !b) return !a && !b;
  return (
    a.name === b.name &&
    a.plan === b.plan &&
    a.billingAnchor === b.billingAnchor &&
    a.note === b.note
  );
}

/** The customers' share of a draft. Each may be set or removed once. */
export class CustomerDraft extends ChangeList<CustomerChange> {
  unchanged = 0;

  constructor(private readonly current: CustomerTree) {
    super();
  }

  set(wanted: Customer, existing = this.current.get(wanted.id)): void {
    if (sameCustomer(existing, wanted)) return void this.unchanged++;
    this.add({
      before: existing ? fieldsOfCustomer(existing) : null,
      after: fieldsOfCustomer(wanted),
    });
  }

  remove(existing: Customer): void {
    this.add({ before: fieldsOfCustomer(existing), after: null });
  }
}
