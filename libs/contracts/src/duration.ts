import { z } from 'zod';
import { durationMs } from './duration-ms';

export { durationMs } from './duration-ms';

const MAX_DURATION = '366d';

const DURATION_HELP = 'must be a duration with a unit, such as "500ms", "10s", "5m", "1h" or "30d"';

/** A bare number is refused: "60" could mean seconds as easily as milliseconds. */
export const durationSchema = z
  .string({ error: DURATION_HELP })
  .trim()
  .refine((text) => /[a-z]$/i.test(text) && !Number.isNaN(durationMs(text)), {
    error: DURATION_HELP,
    abort: true,
  })
  .refine((text) => durationMs(text) >= 1 && durationMs(text) <= durationMs(MAX_DURATION), {
    error: `must be between 1ms and ${MAX_DURATION}`,
  });
