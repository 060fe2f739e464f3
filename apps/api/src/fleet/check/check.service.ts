import { Injectable } from '@nestjs/common';
import { toMicroseconds } from '@spillway/bucket';
import { limitsOf, type BatchCall, type CheckLimit } from '@spillway/contracts';
import {
  billOfPastCall,
  InvalidCall,
  PendingDecision,
  settle,
  type Decision,
  type LimitRequest,
} from '@spillway/engine';
import { assertMayUsePolicy, assertRole } from '../../access';
import { Problem } from '../../platform';
import { PolicyCatalog } from '../../policies';
import { Ledger } from '../ledger/ledger';
import type { Caller } from './caller';
import type { HostedInstance } from './hosted-instance';
import { HostedInstances } from './hosted-instances';

const HOLD_MS = 60_000;

/** Runs a step of the engine, whose complaint about a call is then the caller's 400. */
export function asProblem<Result>(step: () => Result): Result {
  try {
    return step();
  } catch (error) {
    throw error instanceof InvalidCall ? Problem.invalidField(error.field, error.fault) : error;
  }
}

/** Decides calls for services that cannot embed the SDK. */
@Injectable()
export class CheckService {
  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly ledger: Ledger,
    private readonly instances: HostedInstances,
  ) {}

  /**
   * Charges every limit of the call or none. A promise is made only for a call that must wait, and
   * it resolves with undefined if the caller disconnects.
   */
  check(call: BatchCall, caller: Caller): Decision | Promise<Decision | undefined> {
    // A service that passes on its clients' keys would let one spend another's bucket by its hash.
    if (call.storedKeys) assertRole(caller.actor, 'operator');
    const limits = limitsOf(call);
    let areKnown = true;
    for (const { policy } of limits) {
      assertMayUsePolicy(caller.actor, policy);
      areKnown &&= this.catalog.state.get(policy) !== undefined;
    }
    this.ledger.requireStore();
    if (areKnown) return this.decide(call, limits, caller);
    return this.catalog.fresh().then(() => this.decide(call, limits, caller));
  }

  /** The same for a caller that gets a receipt, which must say what each limit was charged. */
  checkForReceipt(call: BatchCall, caller: Caller): Decision | Promise<Decision | undefined> {
    const checked = this.check(call, caller);
    if (!(checked instanceof Promise)) return onceCharged(checked);
    return checked.then((decision) => decision && onceCharged(decision));
  }

  /** Charges for work that is done, even into debt, or refunds a negative cost. */
  chargeAfterwards(limits: (CheckLimit & { cost: number })[], { actor, service }: Caller): void {
    for (const { policy } of limits) assertMayUsePolicy(actor, policy);
    this.ledger.requireStore();
    const instance = this.instances.of(service);
    const nowUs = this.ledger.clock.nowUs();
    requestsOf(instance, limits, []).forEach((request, at) => {
      const { cost } = limits[at]!;
      const tokens = Math.sign(cost) * request.policy.costOf(Math.abs(cost));
      settle(billOfPastCall([request], instance.engine.policies, nowUs), tokens, undefined, nowUs);
    });
  }

  private decide(
    call: BatchCall,
    limits: CheckLimit[],
    caller: Caller,
  ): Decision | Promise<Decision | undefined> {
    const instance = this.instances.of(caller.service);
    const decision = asProblem(() => take(instance, call, limits));
    return decision instanceof PendingDecision ? caller.waitFor(decision) : decision;
  }
}

function onceCharged(decision: Decision): Decision | Promise<Decision> {
  return decision.whenCharged()?.then(() => decision) ?? decision;
}

function take(
  instance: HostedInstance,
  call: BatchCall,
  limits: CheckLimit[],
): Decision | PendingDecision {
  const { hashed, priority, tenant, maxWait, horizonMs, hold: holdMs = HOLD_MS } = call;
  const storedKeys = call.storedKeys || hashed !== undefined;
  if (limits.length === 1 && !storedKeys && horizonMs === undefined) {
    const { policy, key, cost, plan, parentKeys } = limits[0]!;
    const options = { cost, plan, parentKeys, priority, tenant, maxWait, holdMs };
    return instance.engine.take(instance.policyNamed(policy), key, options);
  }
  const requests = requestsOf(instance, limits, hashed);
  const horizonUs =
    horizonMs === null ? requests[0]!.policy.maxWaitUs : horizonMs && toMicroseconds(horizonMs);
  const options = { priority, tenant, maxWait, holdMs, horizonUs, storedKeys };
  return instance.engine.takeAll(requests, options);
}

/** `hashed` names the policies whose keys the caller has hashed. With it, all keys come back as stored. */
export function requestsOf(
  instance: HostedInstance,
  limits: readonly CheckLimit[],
  hashed: readonly string[] | undefined,
): LimitRequest[] {
  const stored = (policy: string, key: string): string =>
    !hashed || hashed.includes(policy)
      ? key
      : (instance.engine.policies.find(policy)?.keys.fromCaller(key) ?? key);
  return limits.map(({ policy, key, cost, plan, parentKeys }) => ({
    policy: instance.policyNamed(policy),
    key: stored(policy, key),
    options: {
      cost,
      plan,
      parentKeys:
        parentKeys &&
        Object.fromEntries(Object.entries(parentKeys).map((pair) => [pair[0], stored(...pair)])),
    },
  }));
}
