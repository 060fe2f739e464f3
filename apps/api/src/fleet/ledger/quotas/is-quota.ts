import type { Policy } from '@spillway/contracts';

/** Whether its tokens come back only at a reset, or never. Its balances are then kept in the database. */
export function isQuota(policy: Policy | undefined): boolean {
  return policy !== undefined && !policy.refill;
}
