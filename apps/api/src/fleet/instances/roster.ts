import { Injectable, type OnModuleInit } from '@nestjs/common';
import type { Hello, Policy } from '@spillway/contracts';
import { hash } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { hostname } from 'node:os';
import { batchesOf, Database, Identity, Jobs, Lifecycle, type Job } from '../../platform';
import { PolicyCatalog, PolicyHooks, storedPolicyIn } from '../../policies';
import { LiveStream, LostReporters } from '../../usage';
import type { FleetInstance, InstanceRecord } from './fleet-instance';
import { OtherReplicas } from './other-replicas';
import { RosterStore } from './roster.store';

/** How long an instance that has left is remembered. */
const REMEMBER_MS = 15 * 60_000;
/** Short-lived processes leave one record each. */
const MAX_DEPARTED = 10_000;
const CLOCK_SKEW_MS = 250;
const SAVE_INTERVAL_MS = 250;
const BEAT_INTERVAL_MS = { shared: 1000, embedded: 60_000 };
const TIDY_INTERVAL_MS = 60_000;

/**
 * Every instance of the fleet: this replica's from memory, and the others' through the database.
 * It emits `change` when one of this replica's comes, goes or confirms a version.
 */
@Injectable()
export class FleetRoster extends EventEmitter<{ change: [] }> implements OnModuleInit {
  private readonly here = new Map<string, InstanceRecord>();
  private readonly others: OtherReplicas;
  /** Oldest first. */
  private readonly departed = new Set<InstanceRecord>();
  private readonly declarations = new Map<string, Policy[]>();
  private readonly unsaved = new Map<string, InstanceRecord>();
  private readonly unsavedDeclarations = new Set<string>();
  private readonly reading: Job;

  constructor(
    private readonly store: RosterStore,
    private readonly catalog: PolicyCatalog,
    private readonly identity: Identity,
    private readonly live: LiveStream,
    private readonly lostReporters: LostReporters,
    hooks: PolicyHooks,
    private readonly database: Database,
    jobs: Jobs,
    lifecycle: Lifecycle,
  ) {
    super();
    this.setMaxListeners(0);
    this.others = new OtherReplicas(store, catalog, identity.replicaId, Boolean(database.embedded));
    hooks.onKeysSecret((policy) => store.hashParentKeys(policy));
    const beatMs = BEAT_INTERVAL_MS[database.embedded ? 'embedded' : 'shared'];
    jobs.every('roster-beat', beatMs, () => this.beat());
    this.reading = jobs.every('roster-read', beatMs, () => this.readOthers());
    jobs.every('roster-save', SAVE_INTERVAL_MS, () => this.save());
    jobs.every('roster-forget', TIDY_INTERVAL_MS, () => this.forget());
    jobs.everyOnOneReplica('roster-tidy', TIDY_INTERVAL_MS, () =>
      database.transaction(async (tx) =>
        lostReporters.add(tx, await store.deleteOlderThan(tx, REMEMBER_MS)),
      ),
    );
    lifecycle.onShutdown('flush', async () => {
      await this.save();
      await store.retire(identity.replicaId);
      await lostReporters.remove([identity.replicaId]);
    });
  }

  async onModuleInit(): Promise<void> {
    await this.beat();
    await this.readOthers();
  }

  join(hello: Hello, policies: Policy[], token: { id: string; name: string }): InstanceRecord {
    const { instanceId: id, service, host, pid, sdkVersion } = hello;
    const declaration = hash('sha256', JSON.stringify(policies));
    this.declarations.set(declaration, policies);
    this.unsavedDeclarations.add(declaration);
    const instance: InstanceRecord = {
      ...{ id, service, host, pid, sdkVersion, declaration },
      tokenId: token.id,
      tokenName: token.name,
      replica: this.identity.replicaId,
      declared: policies.map(({ name }) => name),
      connectedAtMs: Date.now(),
      status: 'connected',
      leftAtMs: null,
      appliedVersion: null,
      behindSinceMs: null,
    };
    this.departed.delete(this.here.get(id)!);
    this.here.set(id, instance);
    this.changed(instance);
    return instance;
  }

  refuse(instance: InstanceRecord, refusal: string): void {
    instance.refusal = refusal;
    this.leave(instance, 'refused');
  }

  leave(instance: InstanceRecord, status: Exclude<InstanceRecord['status'], 'connected'>): void {
    instance.status = status;
    instance.leftAtMs = Date.now();
    this.changed(instance);
    if (this.departed.add(instance).size > MAX_DEPARTED)
      this.drop(this.departed.values().next().value!);
  }

  changed(instance: InstanceRecord): void {
    if (this.here.get(instance.id) !== instance) return;
    this.unsaved.set(instance.id, instance);
    this.emit('change');
  }

