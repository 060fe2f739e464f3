import { toMicroseconds } from '@spillway/bucket';
import { billOf } from './admission/bill';
import { Call } from './admission/call';
import type { Decision } from './admission/decision';
import { FastPath } from './admission/fast-path';
import { Gate } from './admission/gate';
import { PendingDecision } from './admission/pending-decision';
import type { CallOptions, ChargeOptions, LimitRequest } from './admission/request';
import type { Clock, StartupHold, Timers } from './host';
import { Housekeeping } from './housekeeping';
import type { LivePolicy } from './policies/live-policy';
import { PolicySet, type PolicySetOptions } from './policies/policy-set';
import { Pauses } from './scheduling/pauses';

const NO_OPTIONS: CallOptions = {};
const NO_HOLD: StartupHold = { holding: false, hold: () => {} };

export interface EngineOptions extends Omit<PolicySetOptions, 'pauses'> {
  readonly timers: Timers;
  readonly startupHold?: StartupHold;
  /** Told of a second of usage that nothing will close. */
  readonly onUseAfterStop?: () => void;
}

/** Decides calls. A mistake in a call throws an `InvalidCall`; a rejection is a `Decision`. */
export class Engine {
  readonly policies: PolicySet;
  private readonly clock: Clock;
  private readonly startupHold: StartupHold;
  private readonly fastPath: FastPath;
  private readonly gate: Gate;
  private readonly housekeeping: Housekeeping;
  private readonly pauses = new Pauses();
  private arrivals = 0;
  private isStopped = false;

  constructor(options: EngineOptions) {
    const { clock, timers } = options;
    this.clock = clock;
    this.startupHold = options.startupHold ?? NO_HOLD;
    this.fastPath = new FastPath(clock);
    this.gate = new Gate(clock, timers);
    this.policies = new PolicySet(
      { ...options, pauses: this.pauses },
      {
        used: () => (this.isStopped ? options.onUseAfterStop?.() : this.housekeeping.resume()),
        edited: () => this.housekeeping.sweepSoon(),
      },
    );
    this.housekeeping = new Housekeeping(clock, timers, this.policies, this.pauses);
  }

  /** The decision at once, or `undefined`, with nothing charged, where the call would have to wait. */
  takeNow(
    policy: LivePolicy,
    key: string,
    options?: ChargeOptions & CallOptions,
  ): Decision | undefined {
    const { fastPath } = this;
    const storedKey = policy.keys.fromCaller(key);
    if (!this.startupHold.holding && fastPath.decide(policy, storedKey, options)) {
      return fastPath.decision(policy, storedKey);
    }
    return this.decideNow({ policy, key, options }, options ?? NO_OPTIONS);
  }

  take(
    policy: LivePolicy,
    key: string,
    options?: ChargeOptions & CallOptions,
  ): Decision | PendingDecision {
    const { fastPath } = this;
    const storedKey = policy.keys.fromCaller(key);
    if (!this.startupHold.holding && fastPath.decide(policy, storedKey, options)) {
      return fastPath.decision(policy, storedKey);
    }
    return this.takeAll([{ policy, key, options }], options ?? NO_OPTIONS);
  }

  /** Charges every limit or none. */
  takeAll(requests: readonly LimitRequest[], options = NO_OPTIONS): Decision | PendingDecision {
    const call = this.prepare(requests, options, true);
    const isHeld = this.isHeld(call);
    const decision = isHeld ? undefined : this.gate.start(call, call.arrivedUs);
    if (decision) return decision;
    const pending = new PendingDecision(call, this.gate);
    if (isHeld) this.startupHold.hold(() => this.resume(call, requests, options, pending));
    return pending;
  }

  /** No call passes on the bucket for this long, or until an earlier pause ends if that is later. */
  pause(policy: string, storedKey: string, forMs: number): void {
    this.pauses.extend(policy, storedKey, this.clock.nowUs() + toMicroseconds(forMs));
    this.housekeeping.resume();
  }

  /** A pause as the server tells of it, where 0 lifts it. */
  followPause(policy: string, storedKey: string, forMs: number): void {
    if (forMs > 0) return this.pause(policy, storedKey, forMs);
    if (this.pauses.of(policy).delete(storedKey))
      this.policies.find(policy)?.queueOf(storedKey)?.wake();
  }

  /** For the server's whole list. No call passes between the old and the new. */
  replacePauses(pauses: Iterable<readonly [policy: string, key: string, forMs: number]>): void {
    const former = this.pauses.dropEnded(Infinity);
    for (const pause of pauses) this.pause(...pause);
    for (const [policy, key] of former) this.policies.find(policy)?.queueOf(key)?.wake();
  }

  /** Refuses the calls that wait for tokens, and from now on those that would. */
  endWaiting(): void {
    this.gate.close();
  }

  /** Clears the timers that are not a call's. */
  stop(): void {
    this.isStopped = true;
    this.housekeeping.stop();
  }

  private decideNow(request: LimitRequest, options: CallOptions): Decision | undefined {
    const call = this.prepare([request], options, false);
    if (!this.isHeld(call)) return this.gate.start(call, call.arrivedUs);
    this.startupHold.hold();
    return undefined;
  }

  private prepare(
    requests: readonly LimitRequest[],
    options: CallOptions,
    isAwaited: boolean,
  ): Call {
    const bill = billOf(requests, options, this.policies);
    return new Call(this.arrivals++, this.clock.nowUs(), bill, isAwaited, options);
  }

  private isHeld(call: Call): boolean {
    return this.startupHold.holding && call.enforced.length > 0;
  }

  /** The policies that have arrived may have other costs and parents than the code's. */
  private resume(
    call: Call,
    requests: readonly LimitRequest[],
    options: CallOptions,
    pending: PendingDecision,
  ): void {
    if (call.state === 'over') return;
    try {
      call.bill = billOf(requests, options, this.policies);
      this.gate.start(call, this.clock.nowUs());
    } catch (error) {
      pending.cancel(error);
    }
  }
}
