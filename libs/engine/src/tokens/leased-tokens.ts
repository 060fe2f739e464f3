// The only file of the engine that talks to the lease holder.
import { settle, type Cells } from '@spillway/bucket';
import {
  ROUND_TRIP_BOUNDS_MS,
  histogramOf,
  planOf,
  resolveTerms,
  type Policy,
  type PolicyCounts,
  type TrafficClass,
} from '@spillway/contracts';
import {
  LocalResult,
  PLACE_RENEWAL_US,
  type KeyState,
  type LeaseHolder,
  type PolicyLeases,
  type TakeResult,
} from '@spillway/lease';
import type { Clock } from '../host';
import type { Terms } from '../rules/policy-limits';
import type { Rules } from '../rules/rules';
import { NEW_KEY, NO_ROW, type Meter } from '../usage/meter';
import type {
  AskOptions,
  Bucket,
  Intent,
  RemoteLedger,
  LedgerAnswer,
  Availability,
  TokenSource,
  Want,
} from './token-source';

export type { LeaseHolder };

/** Tokens leased from the server's ledger: `fleet` scope. */
export class LeasedTokens implements TokenSource, Bucket, RemoteLedger {
  readonly ledger: RemoteLedger = this;
  readonly askAgainUs = PLACE_RENEWAL_US / 2;
  readonly at = 0;
  /** The ledger keeps it. */
  readonly overflow = undefined;
  inOutage = false;
  readonly leases: PolicyLeases;
  private state!: KeyState;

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
  follow(policy: Policy, nowUs: number): void {
    this.leases.onOutage = policy.onOutage;
    this.leases.seekAllowances(largestRateCapacity(policy), nowUs);
  }

  setInstances(count: number, nowUs: number): void {
    this.leases.setInstances(count, nowUs);
  }

  /** Brings one key up to date with its overrides. */
  refresh(key: string, nowUs: number): void {
    const state = this.leases.find(key);
    if (state) this.renew(state, termsOf(state).plan, nowUs);
  }

  refill(key: string, nowUs: number): void {
    this.leases.find(key)?.refilled(nowUs);
  }

  bucketOf(key: string, plan: string | undefined, nowUs: number): Bucket {
    this.state = this.stateOf(key, plan, nowUs);
    return this;
  }

  get terms(): Terms {
    return termsOf(this.state);
  }

  get cells(): Cells {
    return this.state.known;
  }

  get usageTag(): number {
    return this.state.tag;
  }

  keepUsageTag(tag: number): void {
    this.state.tag = tag;
  }

  tryTake(cost: number, nowUs: number): Availability {
    const { state } = this;
    const outcome = this.holder.tryTake(state, cost, nowUs);
    settle(state.known, 0, state.limit, nowUs);
    if (outcome === LocalResult.admitted) return 'enough';
    if (outcome === LocalResult.empty) return 'short';
    // A refusal in an outage is left to `peek`, whose caller can give it its own reason.
    if (outcome !== LocalResult.admittedInOutage) return 'unknown';
    this.meter.countForPolicy({ outageDecisions: 1 }, nowUs);
    return 'enough';
  }

  peek(tokens: number, intent: Intent, nowUs: number): Availability {
    const outcome = this.holder.peek(this.state, tokens, nowUs);
    this.inOutage = isOutage(outcome);
    if (outcome === LocalResult.admitted || outcome === LocalResult.admittedInOutage)
      return 'enough';
    // Only the ledger can charge ahead of the refill, or give a place in the fleet's queue.
    return outcome === LocalResult.unknown || intent !== 'take' ? 'unknown' : 'short';
  }

  readyAtUs(): number {
    return this.state.retryAtUs;
  }

  spend(cost: number, nowUs: number): void {
    this.inOutage = isOutage(this.holder.tryTake(this.state, cost, nowUs));
  }

  adjust(tokens: number, nowUs: number, trafficClass?: TrafficClass): void {
    if (trafficClass) this.state.adjustmentsAt(nowUs).attribute(tokens, trafficClass);
    this.holder.adjust(this.state, tokens, nowUs);
  }

