import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { toMicroseconds } from '@spillway/bucket';
import { limitsOf, type BatchCall, type RepeatedRefusal } from '@spillway/contracts';
import * as digests from '@spillway/contracts/keys';
import {
  Engine,
  InvalidCall,
  type Decision,
  type LivePolicy,
  type PendingDecision,
  type PolicySet,
} from '@spillway/engine';
import { assertMayUsePolicy, assertRole, mayUsePolicy, type Actor } from '../../access';
import { Lifecycle, Problem } from '../../platform';
import { PolicyCatalog, type CatalogChange } from '../../policies';
import { Subscriptions } from '../connections/subscriptions';
import { FleetRoster } from '../instances/roster';
import { Ledger } from '../ledger/ledger';
import { Pauses } from '../pauses/pauses';
import { ServerSlots } from '../slots/server-slots';
import { CheckReporter } from './check-reporter';
import { MAX_KEYS, ServerLeases } from './server-leases';

const HOLD_MS = 60_000;

/** Runs a step of the engine, whose complaint about a call is then the caller's 400. */
export function asProblem<Result>(step: () => Result): Result {
  try {
    return step();
  } catch (error) {
    throw error instanceof InvalidCall ? Problem.invalidField(error.field, error.fault) : error;
  }
}

/**
 * Decides calls for services that cannot embed the SDK. They are not processes of the fleet, so in
 * `instance` scope all of them together count as one, and only fleet-wide slots hold.
 */
@Injectable()
export class CheckService implements OnApplicationBootstrap {
  private readonly engine: Engine;

  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly ledger: Ledger,
    private readonly subscriptions: Subscriptions,
    private readonly roster: FleetRoster,
    private readonly pauses: Pauses,
    leases: ServerLeases,
    slots: ServerSlots,
    reporter: CheckReporter,
    lifecycle: Lifecycle,
  ) {
    this.engine = new Engine({
      clock: ledger.clock,
      timers: globalThis,
      digests,
      catalog: (name) => catalog.state.get(name),
      holder: leases.holder,
      leasesEveryScope: true,
      fleetSlots: slots.holder,
      callersRelease: true,
      maxKeys: MAX_KEYS,
      onFrame: (frame) => reporter.add(frame),
    });
    catalog.subscribe((change) => this.follow(change));
    lifecycle.onShutdown('connections', () => this.engine.endWaiting());
    lifecycle.onShutdown('flush', () => {
      this.engine.policies.closeFrames();
      this.engine.stop();
    });
  }

  onApplicationBootstrap(): void {
    this.engine.replacePauses(this.pauses.of());
    this.pauses.subscribe((pause) => this.engine.followPause(...pause));
  }

  get policies(): PolicySet {
    return this.engine.policies;
  }

  /** Charges every limit of the call or none. */
  async check(call: BatchCall, actor: Actor): Promise<Decision | PendingDecision> {
    const { storedKeys, priority, tenant, maxWait, horizonMs, hold: holdMs = HOLD_MS } = call;
    // A service that could name a bucket by its hash could spend it without knowing the secret.
    if (storedKeys) assertRole(actor, 'operator');
    const limits = limitsOf(call);
    for (const { policy } of limits) assertMayUsePolicy(actor, policy);
    this.ledger.requireStore();
    if (limits.some(({ policy }) => !this.catalog.state.get(policy))) await this.catalog.fresh();

    const requests = limits.map((limit) => ({
      policy: this.policyNamed(limit.policy),
      key: limit.key,
      options: limit,
    }));
    const { policy, key, options } = requests[0]!;
    if (requests.length === 1 && !storedKeys && horizonMs === undefined) {
      const { cost, plan, parentKeys } = options;
      const all = { cost, plan, parentKeys, priority, tenant, maxWait, holdMs };
      return asProblem(() => this.engine.take(policy, key, all));
    }
    const horizonUs =
      horizonMs === null ? policy.maxWaitUs : horizonMs && toMicroseconds(horizonMs);
    return asProblem(() =>
      this.engine.takeAll(requests, { priority, tenant, maxWait, holdMs, horizonUs, storedKeys }),
    );
  }

  /** Counts the calls that a remote limiter refused from memory. One that no longer fits its policy is dropped. */
  countRefusals(
    { policy: name, key: given, plan, cost, reason, calls }: RepeatedRefusal,
    actor: Actor,
  ): void {
    const policy = mayUsePolicy(actor, name) && this.engine.policies.find(name);
    if (!policy || (typeof cost === 'string' && !Object.hasOwn(policy.current.costs, cost))) return;
    const nowUs = this.ledger.clock.nowUs();
    const key = policy.keys.fromCaller(given);
    const terms = policy.rules.limits.of(key, plan, nowUs);
    const tokens = policy.costOf(cost);
    for (let call = 0; call < calls; call++)
      policy.meter.reject(key, terms, reason, tokens, 0, nowUs);
  }

  private policyNamed(name: string): LivePolicy {
    this.catalog.state.require(name);
    const policy = this.engine.policies.find(name)!;
    this.countInstances(policy);
    return policy;
  }

  /** An outage's share is divided by this. */
  private countInstances({ name, current: { scope, parent } }: LivePolicy): void {
    const { policies } = this.engine;
    const peers = scope === 'fleet' ? this.subscriptions.peersOf(name) : 0;
    policies.setInstances(name, peers + this.roster.replicas.length);
    const above = parent && policies.find(parent.policy);
    if (above) this.countInstances(above);
  }

  private follow(change: CatalogChange): void {
    const [edit] = change.edits();
    if (edit?.op === 'refill') this.engine.policies.apply([edit]);
    else this.engine.policies.reload(change.policies);
  }
}
