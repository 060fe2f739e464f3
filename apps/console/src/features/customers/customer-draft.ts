import { customerInputSchema, type Customer, type CustomerInput } from '@spillway/contracts';
import type { z } from 'zod';

export type CustomerDraft = Record<keyof Customer, string>;

/** As a datetime-local field holds it, in the browser's zone. */
function typedInstant(instant: string): string {
  const date = new Date(instant);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

export function draftOfCustomer(customer: Partial<Customer> = {}): CustomerDraft {
  const { id = '', name = '', plan = '', billingAnchor, note = '' } = customer;
  return { id, name, plan, note, billingAnchor: billingAnchor ? typedInstant(billingAnchor) : '' };
}

/** Only what was edited, so that a webhook's change to another field stands, as do an anchor's seconds. */
export function parseCustomer(
  draft: CustomerDraft,
  shown: CustomerDraft,
): z.ZodSafeParseResult<CustomerInput> {
  const typed = {
    id: draft.id,
    name: draft.name.trim() || null,
    plan: draft.plan.trim() || null,
    billingAnchor: draft.billingAnchor ? (new Date(draft.billingAnchor).toJSON() ?? '') : null,
    note: draft.note || null,
  };
  const edited = Object.entries(typed).filter(
    ([field]) =>
      field === 'id' || draft[field as keyof Customer] !== shown[field as keyof Customer],
  );
  return customerInputSchema.safeParse(Object.fromEntries(edited));
}
