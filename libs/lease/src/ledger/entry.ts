import {
  changeLimit,
  fill,
  fullAtUs,
  newBucket,
  overflowEndsAtUs,
  sameLimit,
  type Limit,
  type Overflow,
} from '@spillway/bucket';
import { ALLOWANCE_PARTS, type Turns } from '@spillway/contracts';
import { SAFETY } from '../safety';
import { closeIfLow, keptBack, type Closure } from './closure';
import type { DrawReceipt } from './draw-receipts';
import { lapseHolds, recallHolds, type Hold } from './holds';
import type { QueuePlace } from './wait-queue';
import type { OutageDebt } from './outage-debt';
import type { DiscardedRefill } from './discarded-refill';

/**
 * All that the server knows of one key, as plain JSON on an epoch-microsecond clock. Free tokens
 * are the balance less what leases hold and what is kept back for allowances.
 */
export interface LedgerEntry {
  limit: Limit;
  /** The plan that the last caller named, to resolve the limit again when no one is asking. */
  plan?: string | undefined;
  bucket: number[];
  bornUs: number;
  /** Tokens spent since `bornUs`, and that figure when instances last had to be told the balance. */
  total: number;
  toldTotal?: number | undefined;
  holds?: Hold[] | undefined;
  line?: QueuePlace[] | undefined;
  turns?: Turns | undefined;
  closure?: Closure | undefined;
  /** Oldest first. The entry stays until `keepUntilUs` for their sake, even if it is full. */
  drawReceipts?: readonly DrawReceipt[] | undefined;
  keepUntilUs?: number | undefined;
  /** The limit before the last change, under which older leases were granted. */
  formerLimit?: Limit | undefined;
  overflow?: Overflow | undefined;
  outage?: OutageDebt | undefined;
  spill?: DiscardedRefill | undefined;
}

export interface AllowanceContext {
  readonly nowUs: number;
  /** Some instance may hold allowances on this key's policy. */
  readonly allowances?: boolean | undefined;
  /** The key's capacity before a change that some instance may not have yet. */
  readonly formerCapacity?: number | undefined;
}

export interface LimitInForce extends AllowanceContext {
  readonly limit: Limit;
  /** When it took effect. The bucket is settled at its old rate up to then. */
  readonly limitSinceUs: number;
}

export interface AskContext extends LimitInForce {
  /** The asking instance, and the number of the batch that the ask came in. */
  readonly holder: string;
  readonly seq: number;
}

export const NO_RECALLS: readonly string[] = [];

/** The key has been full for a while, so spending that is reported late can be dated back. */
export function newEntry(inForce: LimitInForce): LedgerEntry {
  const { limit, nowUs } = inForce;
  const isDatedBack = inForce.allowances && inForce.formerCapacity === undefined;
  const bucket = newBucket(limit, isDatedBack ? nowUs - lingerUs(limit) : nowUs);
  return { limit, plan: undefined, bucket, bornUs: nowUs, total: 0 };
}

/** Whether the entry that a key's first ask has made holds nothing but spending. */
export function isCopyable({ holds, line, closure, outage, overflow }: LedgerEntry): boolean {
  return !holds && !line && !closure && !outage && !overflow;
}

/** For an entry that `isCopyable`. */
export function copyNewEntry(entry: LedgerEntry): LedgerEntry {
  return { ...entry, bucket: [...entry.bucket], spill: entry.spill && { ...entry.spill } };
}

/** Puts the entry under the limit in force. Returns the holders whose leases must come back. */
export function followLimit(entry: LedgerEntry, inForce: LimitInForce): readonly string[] {
  const { limit, limitSinceUs, nowUs } = inForce;
  if (sameLimit(entry.limit, limit)) return NO_RECALLS;
  const changedAtUs = Math.min(limitSinceUs, nowUs);
  entry.overflow = changeLimit(entry.bucket, 0, entry.limit, limit, changedAtUs, entry.overflow);
  entry.formerLimit = entry.holds || inForce.allowances ? entry.limit : undefined;
  entry.limit = limit;
  entry.line = entry.turns = entry.spill = undefined;
  for (const hold of entry.holds ?? []) hold.outdated = true;
  return recallHolds(entry, nowUs);
}

/** Brings an entry up to date when no instance is asking. Returns the holders to recall. */
export function advanceEntry(entry: LedgerEntry, inForce: LimitInForce): readonly string[] {
  const recalls = followLimit(entry, inForce);
  lapseHolds(entry, inForce.nowUs);
  closeIfLow(entry, keptBack(entry, inForce), inForce);
  return recalls;
}

/** An operator's refill. Leases stay out, and still count against the capacity. */
export function refillEntry(entry: LedgerEntry, nowUs: number): void {
  fill(entry.bucket, 0, entry.limit, nowUs);
  entry.overflow = undefined;
  entry.outage = undefined;
}

/**
 * From this time on, if left alone, the entry says nothing that a new one would not. While leases
 * are out that is Infinity: `advanceEntry` ends them once they lapse.
 */
export function forgettableAtUs(entry: LedgerEntry): number {
  let atUs = fullAtUs(entry.bucket, 0, entry.limit) + lingerUs(entry.limit);
  if (entry.keepUntilUs) atUs = Math.max(atUs, entry.keepUntilUs);
  if (entry.overflow) atUs = Math.max(atUs, overflowEndsAtUs(entry.overflow));
  for (const place of entry.line ?? []) atUs = Math.max(atUs, place.expiresAtUs);
  for (const hold of entry.holds ?? []) {
    atUs = Math.max(atUs, hold.tokens > 0 ? Infinity : hold.receiptUntilUs);
  }
  return atUs;
}

function lingerUs(limit: Limit): number {
  return limit.tokens > 0 && limit.capacity >= ALLOWANCE_PARTS ? SAFETY.lingerUs : 0;
}
