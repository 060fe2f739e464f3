import { durationMs } from './duration';
import type { Policy } from './policy';

/** A limit as the API states it (`per`) or as it is resolved (`perMs`). */
export type LimitFields = {
  capacity: number;
  refill?: number;
  resets?: string;
  timeZone?: string;
  billingAnchor?: string;
} & ({ per: string } | { perMs: number });

export const perMsOf = (limit: LimitFields): number =>
  'perMs' in limit ? limit.perMs : durationMs(limit.per);

const PERIODS = [
  { ms: 86_400_000, name: 'day', symbol: 'd' },
  { ms: 3_600_000, name: 'hour', symbol: 'h' },
  { ms: 60_000, name: 'minute', symbol: 'min' },
  { ms: 1000, name: 'second', symbol: 's' },
  { ms: 1, name: 'millisecond', symbol: 'ms' },
];

const whole = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });

/** Exact: 27,846. */
export const formatCount = (count: number): string => whole.format(count);

export function plural(count: number, one: string, many = `${one}s`): string {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}

/** In the largest unit that divides it, so that nothing is rounded. */
function exactPeriod(ms: number): { count: number; name: string; symbol: string } {
  const unit = PERIODS.find((period) => ms % period.ms === 0)!;
  return { ...unit, count: ms / unit.ms };
}

const each = (unit: string): string => `${unit === 'hour' ? 'an' : 'a'} ${unit}`;

/** "90 seconds", "1 hour". */
export function spanInWords(ms: number): string {
  const { count, name } = exactPeriod(ms);
  return plural(count, name);
}

/** "a second", "every 10 seconds". */
export function periodInWords(ms: number): string {
  const { count, name } = exactPeriod(ms);
  return count === 1 ? each(name) : `every ${spanInWords(ms)}`;
}

/** For a table cell: "20/s, burst 40". */
export function limitInBrief(limit: LimitFields): string {
  const capacity = formatCount(limit.capacity);
  if (limit.capacity === 0) return 'Blocked';
  if (limit.resets) return `${capacity} ${each(limit.resets)}`;
  if (!limit.refill) return `${capacity} in all`;
  const { count, symbol } = exactPeriod(perMsOf(limit));
  const period = count === 1 ? `/${symbol}` : ` per ${formatCount(count)} ${symbol}`;
  return `${formatCount(limit.refill)}${period}, burst ${capacity}`;
}

/** "calendar week (UTC)", "billing month (from day 31, 09:30 Europe/Berlin)". */
export function quotaPeriodInWords({
  resets,
  timeZone = 'UTC',
  billingAnchor,
}: LimitFields): string {
  if (billingAnchor === undefined) return `calendar ${resets} (${timeZone})`;
  const anchor = new Date(billingAnchor);
  const day = anchor.toLocaleDateString('en', { timeZone, day: 'numeric' });
  const time = anchor.toLocaleTimeString('en-GB', { timeZone, timeStyle: 'short' });
  return `billing month (from day ${day}, ${time} ${timeZone})`;
}

/** "20 requests a second, bursts of up to 40". */
export function limitInWords(limit: LimitFields, unit = 'request'): string {
  const { capacity, refill, resets } = limit;
  if (capacity === 0) return 'Every call is blocked';
  if (resets) return `${plural(capacity, unit)} per ${quotaPeriodInWords(limit)}`;
  if (!refill) return `${plural(capacity, unit)} in all, never refilled`;
  const rate = `${plural(refill, unit)} ${periodInWords(perMsOf(limit))}`;
  return `${rate}, bursts of up to ${formatCount(capacity)}`;
}

export type Unit = 'request' | 'token';

/** Where calls have weights, a token is no longer a request. `unit` is what the server has seen. */
export const unitOf = (policy: Pick<Policy, 'costs'> & { unit?: Unit }): Unit =>
  Object.keys(policy.costs).length > 0 ? 'token' : (policy.unit ?? 'request');
