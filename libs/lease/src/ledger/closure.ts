// An open key keeps a quarter of its capacity back for the instances' allowances. Closing it asks
// the keeper to take them away, and only the keeper's word frees those tokens.
import { SPENT, overflowEndsAtUs, settle } from '@spillway/bucket';
import { ALLOWANCE_PARTS } from '@spillway/contracts';
import { TUNING } from '../tuning';
import type { AllowanceContext, LedgerEntry } from './entry';
import { heldTokens } from './holds';

export interface Closure {
  /** When it began, which also tells it from the key's other closures. */
  readonly atUs: number;
  /** The part of all allowances that instances may still hold, from 1 down to 0. */
  part: number;
  /** The keeper has yet to answer. */
  isAwaited: boolean;
  /** Since when the instances that hold `part` have been silent, if the keeper has said so. */
  silentSinceUs?: number | undefined;
}

/** Parts are sums of fractions such as a tenth. */
export const PART_ROUNDING = 1e-9;

/** Tokens that instances may spend from allowances, or have spent and not reported. */
export function keptBack(entry: LedgerEntry, context: AllowanceContext): number {
  if (!hasAllowances(entry, context)) return 0;
  const capacity = Math.max(entry.limit.capacity, context.formerCapacity ?? 0);
  const part = entry.closure?.part ?? 1;
  return part === 0
    ? 0
    : Math.floor((capacity * Math.min(1, part + PART_ROUNDING)) / ALLOWANCE_PARTS);
}

export function hasAllowances(entry: LedgerEntry, context: AllowanceContext): boolean {
  return context.allowances === true && entry.limit.resets === null;
}

export function close(entry: LedgerEntry, nowUs: number): void {
  entry.closure ??= { atUs: nowUs, part: 1, isAwaited: true };
}

/** Closes at half, so that the tokens are free by the time a call needs them. */
export function closeIfLow(entry: LedgerEntry, kept: number, context: AllowanceContext): void {
  if (entry.closure || !hasAllowances(entry, context)) return;
  const { nowUs } = context;
  const least = kept > 0 ? Math.max(entry.limit.capacity / 2, heldTokens(entry) + kept) : 0;
  const isSpokenFor = (kept > 0 && hasLine(entry, nowUs)) || hasOverflow(entry, nowUs);
  if (balanceAt(entry, nowUs) < least || isSpokenFor) close(entry, nowUs);
}

export function mayOpen(entry: LedgerEntry, nowUs: number): boolean {
  const { capacity } = entry.limit;
  const least = Math.max(capacity * TUNING.opensAtPart, heldTokens(entry) + capacity / 2);
  return balanceAt(entry, nowUs) >= least && !hasLine(entry, nowUs) && !hasOverflow(entry, nowUs);
}

/** Whether the wait for the allowances that are still out began after `sinceUs`. */
export function awaitsClosure({ closure }: LedgerEntry, sinceUs: number): boolean {
  return closure !== undefined && (closure.silentSinceUs ?? closure.atUs) > sinceUs;
}

const COPY = [0, 0, 0];

/** The bucket at this time, good until the next call. Settling the entry's own would prolong its life. */
export function bucketAt({ bucket, limit }: LedgerEntry, nowUs: number): readonly number[] {
  for (let cell = 0; cell < COPY.length; cell++) COPY[cell] = bucket[cell]!;
  settle(COPY, 0, limit, nowUs);
  return COPY;
}

function balanceAt(entry: LedgerEntry, nowUs: number): number {
  return entry.limit.capacity - bucketAt(entry, nowUs)[SPENT]!;
}

function hasLine({ line }: LedgerEntry, nowUs: number): boolean {
  return line?.some(({ expiresAtUs }) => nowUs < expiresAtUs) ?? false;
}

/** A raise would bring that spending back, and leave less than the new allowances need. */
function hasOverflow({ overflow }: LedgerEntry, nowUs: number): boolean {
  return overflow !== undefined && nowUs < overflowEndsAtUs(overflow);
}
