import { MAX_LEASE_LIFETIME_US } from '@spillway/contracts';

/**
 * What the guarantees rest on. Instances and servers of different releases must agree on these, so
 * changing one is a change of protocol.
 */
export const SAFETY = {
  /** The most that two clocks' speeds may differ. Each side errs by this much to the safe side. */
  clockDrift: 0.02,

  longestLeaseUs: MAX_LEASE_LIFETIME_US,
  /** The ledger outwaits a lease by this much, so that its return can arrive. */
  leaseReturnUs: 1e6,

  /** How long one renewal lets an instance use its allowances. */
  allowanceRightUs: 5e6,
  /** The keeper outwaits that right by this much, so that the last reports can arrive. */
  allowanceReturnUs: 300_000,
  /** The same after an instance has left, and sent its last reports just ahead. */
  leaveReturnUs: 50_000,

  /** An entry outlives its refill by this much, so a key that has none has been full for as long. */
  lingerUs: 1e6,

  /** How long the ledger remembers that it counted an ask, in case it is sent again. */
  receiptLifetimeUs: 300e6,
  /** Receipts on one key. Past this the oldest go, so that short-lived jobs cannot swell an entry. */
  maxReceipts: 256,

  /** A waiting caller asks again at least this often, or loses its place in line. */
  placeRenewalUs: 1e6,

  /** `remaining` is too high by one part in this many of the capacity at most. */
  remainingParts: 10,
} as const;

export const PLACE_RENEWAL_US = SAFETY.placeRenewalUs;

/** A span that another clock measured, at the longest that it can be on this one. */
export function atLongest(spanUs: number): number {
  return Math.ceil(spanUs * (1 + SAFETY.clockDrift));
}

export function atShortest(spanUs: number): number {
  return Math.floor(spanUs * (1 - SAFETY.clockDrift));
}

/** From an instance's last renewal until its allowances may go to others. */
export const ALLOWANCE_LAPSE_US = atLongest(SAFETY.allowanceRightUs) + SAFETY.allowanceReturnUs;
