import { z } from 'zod';
import { keySchema, MAX_KEY_LENGTH, policyNameSchema } from '../../policy';

export const MAX_NAMES_ASKED = 250;

/** POST /customers/lookup (viewer) → CustomerNames: whose ids these keys are. */
export const customerLookupSchema = z.strictObject({
  keys: z.array(z.strictObject({ policy: policyNameSchema, key: keySchema })).max(MAX_NAMES_ASKED),
});
export type CustomerNamesRequest = z.output<typeof customerLookupSchema>;

export const customerNamesSchema = z.object({
  /** In the same order. `null` for no customer, no name, or a policy that is not `perCustomer`. */
  names: z.array(z.string().nullable()),
});
export type CustomerNames = z.output<typeof customerNamesSchema>;

/** POST /customers/search (viewer or billing) → Page<CustomerView>, for text that must stay out of a URL. */
export const customerSearchSchema = z.strictObject({
  q: z
    .string()
    .min(1)
    .max(16 * MAX_KEY_LENGTH),
  limit: z.number().int().min(1).max(100).default(20),
});
export type CustomerSearch = z.output<typeof customerSearchSchema>;
