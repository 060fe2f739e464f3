import { z } from 'zod';

const HELP = 'must be UTC or a name from the time zone database, such as Europe/Berlin';
/** Abbreviations are left out because "IST" means three zones, and offsets because they miss daylight saving. */
const NAME = /^(UTC|[a-z]+(\/[\w+-]+)+)$/i;

/** As the runtime spells it. Undefined if it knows no such zone. */
function resolved(timeZone: string): string | undefined {
  try {
    return new Intl.DateTimeFormat('en', { timeZone }).resolvedOptions().timeZone;
  } catch {
    return undefined;
  }
}

/** Only its letter case is corrected: runtimes differ on whether it is Asia/Kolkata or Asia/Calcutta. */
function inProperCase(name: string): string {
  const known = resolved(name);
  return known?.toLowerCase() === name.toLowerCase() ? known : name;
}

export const timeZoneSchema = z
  .string({ error: HELP })
  .trim()
  .refine((name) => NAME.test(name) && resolved(name) !== undefined, HELP)
  .overwrite(inProperCase);
