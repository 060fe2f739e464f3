import { z } from 'zod';
import { keySchema, labelSchema } from './fields';
import { partialLimitSchema } from './policy';

/** What an override says, and of which keys. */
export const overrideFieldsSchema = partialLimitSchema.extend({
  key: keySchema,
  match: z.enum(['exact', 'prefix']).default('exact'),
  plan: labelSchema.optional(),
  expiresAt: z.iso.datetime({ offset: true }).optional(),
});

/** An override as limiters need it. Key, match and whether it expires are its identity. */
export const overrideRuleSchema = overrideFieldsSchema.extend({
  /** The temporary overrides beneath this one. When it ends, the first that has not ended resumes. */
  covers: z.array(overrideFieldsSchema).optional(),
});
export type OverrideRule = z.output<typeof overrideRuleSchema>;

export interface OverrideIdentity {
  key: string;
  match: OverrideRule['match'];
  temporary: boolean;
}

export function identityOf(rule: OverrideRule): OverrideIdentity {
  return { key: rule.key, match: rule.match, temporary: rule.expiresAt !== undefined };
}

/** The `expiresAt` of a block that lasts until it is lifted. Show it in words, not as a date. */
export const UNTIL_LIFTED = '9999-12-31T00:00:00.000Z';
