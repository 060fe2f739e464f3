import { policyFieldsSchema, type Policy } from '@spillway/contracts';

const { capacity, ...DEFAULTS } = policyFieldsSchema.parse({ capacity: 0 });

/** A policy that an earlier release stored lacks the fields that have been added since. */
export function withLaterDefaults(stored: Policy): Policy {
  return { ...DEFAULTS, ...stored };
}
