import { sameLimit, toMicroseconds } from '@spillway/bucket';
import { MAX_LEASE_LIFETIME_US, type Answer, type Ask } from '@spillway/contracts';
import { advanceEntry, applyAsk } from '@spillway/lease';
import type { KeyLimits, PolicyLimits } from './key-limits';
import { countInFormerQuotas, rememberQuota, resumeQuotas, spentOf } from './quotas/former-quotas';
import { needlessAtUs, type MaybeEntry, type StampedEntry } from './stamped-entry';

export type RecallOrder = [holder: string, policy: string, key: string];

/** One batch of asks, or one piece of housekeeping, at one instant. */
export interface Turn {
  readonly nowUs: number;
  /** Recalls are added here, to be sent once what caused them is sure to stand. */
  readonly recalls: RecallOrder[];
}

export const FAILED: Answer = { failed: true };
/** For a new key of a policy that has used up its share of the ledger. */
export const FULL: Answer = { failed: true, full: true };

/** By then every lease that is out now has lapsed. */
const LEASES_END_US = 1.1 * MAX_LEASE_LIFETIME_US;
/** An override that ends later than this is not worth following: its entry is simply kept. */
const FORESIGHT_US = 366 * 86_400e6;

/** Runs the pure ledger on an entry, under the limit that the catalog gives its key. */
export class Bookkeeper {
  private readonly startedAtMs = Date.now();

  constructor(readonly limits: KeyLimits) {}

  /** Makes the entry if there is none. */
  answer(
    maybe: MaybeEntry,
    limits: PolicyLimits,
    ask: Ask,
    holder: string,
    seq: number,
    turn: Turn,
  ): Answer {
    const { nowUs } = turn;
    const { entry } = maybe;
    const stamped = maybe as StampedEntry;
    const isAhead = entry !== undefined && !this.follow(stamped, limits, ask.key, turn);
    let limit = entry?.limit;
    if (!limit || (entry!.plan !== ask.plan && !isAhead)) {
      const resolved = limits.of(ask.key, ask.plan, nowUs);
      limit = resolved.limit;
      stamped.stamp = limits.stamp;
      stamped.untilUs = resolved.untilUs;
    }
    const spentBefore = stamped.formerQuotas && spentOf(entry!);
    const result = applyAsk(entry, ask, { holder, seq, limit, limitSinceUs: nowUs, nowUs });
    stamped.entry = result.entry;
    if (spentBefore !== undefined) countInFormerQuotas(stamped, spentBefore);
    if (result.recalls.length > 0) recall(turn, result.recalls, ask.policy, ask.key);
    return result.answer;
  }

  /** Brings an entry up to date while nobody asks. False if its policy is no more. */
  review(stamped: StampedEntry, policy: string, key: string, turn: Turn): boolean {
    const limits = this.limits.ofPolicy(policy);
    if (!limits) return false;
    this.follow(stamped, limits, key, turn);
    const { entry } = stamped;
    const { nowUs } = turn;
    if (entry.holds) advanceEntry(entry, { limit: entry.limit, limitSinceUs: nowUs, nowUs });
    return true;
  }

  /**
   * For a store that nobody sweeps: when it may drop the entry, if no ask comes. This plays that
   * future in the entry itself, which is of no use afterwards.
   */
  playToEnd(stamped: StampedEntry, policy: string, key: string, nowUs: number): number {
    let atUs = nowUs;
    const advance = (toUs: number): void =>
      void this.review(stamped, policy, key, { nowUs: (atUs = toUs), recalls: [] });
    if (needlessAtUs(stamped) === Infinity) advance(nowUs + LEASES_END_US);
    for (;;) {
      const endUs = Math.max(atUs, needlessAtUs(stamped));
      const untilUs = (stamped.untilUs ?? Infinity) - this.limits.calendar.epochOffsetUs;
      if (untilUs >= endUs || untilUs <= atUs) return endUs;
      if (untilUs > nowUs + FORESIGHT_US) return Infinity;
      advance(untilUs);
    }
  }

  /** Applies an override's end and a change of policy, each at its own time. False if it is ahead. */
  private follow(stamped: StampedEntry, limits: PolicyLimits, key: string, turn: Turn): boolean {
    const { stamp, untilUs } = stamped;
    const { epochOffsetUs } = this.limits.calendar;
    const hasEnded = untilUs !== undefined && untilUs <= turn.nowUs + epochOffsetUs;
    if (stamp === limits.stamp && !hasEnded && !stamped.formerQuotas) return true;
    // Another replica has seen a change that this one has not. A higher version from before this
    // server started is no such thing: the database was restored from a backup.
    if (stamp.version > limits.stamp.version && stamp.atMs > this.startedAtMs) return false;

    const hasChanged = stamp.version !== limits.stamp.version || stamp.atMs !== limits.stamp.atMs;
    const changedAtUs = toMicroseconds(limits.stamp.atMs);
    stamped.stamp = limits.stamp;
    if (hasChanged) {
      const sinceUs = hasEnded ? Math.min(changedAtUs, untilUs) : changedAtUs;
      this.resolve(stamped, limits, key, Math.min(sinceUs - epochOffsetUs, turn.nowUs), turn);
    }
    while (stamped.untilUs !== undefined && stamped.untilUs <= turn.nowUs + epochOffsetUs) {
      this.resolve(stamped, limits, key, stamped.untilUs - epochOffsetUs, turn);
    }
    if (stamped.formerQuotas) resumeQuotas(stamped, turn.nowUs);
    return true;
  }

  private resolve(
    stamped: StampedEntry,
    limits: PolicyLimits,
    key: string,
    sinceUs: number,
    turn: Turn,
  ): void {
    const { entry } = stamped;
    const { limit, untilUs } = limits.of(key, entry.plan, sinceUs);
    stamped.untilUs = untilUs;
    // One shared object saves memory, and has the calendar that is kept right.
    if (sameLimit(entry.limit, limit)) return void (entry.limit = limit);
    if (entry.limit.resets !== limit.resets) rememberQuota(stamped, entry);
    const holders = advanceEntry(entry, { limit, limitSinceUs: sinceUs, nowUs: turn.nowUs });
    recall(turn, holders, limits.state.policy.name, key);
  }
}

export function recall(turn: Turn, holders: readonly string[], policy: string, key: string): void {
  for (const holder of holders) turn.recalls.push([holder, policy, key]);
}
