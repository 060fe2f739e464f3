import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import type { CheckRequest } from '@spillway/contracts';
import * as digests from '@spillway/contracts/keys';
import {
  Engine,
  InvalidCall,
  type Decision,
  type LivePolicy,
  type PendingDecision,
} from '@spillway/engine';
import { assertMayUsePolicy, assertRole, type Actor } from '../../access';
import { Lifecycle, Problem } from '../../platform';
import { PolicyCatalog, type CatalogChange } from '../../policies';
import { Subscriptions } from '../connections/subscriptions';
import { FleetRoster } from '../instances/roster';
import { Ledger } from '../ledger/ledger';
import { Pauses } from '../pauses/pauses';
import { CheckReporter } from './check-reporter';
import { MAX_KEYS, ServerLeases } from './server-leases';

/**
 * Decides calls for services that cannot embed the SDK. They are not processes of the fleet, so in
 * `instance` scope all of them together count as one, and `maxConcurrent` does not hold.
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

  async check(request: CheckRequest, actor: Actor): Promise<Decision | PendingDecision> {
    const { key, storedKeys } = request;
    // A service that could name a bucket by its hash could spend it without knowing the secret.
    if (storedKeys) assertRole(actor, 'operator');
    const policy = await this.policyFor(request.policy, actor);
    try {
      return storedKeys
        ? this.engine.takeAll([{ policy, key, options: request }], { storedKeys })
        : this.engine.take(policy, key, request);
    } catch (error) {
      throw error instanceof InvalidCall ? Problem.invalidField(error.field, error.fault) : error;
    }
  }

  /** Charges every limit or none. */
  async checkAll(
    limits: readonly { policy: string; key: string; cost: number }[],
    actor: Actor,
  ): Promise<Decision | PendingDecision> {
    const requests = [];
    for (const { policy, key, cost } of limits) {
      requests.push({ policy: await this.policyFor(policy, actor), key, options: { cost } });
    }
    return this.engine.takeAll(requests);
  }

  private async policyFor(name: string, actor: Actor): Promise<LivePolicy> {
    assertMayUsePolicy(actor, name);
    this.ledger.requireStore();
    if (!this.catalog.state.get(name)) (await this.catalog.fresh()).require(name);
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
