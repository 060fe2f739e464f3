import * as digests from '@spillway/contracts/keys';
import { Engine, type FleetSlots, type LivePolicy } from '@spillway/engine';
import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import type { Logger } from '../../platform';
import type { CatalogChange, PolicyCatalog } from '../../policies';
import type { UsageIntake } from '../../usage';
import type { Ledger } from '../ledger/ledger';
import { CheckReporter } from './check-reporter';
import { MAX_KEYS, ServerLeases } from './server-leases';

export interface HostedInstanceParts {
  readonly catalog: PolicyCatalog;
  readonly ledger: Ledger;
  readonly intake: UsageIntake;
  readonly fleetSlots: FleetSlots;
  readonly logger: Logger;
}

/**
 * The limiter that this server runs for one service that cannot embed the SDK. Its callers are not
 * processes of the fleet, so `instance` scope is one bucket for them all, and only fleet-wide slots hold.
 */
export class HostedInstance {
  readonly id = randomUUID();
  readonly engine: Engine;
  readonly leases: ServerLeases;
  readonly reporter: CheckReporter;
  /** How many rounds of upkeep have passed since its last use. */
  idleRounds = 0;
  private readonly catalog: PolicyCatalog;

  constructor(service: string, parts: HostedInstanceParts) {
    const { catalog, ledger, intake, fleetSlots, logger } = parts;
    const source = { id: this.id, service, host: `the server ${hostname()}` };
    this.catalog = catalog;
    this.leases = new ServerLeases(this.id, ledger);
    this.reporter = new CheckReporter(source, intake, ledger.clock, logger);
    this.engine = new Engine({
      clock: ledger.clock,
      timers: globalThis,
      digests,
      catalog: (name) => catalog.state.get(name),
      holder: this.leases.holder,
      leasesEveryScope: true,
      fleetSlots,
      callersRelease: true,
      maxKeys: MAX_KEYS,
      onFrame: (frame) => this.reporter.add(frame),
    });
  }

  /** Whether closing it would lose a waiting call, spending or usage. */
  get isBusy(): boolean {
    const hasQueue = this.engine.policies.all().some(({ queues }) => queues.size > 0);
    return hasQueue || !this.leases.holder.isSettled || !this.reporter.isIdle;
  }

  /** Throws a 404 if the catalog has no such policy. */
  policyNamed(name: string): LivePolicy {
    this.catalog.state.require(name);
    return this.engine.policies.find(name)!;
  }

  follow(change: CatalogChange): void {
    const [edit] = change.edits();
    if (edit?.op === 'refill') this.engine.policies.apply([edit]);
    else this.engine.policies.reload(change.policies);
  }

  /** The key's entry in the ledger was changed directly, so its next call must ask. */
  refreshKey(policy: string, key: string): void {
    this.leases.holder.policy(policy).find(key)?.distrust();
    this.engine.policies.find(policy)?.queueOf(key)?.wake();
  }

  async close(): Promise<void> {
    this.engine.policies.closeFrames();
    this.engine.stop();
    await Promise.all([this.leases.close(), this.reporter.send()]);
  }
}
