import { z } from 'zod';
import { MAX_KEY_LENGTH } from './key-length';
import { MAX_TOKENS } from './max-tokens';

export { MAX_KEY_LENGTH };
export const MAX_NAME_LENGTH = 64;

/** Written out, since to format the number would load ICU at every start of an SDK. */
const TOKENS_HELP = 'must be a whole number from 0 to 1,000,000,000,000';

export const tokensSchema = z
  .number({
    error: ({ input }) =>
      TOKENS_HELP + (typeof input === 'string' ? ', with no quotes or separators' : ''),
  })
  .int({ error: TOKENS_HELP, abort: true })
  .min(0, TOKENS_HELP)
  .max(MAX_TOKENS, TOKENS_HELP);

const keyOfAtMost = (length: number): z.ZodString =>
  z
    .string({
      error: ({ input }) =>
        input === undefined ? 'is required' : 'must be text; put a key such as 007 in quotes',
    })
    .min(1, 'must not be empty')
    .max(length, `must be at most ${length} characters`);

export const keySchema = keyOfAtMost(MAX_KEY_LENGTH);
/** A key as a service has it, before it is hashed or shortened. */
export const pastedKeySchema = keyOfAtMost(16_384);

/** "." and ".." are left out because no URL can hold them as a path segment. */
export const policyNameSchema = z
  .string()
  .max(MAX_NAME_LENGTH)
  .regex(/^(?!\.\.?$)[a-z0-9._-]+$/, 'must be lower-case letters, digits, ".", "_" or "-"');

/** The name of a plan or a cost. */
export const labelSchema = z
  .string()
  .max(MAX_NAME_LENGTH)
  .regex(
    /^[\p{L}\p{N}][\p{L}\p{N} ._:/-]*$/u,
    'must start with a letter or digit, and hold only those, spaces and . _ : / -',
  );
