import { Injectable } from '@nestjs/common';
import { Broadcast, Jobs, Lifecycle, Logger } from '../../platform';
import { PolicyCatalog } from '../../policies';
import { UsageIntake } from '../../usage';
import { Subscriptions } from '../connections/subscriptions';
import { FleetRoster } from '../instances/roster';
import { Ledger, RECALLS } from '../ledger/ledger';
import { PausesService } from '../pauses/pauses';
import { ServerSlots } from '../slots/server-slots';
import { HostedInstance, type HostedInstanceParts } from './hosted-instance';

/** Callers choose the names. Past this many in use on one replica, the rest share `OTHER_SERVICES`. */
export const MAX_SERVICES = 50;
const OTHER_SERVICES = 'other';
const UPKEEP_MS = 500;
const IDLE_ROUNDS = (10 * 60_000) / UPKEEP_MS;

/** An instance for each service that calls this replica, so that usage tells the services apart. */
@Injectable()
export class HostedInstances {
  private readonly byService = new Map<string, HostedInstance>();
  private readonly parts: HostedInstanceParts;

  constructor(
    private readonly subscriptions: Subscriptions,
    private readonly roster: FleetRoster,
    private readonly pauses: PausesService,
    private readonly lifecycle: Lifecycle,
    catalog: PolicyCatalog,
    ledger: Ledger,
    intake: UsageIntake,
    slots: ServerSlots,
    broadcast: Broadcast,
    jobs: Jobs,
    logger: Logger,
  ) {
    this.parts = { catalog, ledger, intake, fleetSlots: slots.holder, logger };
    const instances = this.byService;
    catalog.subscribe((change) => instances.forEach((instance) => instance.follow(change)));
    pauses.subscribe((pause) => instances.forEach(({ engine }) => engine.followPause(...pause)));
    broadcast.subscribe(RECALLS, (recalls) => {
      for (const { id, leases } of instances.values()) {
        const own = recalls.filter(([holder]) => holder === id);
        if (own.length > 0) leases.recall(own.map(([, policy, key]) => ({ policy, key })));
      }
    });
    jobs.every('hosted-instances', UPKEEP_MS, () => this.keepUp());
    lifecycle.onShutdown('connections', () =>
      instances.forEach(({ engine }) => engine.endWaiting()),
    );
    lifecycle.onShutdown('flush', () => Promise.all(this.all().map((each) => each.close())));
  }

  all(): HostedInstance[] {
    return [...this.byService.values()];
  }

  of(service: string): HostedInstance {
    const instance = this.byService.get(service) ?? this.start(service);
    instance.idleRounds = 0;
    return instance;
  }

  private start(service: string): HostedInstance {
    if (this.byService.size >= MAX_SERVICES && service !== OTHER_SERVICES)
      return this.of(OTHER_SERVICES);
    const instance = new HostedInstance(service, this.parts);
    instance.engine.replacePauses(this.pauses.of());
    if (this.lifecycle.stopping) instance.engine.endWaiting();
    this.byService.set(service, instance);
    return instance;
  }

  private keepUp(): void {
    for (const [service, instance] of this.byService) {
      // Not awaited, since a job that waits out a database outage would hold up a stop.
      void instance.reporter.send();
      if (++instance.idleRounds < IDLE_ROUNDS || instance.isBusy) continue;
      this.byService.delete(service);
      void instance.close();
    }
    this.countInstances();
  }

  /** An outage's share is divided by this. Each replica is taken to host as many as this one. */
  private countInstances(): void {
    const sets = this.all().map(({ engine }) => engine.policies);
    const hosted = new Map<string, number>();
    for (const { name } of sets.flatMap((set) => set.all()))
      hosted.set(name, (hosted.get(name) ?? 0) + 1);
    for (const policies of sets) {
      for (const { name, current } of policies.all()) {
        const peers = current.scope === 'fleet' ? this.subscriptions.peersOf(name) : 0;
        policies.setInstances(name, peers + hosted.get(name)! * this.roster.replicas.length);
      }
    }
  }
}