  /** The holder learns from its refusals that the key is flooded, and then keeps its callers off the network. */
  noteRefusal(cost: number, nowUs: number): void {
    const { holder, state } = this;
    if (holder.peek(state, cost, nowUs) === LocalResult.empty) holder.tryTake(state, cost, nowUs);
  }

  prefetch(cost: number, nowUs: number): void {
    const { holder, state } = this;
    if (holder.peek(state, cost, nowUs) === LocalResult.unknown)
      holder.prefetch(state, cost, nowUs);
  }

  ask<Wanted extends Want>(
    wants: readonly Wanted[],
    options: AskOptions,
    done: (answer: LedgerAnswer<Wanted>, nowUs: number) => void,
    nowUs: number,
  ): void {
    const requests = wants.map(({ source, key, plan, cost }) => ({
      state: (source as LeasedTokens).stateOf(key, plan, nowUs),
      cost,
    }));
    const wantOf = (key: KeyState | undefined): Wanted | undefined =>
      key && wants[requests.findIndex(({ state }) => state === key)];
    const answered = (result: TakeResult, atUs: number): void => {
      const { outcome, refusedBy, askedBecause, startsAtUs = nowUs } = result;
      const askedAbout = wantOf(result.askedAbout);
      const inOutage = isOutage(outcome);
      if (outcome === 'withdrawn')
        return done({ kind: 'withdrawn', askedBecause, askedAbout, inOutage }, atUs);
      if (!refusedBy)
        return done({ kind: 'charged', askedBecause, askedAbout, inOutage, startsAtUs }, atUs);
      const of = wantOf(refusedBy)!;
      const { retryAtUs: readyAtUs, callers } = refusedBy;
      const turns = callers?.turns;
      done({ kind: 'short', askedBecause, askedAbout, inOutage, of, readyAtUs, turns }, atUs);
    };
    this.holder.take(requests, options, answered, nowUs);
  }

  stopWaiting(key: string, nowUs: number): void {
    const state = this.leases.find(key);
    if (state) this.holder.leaveLine(state, nowUs);
  }

  private stateOf(key: string, plan: string | undefined, nowUs: number): KeyState {
    const state = this.leases.find(key);
    if (state === undefined) return this.add(key, plan, nowUs);
    if (!this.rules.stillHold(termsOf(state), plan, nowUs)) this.renew(state, plan, nowUs);
    return state;
  }

  private add(key: string, plan: string | undefined, nowUs: number): KeyState {
    const terms = this.rules.limits.of(key, plan, nowUs);
    const state = this.leases.add(key, terms.limit, planForLedger(terms), nowUs);
    state.attachment = terms;
    // One that was dropped within this second gets a second row, which the server adds to the first.
    state.tag = NEW_KEY;
    return state;
  }

  private renew(state: KeyState, plan: string | undefined, nowUs: number): void {
    this.rules.follow(termsOf(state), state.key, plan, nowUs, (terms, atUs) => {
      state.follow(terms.limit, planForLedger(terms), atUs);
      state.attachment = terms;
      state.tag = NO_ROW;
    });
  }
}

function termsOf(state: KeyState): Terms {
  return state.attachment as Terms;
}

/** Of the limits that the ledger keeps and that refill, among the policy's own and its plans'. */
function largestRateCapacity(policy: Policy): number {
  if (policy.scope !== 'fleet' || policy.mode === 'off' || policy.resets) return 0;
  const limits = [undefined, ...Object.keys(policy.plans)].map((plan) =>
    resolveTerms(policy, undefined, plan),
  );
  return Math.max(...limits.map(({ capacity, refill }) => (refill > 0 ? capacity : 0)));
}

function planForLedger({ policy, plan }: Terms): string | undefined {
  return planOf(policy, plan) && plan;
}

function isOutage(outcome: LocalResult | 'withdrawn'): boolean {
  return outcome === LocalResult.admittedInOutage || outcome === LocalResult.refusedInOutage;
}
