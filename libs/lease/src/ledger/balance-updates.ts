// What passes between an entry and the keeper: updates one way, commands the other. Both are plain JSON.
import { CARRY, SPENT, fullAtUs } from '@spillway/bucket';
import { SAFETY } from '../safety';
import { bucketAt, closeIfLow, hasAllowances, keptBack, mayOpen, type Closure } from './closure';
import type { AllowanceContext, LedgerEntry } from './entry';
import { lapseHolds } from './holds';

export interface BalanceUpdate {
  readonly spent: number;
  readonly carry: number;
  /** On the ledger's clock. Refill does not move it, so an update that repeats it says nothing new. */
  readonly fullAtUs: number;
  readonly fullInUs: number;
  /** A promise depends on it. Any other update only makes `remaining` exact, and may be dropped. */
  readonly isDue: boolean;
  readonly closure?: Readonly<Closure> | undefined;
}

/** The allowances on a closed key that instances may still hold, and how long those have been silent. */
export interface Unconfirmed {
  readonly part: number;
  readonly silentForUs: number;
}

export type KeeperCommand =
  /** Instances hold no more than this part of the allowances, in the closure that began then. */
  | ({ readonly type: 'release'; readonly closedAtUs: number } & Unconfirmed)
  /** Open the key, if it has refilled. */
  | { readonly type: 'open' };

/** A bucket that never refills is looked at again after this. */
const NEVER_FULL_US = 3600e6;

/** Call after any change to an entry, and pass the result to the keeper once the change stands. */
export function takeUpdate(
  entry: LedgerEntry,
  context: AllowanceContext,
): BalanceUpdate | undefined {
  if (!hasAllowances(entry, context)) return undefined;
  const update = updateOf(entry, entry.total - (entry.toldTotal ?? 0), context.nowUs);
  if (update.isDue) entry.toldTotal = entry.total;
  return update;
}

/** What a keeper that knows nothing yet must hear of an entry, if anything. */
export function surveyEntry(
  entry: LedgerEntry,
  context: AllowanceContext,
): BalanceUpdate | undefined {
  const withAllowances = { ...context, allowances: true };
  if (!hasAllowances(entry, withAllowances)) return undefined;
  closeIfLow(entry, keptBack(entry, withAllowances), withAllowances);
  const update = updateOf(entry, Infinity, context.nowUs);
  if (update.closure) return { ...update, isDue: true };
  return update.spent > 0 ? update : undefined;
}

export function applyCommand(
  entry: LedgerEntry,
  command: KeeperCommand,
  nowUs: number,
): BalanceUpdate {
  const { closure } = entry;
  lapseHolds(entry, nowUs);
  if (command.type === 'open') {
    if (entry.limit.resets !== null || mayOpen(entry, nowUs)) entry.closure = undefined;
  } else if (closure?.atUs === command.closedAtUs) {
    closure.part = Math.min(closure.part, command.part);
    closure.isAwaited = false;
    closure.silentSinceUs = closure.part > 0 ? nowUs - command.silentForUs : undefined;
  }
  return updateOf(entry, 0, nowUs);
}

/** Half of the error that `remaining` may have is the ledger's; the rest is for unreported spending. */
function updateOf(entry: LedgerEntry, untold: number, nowUs: number): BalanceUpdate {
  const { limit, closure } = entry;
  const bucket = bucketAt(entry, nowUs);
  const spent = bucket[SPENT]!;
  const tolerated = Math.ceil(Math.floor(limit.capacity / SAFETY.remainingParts) / 2);
  const fullUs = fullAtUs(entry.bucket, 0, limit);
  const isFinite = fullUs < Infinity;
  return {
    spent,
    carry: bucket[CARRY]!,
    fullAtUs: isFinite ? fullUs : 0,
    fullInUs: isFinite ? Math.max(0, fullUs - nowUs) : NEVER_FULL_US,
    isDue: (closure?.part ?? 0) > 0 || Math.min(untold, spent) > tolerated,
    closure: closure && { ...closure },
  };
}
