import { sameLimit, toMicroseconds, type Limit } from '@spillway/bucket';
import { MAX_LEASE_LIFETIME_US, type Answer, type Ask } from '@spillway/contracts';
import {
  advanceEntry,
  applyAsk,
  refillEntry,
  surveyEntry,
  takeUpdate,
  type BalanceUpdate,
  type LedgerEntry,
  type LimitInForce,
} from '@spillway/lease';
import type { AlikeAsks } from './alike-asks';
import type { FormerLimits } from './former-limits';
import type { KeyLimits, CatalogLimits } from './key-limits';
import { countInFormerQuotas, rememberQuota, resumeQuotas, spentOf } from './quotas/former-quotas';
import { isQuota } from './quotas/is-quota';
import { needlessAtUs, type MaybeEntry, type StampedEntry } from './stamped-entry';

export type RecallOrder = [holder: string, policy: string, key: string];

export interface KeyedUpdate {
  readonly policy: string;
  readonly key: string;
  readonly update: BalanceUpdate;
}

/** What instances and the keeper must hear, once the changes behind it are sure to stand. */
export interface Announcements {
  readonly recalls: RecallOrder[];
  readonly updates: KeyedUpdate[];
}

/** One batch of asks, or one piece of housekeeping, at one instant. */
export interface LedgerPass extends Announcements {
  readonly nowUs: number;
}

export function newPass(nowUs: number): LedgerPass {
  return { nowUs, recalls: [], updates: [] };
}

/** What instances may hold of a policy without the ledger knowing. */
export interface AllowanceFacts {
  covers(policy: string): boolean;
  readonly formerLimits: FormerLimits;
}

export const FAILED: Answer = { failed: true };
/** For a new key of a policy that has used up its share of the ledger. */
export const FULL: Answer = { failed: true, full: true };

/** By then every lease that is out now has lapsed. */
const LEASES_END_US = 1.1 * MAX_LEASE_LIFETIME_US;
/** An override that ends later than this is not worth following: its entry is simply kept. */
const FORESIGHT_US = 366 * 86_400e6;

/** Runs the pure ledger on an entry, under the limit that the catalog gives its key. */
export class EntryUpdater {
  private readonly startedAtMs = Date.now();

  constructor(
    readonly limits: KeyLimits,
    private readonly allowances: AllowanceFacts,
  ) {}

  /** Makes the entry if there is none. */
  answer(
    maybe: MaybeEntry,
    limits: CatalogLimits,
    ask: Ask,
    holder: string,
    seq: number,
    pass: LedgerPass,
  ): Answer {
    const { nowUs } = pass;
    const { entry } = maybe;
    const stamped = maybe as StampedEntry;
    const isAhead = entry !== undefined && !this.follow(stamped, limits, ask.key, pass);
    let limit = entry?.limit;
    if (!limit || (entry!.plan !== ask.plan && !isAhead)) {
      const resolved = limits.of(ask.key, ask.plan, nowUs);
      limit = resolved.limit;
      stamped.stamp = limits.stamp;
      stamped.untilUs = resolved.untilUs;
    }
    const spentBefore = stamped.formerQuotas && spentOf(entry!);
    const { allowances, formerCapacity } = this.inForce(limits, ask.key, ask.plan, limit, nowUs);
    const context = { holder, seq, limit, limitSinceUs: nowUs, nowUs, allowances, formerCapacity };
    const result = applyAsk(entry, ask, context);
    stamped.entry = result.entry;
    if (spentBefore !== undefined) countInFormerQuotas(stamped, spentBefore);
    announce(pass, ask.policy, ask.key, result.recalls, takeUpdate(result.entry, context));
    return result.answer;
  }

  /** For a key with no entry: an ask of this batch whose entry and answer it may share, if any. */
  exampleFor(ask: Ask, limits: CatalogLimits, alike: AlikeAsks, nowUs: number): Ask | undefined {
    if (this.allowances.formerLimits.statesOf(ask.policy, ask.key).length > 0) return undefined;
    return alike.exampleOf(ask, limits.of(ask.key, ask.plan, nowUs));
  }

  /** Brings an entry up to date while nobody asks. False if its policy is no more. */
  review(stamped: StampedEntry, policy: string, key: string, pass: LedgerPass): boolean {
    const limits = this.limits.ofPolicy(policy);
    if (!limits) return false;
    this.follow(stamped, limits, key, pass);
    const { entry } = stamped;
    if (entry.holds) this.advance(entry, limits, key, entry.limit, pass.nowUs, pass);
    return true;
  }

  /** At an operator's word. */
  refill(stamped: StampedEntry, policy: string, key: string, pass: LedgerPass): void {
    if (!this.review(stamped, policy, key, pass)) return;
    const { entry } = stamped;
    refillEntry(entry, pass.nowUs);
    stamped.formerQuotas = undefined;
    const limits = this.limits.ofPolicy(policy)!;
    const update = takeUpdate(
      entry,
      this.inForce(limits, key, entry.plan, entry.limit, pass.nowUs),
    );
    announce(pass, policy, key, [], update && { ...update, isDue: true });
  }

