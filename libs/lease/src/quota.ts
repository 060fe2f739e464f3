import type { Limit } from '@spillway/bucket';

/**
 * A limit that resets or never refills. Time does not repair a wrong charge to it, so its balance is
 * kept as money is: by what was admitted, with a receipt for everything.
 */
export function isQuota(limit: Limit): boolean {
  return limit.tokens === 0;
}