  /** All but those that closed. Other replicas' are as of a moment ago, or as last known without the database. */
  async instances(): Promise<FleetInstance[]> {
    if (this.others.exist) await this.reading.runNow();
    const { state } = this.catalog;
    const policiesOf = new Map<string, string[]>();
    const listed: FleetInstance[] = [];
    for (const id of new Set([...this.here.keys(), ...this.others.instances.keys()])) {
      const instance = this.latest(id)!;
      const { status } = instance;
      if (status === 'closed') continue;
      const policies = policiesOf.get(instance.declaration) ?? state.withParents(instance.declared);
      policiesOf.set(instance.declaration, policies);
      // A replica that is behind has sent its instances nothing, and knows of no delay.
      const unapplied = policies
        .map((name) => state.require(name))
        .filter(({ changedVersion }) => changedVersion > (instance.appliedVersion ?? -1))
        .map(({ changedAtMs }) => Math.max(changedAtMs, instance.connectedAtMs));
      const isCurrent = unapplied.length === 0 && !instance.unapplied?.length;
      const behindSinceMs = isCurrent
        ? null
        : Math.min(instance.behindSinceMs ?? Infinity, ...unapplied);
      listed.push({ ...instance, status, policies, behindSinceMs, lostAtMs: instance.leftAtMs });
    }
    return listed;
  }

  /** The replicas that are running, this one included. */
  get replicas(): { id: string; host: string }[] {
    return this.others.running;
  }

  countElsewhere(policy: string): number {
    return this.others.followers.get(policy) ?? 0;
  }

  serviceOf(id: string): string | undefined {
    return this.latest(id)?.service;
  }

  /** The policies as the instance's code has them, but for a secret in `parent.key`. */
  async declarationOf({ declaration }: Pick<InstanceRecord, 'declaration'>): Promise<Policy[]> {
    const policies =
      this.declarations.get(declaration) ?? (await this.store.declaration(declaration));
    if (policies) this.declarations.set(declaration, policies);
    return policies?.map((policy) => storedPolicyIn(this.catalog.state, policy)) ?? [];
  }

  /** An instance that moved between replicas is known to both. */
  private latest(id: string): InstanceRecord | undefined {
    const [here, there] = [this.here.get(id), this.others.instances.get(id)];
    if (!here || !there) return here ?? there;
    // Replicas' clocks differ, so a lost connection must be clearly the later one to prevail.
    const rank = ({ status, connectedAtMs }: InstanceRecord): number =>
      connectedAtMs - (status === 'lost' ? CLOCK_SKEW_MS : 0);
    return rank(there) > rank(here) ? there : here;
  }

  private async beat(): Promise<void> {
    await this.store.beat(this.identity.replicaId, hostname());
    // Others take it for lost while it is frozen, or cut off from the database.
    await this.lostReporters.remove([this.identity.replicaId]);
  }

  private async readOthers(): Promise<void> {
    for (const { id } of await this.others.refresh((id) => this.latest(id))) {
      // The other replica's row has replaced this one's, and is the older one.
      const here = this.here.get(id);
      if (here && here.status !== 'lost' && this.latest(id) === here) this.unsaved.set(id, here);
    }
    const lost = this.others.newlySilent.map(({ id, seenAt }) => ({ id, seenAt, declared: null }));
    if (lost.length > 0) await this.database.transaction((tx) => this.lostReporters.add(tx, lost));
  }

  private async save(): Promise<void> {
    if (this.unsaved.size === 0) return;
    this.live.announce('instances');
    for (const digest of [...this.unsavedDeclarations]) {
      await this.store.saveDeclaration(digest, await this.declarationOf({ declaration: digest }));
      this.unsavedDeclarations.delete(digest);
    }
    for (const instances of batchesOf([...this.unsaved.values()])) {
      for (const { id } of instances) this.unsaved.delete(id);
      try {
        await this.store.save(instances);
        const heard = instances.filter(
          ({ status }) => status === 'connected' || status === 'closed',
        );
        if (heard.length > 0) await this.lostReporters.remove(heard.map(({ id }) => id));
      } catch (error) {
        for (const instance of instances) this.changed(instance);
        throw error;
      }
    }
  }

  private forget(): void {
    const cutoffMs = Date.now() - REMEMBER_MS;
    for (const instance of this.departed) if (instance.leftAtMs! < cutoffMs) this.drop(instance);
    this.others.forgetLeftBefore(cutoffMs);
    const needed = new Set([...this.here.values()].map(({ declaration }) => declaration));
    for (const digest of this.declarations.keys()) {
      if (!needed.has(digest) && !this.unsavedDeclarations.has(digest))
        this.declarations.delete(digest);
    }
  }

  private drop(instance: InstanceRecord): void {
    this.departed.delete(instance);
    if (this.here.get(instance.id) !== instance) return;
    this.here.delete(instance.id);
    this.unsaved.delete(instance.id);
  }
}
