import { checkTakeAllOptions } from '../../call-options';
import type { AnyLimiter } from '../../types/remote';
import type { HeaderStyle, HttpOptions } from './options';

const HEADER_STYLES: HeaderStyle[] = ['standard', 'legacy', 'both', 'none'];
const OF_A_LIMIT = ['policy', 'key', 'cost', 'plan', 'parentKeys'];
const OF_A_GUARD = ['skip', 'headers', 'onRejected', 'priority', 'tenant', 'maxWait', 'holdUntil'];
const WAIT_OPTIONS = ['priority', 'tenant', 'maxWait'] as const;

export function mistake(message: string): TypeError {
  return new TypeError(`Spillway: ${message}`);
}

/** A misspelt `key` would otherwise limit by address, and nobody would notice. */
function refuseOthers(options: object, known: string[]): void {
  for (const [name, value] of Object.entries(options)) {
    if (value === undefined || known.includes(name)) continue;
    throw mistake(`${name}: is not an option here. Those are ${known.join(', ')}`);
  }
}

/** Throws at start-up for what would otherwise be ignored, or fail each request. */
export function checkOptions(limiter: AnyLimiter, options: HttpOptions<string, never>): void {
  if (typeof limiter?.takeNow !== 'function' || !options) {
    throw mistake('a rate limit needs a limiter from createLimiter, and then its options');
  }
  const { limits, headers = 'standard' } = options;
  refuseOthers(options, [...(limits ? [] : OF_A_LIMIT), 'limits', ...OF_A_GUARD]);
  if (limits?.length === 0) throw mistake('limits: must not be empty');
  if (!HEADER_STYLES.includes(headers)) {
    throw mistake(`headers: must be one of ${HEADER_STYLES.join(', ')}`);
  }
  if (![undefined, 'response', 'handler'].includes(options.holdUntil)) {
    throw mistake('holdUntil: must be response or handler');
  }
  for (const name of WAIT_OPTIONS) {
    if (typeof options[name] !== 'function') checkTakeAllOptions({ [name]: options[name] });
  }
  for (const limit of limits ?? []) refuseOthers(limit, OF_A_LIMIT);
  for (const { policy, cost } of limits ?? [options]) {
    limiter.keyOf(policy, 'throws for an undeclared policy');
    if (typeof cost === 'number' && !(cost >= 0)) throw mistake('cost: must be 0 or more');
  }
}