  /** What a keeper that knows nothing yet must hear of the entry. */
  survey(
    stamped: StampedEntry,
    policy: string,
    key: string,
    pass: LedgerPass,
  ): BalanceUpdate | undefined {
    if (!this.review(stamped, policy, key, pass)) return undefined;
    const { entry } = stamped;
    const limits = this.limits.ofPolicy(policy)!;
    return surveyEntry(entry, this.inForce(limits, key, entry.plan, entry.limit, pass.nowUs));
  }

  /**
   * For a store that nobody sweeps: when it may drop the entry, if no ask comes. This plays that
   * future in the entry itself, which is of no use afterwards.
   */
  playToEnd(stamped: StampedEntry, policy: string, key: string, nowUs: number): number {
    let atUs = nowUs;
    const advance = (toUs: number): void =>
      void this.review(stamped, policy, key, newPass((atUs = toUs)));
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
  private follow(
    stamped: StampedEntry,
    limits: CatalogLimits,
    key: string,
    pass: LedgerPass,
  ): boolean {
    const { stamp, untilUs } = stamped;
    const { epochOffsetUs } = this.limits.calendar;
    const hasEnded = untilUs !== undefined && untilUs <= pass.nowUs + epochOffsetUs;
    if (stamp === limits.stamp && !hasEnded && !stamped.formerQuotas) return true;
    // Another replica has seen a change that this one has not. A higher version from before this
    // server started is no such thing: the database was restored from a backup.
    if (stamp.version > limits.stamp.version && stamp.atMs > this.startedAtMs) return false;

    const hasChanged = stamp.version !== limits.stamp.version || stamp.atMs !== limits.stamp.atMs;
    const changedAtUs = toMicroseconds(limits.stamp.atMs);
    stamped.stamp = limits.stamp;
    if (hasChanged) {
      const sinceUs = hasEnded ? Math.min(changedAtUs, untilUs) : changedAtUs;
      this.resolve(stamped, limits, key, Math.min(sinceUs - epochOffsetUs, pass.nowUs), pass);
    }
    while (stamped.untilUs !== undefined && stamped.untilUs <= pass.nowUs + epochOffsetUs) {
      this.resolve(stamped, limits, key, stamped.untilUs - epochOffsetUs, pass);
    }
    if (stamped.formerQuotas) resumeQuotas(stamped, pass.nowUs);
    return true;
  }

  private resolve(
    stamped: StampedEntry,
    limits: CatalogLimits,
    key: string,
    sinceUs: number,
    pass: LedgerPass,
  ): void {
    const { entry } = stamped;
    const { limit, untilUs } = limits.of(key, entry.plan, sinceUs);
    stamped.untilUs = untilUs;
    // One shared object saves memory, and has the calendar that is kept right.
    if (sameLimit(entry.limit, limit)) return void (entry.limit = limit);
    if (entry.limit.resets !== limit.resets) rememberQuota(stamped, entry);
    this.advance(entry, limits, key, limit, sinceUs, pass);
  }

  private advance(
    entry: LedgerEntry,
    limits: CatalogLimits,
    key: string,
    limit: Limit,
    limitSinceUs: number,
    pass: LedgerPass,
  ): void {
    const before = { ...entry };
    const context = { ...this.inForce(limits, key, entry.plan, limit, pass.nowUs), limitSinceUs };
    const holders = advanceEntry(entry, context);
    const hasChanged =
      entry.limit !== before.limit ||
      entry.total !== before.total ||
      entry.closure !== before.closure;
    announce(
      pass,
      limits.state.policy.name,
      key,
      holders,
      hasChanged ? takeUpdate(entry, context) : undefined,
    );
  }

  private inForce(
    { state: { policy } }: CatalogLimits,
    key: string,
    plan: string | undefined,
    limit: Limit,
    nowUs: number,
  ): LimitInForce {
    const allowances = !isQuota(policy) && this.allowances.covers(policy.name);
    let formerCapacity: number | undefined;
    for (const state of this.allowances.formerLimits.statesOf(policy.name, key)) {
      const former = this.limits.ofState(state).of(key, plan, nowUs).limit;
      if (!sameLimit(former, limit))
        formerCapacity = Math.max(formerCapacity ?? 0, former.capacity);
    }
    return { limit, limitSinceUs: nowUs, nowUs, allowances, formerCapacity };
  }
}

function announce(
  pass: LedgerPass,
  policy: string,
  key: string,
  recalled: readonly string[],
  update: BalanceUpdate | undefined,
): void {
  for (const holder of recalled) pass.recalls.push([holder, policy, key]);
  if (update) pass.updates.push({ policy, key, update });
}
