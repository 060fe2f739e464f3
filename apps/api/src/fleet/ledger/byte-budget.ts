import type { CatalogLimits } from './key-limits';

/**
 * The bytes that each policy's entries take in one store. A policy may grow while it has less than
 * is still free (the dynamic threshold of shared packet buffers). One that is sent many new keys thus
 * stops at half the budget, a second at a quarter, and there is always room for the others.
 */
export class ByteBudget {
  total = 0;
  private byPolicy = new Map<string, number>();

  constructor(readonly limit: () => number) {}

  add(policy: string, bytes: number): void {
    const sum = (this.byPolicy.get(policy) ?? 0) + bytes;
    if (sum === 0) this.byPolicy.delete(policy);
    else this.byPolicy.set(policy, sum);
    this.total += bytes;
  }

  clear(): void {
    this.byPolicy = new Map();
    this.total = 0;
  }

  /** `share` is how many times the free bytes the policy may have. */
  hasRoom(policy: string, share = 1): boolean {
    return (this.byPolicy.get(policy) ?? 0) < share * (this.limit() - this.total);
  }

  /** Whether a key that has no entry may get one. */
  admits(limits: CatalogLimits, key: string): boolean {
    const { name } = limits.state.policy;
    return this.hasRoom(name) || (isNamed(limits, key) && this.hasRoom(name, WIDE_SHARE));
  }
}

/** For keys that come before strangers. It still leaves a seventeenth of the budget to other policies. */
export const WIDE_SHARE = 16;

/** An operator has given the key an override of its own, so it is no stranger. */
export function isNamed({ state }: CatalogLimits, key: string): boolean {
  return state.overrides.ofKey(key).length > 0;
}
