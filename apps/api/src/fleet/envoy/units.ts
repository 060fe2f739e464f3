// Envoy states a limit as so many requests for one whole unit of time.
import { resolveTerms, type Policy } from '@spillway/contracts';
import { UNITS, type UnitLimit } from './messages';

const DAY_MS = 86_400_000;
const UNIT_LENGTHS: [unit: number, ms: number][] = [
  [UNITS.second, 1000],
  [UNITS.minute, 60_000],
  [UNITS.hour, 3_600_000],
  [UNITS.day, DAY_MS],
  [UNITS.week, 7 * DAY_MS],
  [UNITS.year, 365 * DAY_MS],
];

/** A rate limit is stated in the shortest unit that its bucket fills within. */
export function inUnits({ resets }: Policy, capacity: number, windowMs: number | null): UnitLimit {
  if (resets) return { unit: UNITS[resets], requestsPerUnit: capacity };
  if (!windowMs) return { unit: 0, requestsPerUnit: capacity };
  const [unit, ms] = UNIT_LENGTHS.find(([, ms]) => ms >= windowMs) ?? UNIT_LENGTHS.at(-1)!;
  return { unit, requestsPerUnit: Math.round((capacity * ms) / windowMs) };
}

/** The plan that gives this many requests in that time, with none for the policy's own limit. */
export function planWith(policy: Policy, limit: UnitLimit): { plan?: string } | undefined {
  const { unit, requestsPerUnit } = limit;
  const unitMs = UNIT_LENGTHS.find(([each]) => each === unit)?.[1] ?? NaN;
  const gives = (plan?: string): boolean => {
    const { capacity, refill, perMs, resets } = resolveTerms(policy, undefined, plan);
    if (resets) return UNITS[resets] === unit && capacity === requestsPerUnit;
    return refill * unitMs === requestsPerUnit * perMs;
  };
  if (gives()) return {};
  const plan = Object.keys(policy.plans).find(gives);
  return plan === undefined ? undefined : { plan };
}

export function unitName({ unit }: UnitLimit): string {
  return Object.entries(UNITS).find(([, number]) => number === unit)?.[0] ?? 'unknown unit';
}
