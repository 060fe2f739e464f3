// The only file of the engine that talks to the lease holder.
import { settle, type Cells } from '@spillway/bucket';
import {
  ROUND_TRIP_BOUNDS_MS,
  histogramOf,
  planOf,
  type Policy,
  type PolicyCounts,
} from '@spillway/contracts';
import {
  Outcome,
  PLACE_RENEWAL_US,
  type KeyLease,
  type LeaseHolder,
  type PolicyLeases,
  type Verdict,
} from '@spillway/lease';
import type { Clock } from '../host';
import type { Terms } from '../rules/policy-limits';
import type { Rules } from '../rules/rules';
import { NO_ROW, type Meter } from '../usage/meter';
import type {
  AskOptions,
  Bucket,
  Intent,
  Ledger,
  LedgerAnswer,
  Supply,
  TokenSource,
  Want,
} from './token-source';

export type { LeaseHolder };

/** Tokens leased from the server's ledger: `fleet` scope. */
export class LeasedTokens implements TokenSource, Bucket, Ledger {
  readonly ledger: Ledger = this;
  readonly askAgainUs = PLACE_RENEWAL_US / 2;
  readonly at = 0;
  /** The ledger keeps it. */
  readonly overflow = undefined;
  inOutage = false;
  readonly leases: PolicyLeases;
  private lease!: KeyLease;

  constructor(
    private readonly holder: LeaseHolder,
    private readonly rules: Rules,
    private readonly meter: Meter,
    clock: Clock,
  ) {
    const count = (counts: PolicyCounts): void => meter.countForPolicy(counts, clock.nowUs());
    this.leases = holder.policy(rules.limits.policy.name, {
      roundTrip: (ms) => count({ roundTrips: histogramOf(ROUND_TRIP_BOUNDS_MS, ms) }),
      recalled: () => count({ recalls: 1 }),
      evicted: () => count({ evictedKeys: 1 }),
    });
  }

  get size(): number {
    return this.leases.size;
  }

  /** Takes up the policy that is now in force. */
  follow({ onOutage }: Policy): void {
    this.leases.onOutage = onOutage;
  }

  setInstances(count: number, nowUs: number): void {
    this.leases.setInstances(count, nowUs);
  }

  /** Brings one key up to date with its overrides. */
  refresh(key: string, nowUs: number): void {
    const lease = this.leases.find(key);
    if (lease) this.renew(lease, termsOf(lease).plan, nowUs);
  }

  refill(key: string, nowUs: number): void {
    this.leases.find(key)?.refilled(nowUs);
  }

  bucketOf(key: string, plan: string | undefined, nowUs: number): Bucket {
    this.lease = this.leaseOf(key, plan, nowUs);
    return this;
  }

  get terms(): Terms {
    return termsOf(this.lease);
  }

  get cells(): Cells {
    return this.lease.known;
  }

  get usageTag(): number {
    return this.lease.tag;
  }

  keepUsageTag(tag: number): void {
    this.lease.tag = tag;
  }

  tryTake(cost: number, nowUs: number): Supply {
    const { lease } = this;
    const outcome = this.holder.tryTake(lease, cost, nowUs);
    settle(lease.known, 0, lease.limit, nowUs);
    if (outcome === Outcome.admitted) return 'enough';
    if (outcome === Outcome.empty) return 'short';
    // A refusal in an outage is left to `peek`, whose caller can give it its own reason.
    if (outcome !== Outcome.admittedInOutage) return 'unknown';
    this.meter.countForPolicy({ outageDecisions: 1 }, nowUs);
    return 'enough';
  }

  peek(tokens: number, intent: Intent, nowUs: number): Supply {
    const outcome = this.holder.peek(this.lease, tokens, nowUs);
    this.inOutage = isOutage(outcome);
    if (outcome === Outcome.admitted || outcome === Outcome.admittedInOutage) return 'enough';
    // Only the ledger can charge ahead of the refill, or give a place in the fleet's queue.
    return outcome === Outcome.unknown || intent !== 'take' ? 'unknown' : 'short';
  }

  readyAtUs(): number {
    return this.lease.retryAtUs;
  }

  spend(cost: number, nowUs: number): void {
    this.inOutage = isOutage(this.holder.tryTake(this.lease, cost, nowUs));
  }

  adjust(tokens: number, nowUs: number): void {
    this.holder.adjust(this.lease, tokens, nowUs);
  }

  /** A lease learns from its refusals that the key is flooded, and then keeps its callers off the network. */
  noteRefusal(cost: number, nowUs: number): void {
    const { holder, lease } = this;
    if (holder.peek(lease, cost, nowUs) === Outcome.empty) holder.tryTake(lease, cost, nowUs);
  }

  prefetch(cost: number, nowUs: number): void {
    const { holder, lease } = this;
    if (holder.peek(lease, cost, nowUs) === Outcome.unknown) holder.prefetch(lease, cost, nowUs);
  }

  ask<Wanted extends Want>(
    wants: readonly Wanted[],
    options: AskOptions,
    done: (answer: LedgerAnswer<Wanted>, nowUs: number) => void,
    nowUs: number,
  ): void {
    const claims = wants.map(({ source, key, plan, cost }) => ({
      lease: (source as LeasedTokens).leaseOf(key, plan, nowUs),
      cost,
    }));
    let wasRemote = false;
    const answered = ({ outcome, refusedBy, startsAtUs = nowUs }: Verdict, atUs: number): void => {
      const inOutage = isOutage(outcome);
      if (outcome === 'withdrawn') return done({ kind: 'withdrawn', wasRemote, inOutage }, atUs);
      if (!refusedBy) return done({ kind: 'charged', wasRemote, inOutage, startsAtUs }, atUs);
      const of = wants[claims.findIndex(({ lease }) => lease === refusedBy)]!;
      done({ kind: 'short', wasRemote, inOutage, of, readyAtUs: refusedBy.retryAtUs }, atUs);
    };
    this.holder.take(claims, options, answered, nowUs);
    wasRemote = true;
  }

  stopWaiting(key: string, nowUs: number): void {
    const lease = this.leases.find(key);
    if (lease) this.holder.leaveLine(lease, nowUs);
  }

  private leaseOf(key: string, plan: string | undefined, nowUs: number): KeyLease {
    const lease = this.leases.find(key);
    if (lease === undefined) return this.add(key, plan, nowUs);
    if (!this.rules.stillHold(termsOf(lease), plan, nowUs)) this.renew(lease, plan, nowUs);
    return lease;
  }

  private add(key: string, plan: string | undefined, nowUs: number): KeyLease {
    const terms = this.rules.limits.of(key, plan, nowUs);
    const lease = this.leases.add(key, terms.limit, planForLedger(terms), nowUs);
    lease.attachment = terms;
    return lease;
  }

  private renew(lease: KeyLease, plan: string | undefined, nowUs: number): void {
    this.rules.follow(termsOf(lease), lease.key, plan, nowUs, (terms, atUs) => {
      lease.follow(terms.limit, planForLedger(terms), atUs);
      lease.attachment = terms;
      lease.tag = NO_ROW;
    });
  }
}

function termsOf(lease: KeyLease): Terms {
  return lease.attachment as Terms;
}

function planForLedger({ policy, plan }: Terms): string | undefined {
  return planOf(policy, plan) && plan;
}

function isOutage(outcome: Outcome | 'withdrawn'): boolean {
  return outcome === Outcome.admittedInOutage || outcome === Outcome.refusedInOutage;
}
