import { Injectable, type OnModuleInit } from '@nestjs/common';
import type { Hello, Policy } from '@spillway/contracts';
import { hash } from 'node:crypto';
import { EventEmitter } from 'node:events';
import { hostname } from 'node:os';
import { batchesOf, Database, Identity, Jobs, Lifecycle, type Job } from '../../platform';
import { PolicyCatalog } from '../../policies';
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
    database: Database,
    jobs: Jobs,
    lifecycle: Lifecycle,
  ) {
    super();
    this.setMaxListeners(0);
    this.others = new OtherReplicas(store, catalog, identity.replicaId, Boolean(database.embedded));
    const beatMs = BEAT_INTERVAL_MS[database.embedded ? 'embedded' : 'shared'];
    jobs.every('roster-beat', beatMs, () => store.beat(identity.replicaId, hostname()));
    this.reading = jobs.every('roster-read', beatMs, () => this.readOthers());
    jobs.every('roster-save', SAVE_INTERVAL_MS, () => this.save());
    jobs.every('roster-forget', TIDY_INTERVAL_MS, () => this.forget());
    jobs.everyOnOneReplica('roster-tidy', TIDY_INTERVAL_MS, () =>
      database.transaction(async (tx) =>
        lostReporters.add(tx, await store.deleteOlderThan(tx, REMEMBER_MS)),
      ),
    );
    lifecycle.onShutdown('flush', () => this.save().then(() => store.retire(identity.replicaId)));
  }

  async onModuleInit(): Promise<void> {
    await this.store.beat(this.identity.replicaId, hostname());
    await this.readOthers();
  }

  join(hello: Hello, policies: Policy[], token: { id: string; name: string }): InstanceRecord {
    const { instanceId: id, service, host, pid, sdkVersion } = hello;
    const declaration = hash('sha256', JSON.stringify(policies));
    this.declarations.set(declaration, policies);
    this.unsavedDeclarations.add(declaration);
    const member: InstanceRecord = {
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
    this.here.set(id, member);
    this.changed(member);
    return member;
  }

  refuse(member: InstanceRecord, refusal: string): void {
    member.refusal = refusal;
    this.leave(member, 'refused');
  }

  leave(member: InstanceRecord, status: Exclude<InstanceRecord['status'], 'connected'>): void {
    member.status = status;
    member.leftAtMs = Date.now();
    this.changed(member);
    if (this.departed.add(member).size > MAX_DEPARTED)
      this.drop(this.departed.values().next().value!);
  }

  changed(member: InstanceRecord): void {
    if (this.here.get(member.id) !== member) return;
    this.unsaved.set(member.id, member);
    this.emit('change');
  }

  /** All but those that closed. Other replicas' are as of a moment ago, or as last known without the database. */
  async members(): Promise<FleetInstance[]> {
    if (this.others.exist) await this.reading.runNow();
    const { state } = this.catalog;
    const policiesOf = new Map<string, string[]>();
    const listed: FleetInstance[] = [];
    for (const id of new Set([...this.here.keys(), ...this.others.members.keys()])) {
      const member = this.latest(id)!;
      const { status } = member;
      if (status === 'closed') continue;
      const policies = policiesOf.get(member.declaration) ?? state.withParents(member.declared);
      policiesOf.set(member.declaration, policies);
      // A replica that is behind has sent its instances nothing, and knows of no delay.
      const unapplied = policies
        .map((name) => state.require(name))
        .filter(({ changedVersion }) => changedVersion > (member.appliedVersion ?? -1))
        .map(({ changedAtMs }) => Math.max(changedAtMs, member.connectedAtMs));
      const isCurrent = unapplied.length === 0 && !member.unapplied?.length;
      const behindSinceMs = isCurrent
        ? null
        : Math.min(member.behindSinceMs ?? Infinity, ...unapplied);
      listed.push({ ...member, status, policies, behindSinceMs, lostAtMs: member.leftAtMs });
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

  /** The policies as the instance's code has them. */
  async declarationOf({ declaration }: Readonly<InstanceRecord>): Promise<Policy[]> {
    const policies =
      this.declarations.get(declaration) ?? (await this.store.declaration(declaration));
    if (policies) this.declarations.set(declaration, policies);
    return policies ?? [];
  }

  /** An instance that moved between replicas is known to both. */
  private latest(id: string): InstanceRecord | undefined {
    const [here, there] = [this.here.get(id), this.others.members.get(id)];
    if (!here || !there) return here ?? there;
    // Replicas' clocks differ, so a lost connection must be clearly the later one to prevail.
    const rank = ({ status, connectedAtMs }: InstanceRecord): number =>
      connectedAtMs - (status === 'lost' ? CLOCK_SKEW_MS : 0);
    return rank(there) > rank(here) ? there : here;
  }

  private async readOthers(): Promise<void> {
    for (const { id } of await this.others.refresh((id) => this.latest(id))) {
      // The other replica's row has replaced this one's, and is the older one.
      const here = this.here.get(id);
      if (here && here.status !== 'lost' && this.latest(id) === here) this.unsaved.set(id, here);
    }
  }

  private async save(): Promise<void> {
    if (this.unsaved.size === 0) return;
    this.live.announce('instances');
    for (const digest of [...this.unsavedDeclarations]) {
      await this.store.saveDeclaration(digest, this.declarations.get(digest)!);
      this.unsavedDeclarations.delete(digest);
    }
    for (const members of batchesOf([...this.unsaved.values()])) {
      for (const { id } of members) this.unsaved.delete(id);
      try {
        await this.store.save(members);
        await this.lostReporters.remove(members.map(({ id }) => id));
      } catch (error) {
        for (const member of members) this.changed(member);
        throw error;
      }
    }
  }

  private forget(): void {
    const cutoffMs = Date.now() - REMEMBER_MS;
    for (const member of this.departed) if (member.leftAtMs! < cutoffMs) this.drop(member);
    this.others.forgetLeftBefore(cutoffMs);
    const needed = new Set([...this.here.values()].map(({ declaration }) => declaration));
    for (const digest of this.declarations.keys()) {
      if (!needed.has(digest) && !this.unsavedDeclarations.has(digest))
        this.declarations.delete(digest);
    }
  }

  private drop(member: InstanceRecord): void {
    this.departed.delete(member);
    if (this.here.get(member.id) !== member) return;
    this.here.delete(member.id);
    this.unsaved.delete(member.id);
  }
}
