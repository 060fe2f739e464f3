import { z } from 'zod';
import type { Settings } from './settings';

const labelSchema = z
  .string()
  .regex(
    /^[\p{L}\p{N}][\p{L}\p{N} ._/-]{0,31}$/u,
    'must be a label of up to 32 letters, digits, spaces and . _ / -, such as production',
  );

/** What tells this installation from its twins, on every page, alert and confirmation. */
export function environmentLabelOf(settings: Settings): string | undefined {
  return settings.read('SPILLWAY_ENVIRONMENT', labelSchema.optional());
}
