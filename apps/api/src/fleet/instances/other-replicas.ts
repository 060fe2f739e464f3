import type { PolicyCatalog } from '../../policies';
import type { InstanceRecord } from './fleet-instance';
import type { Replica, RosterStore } from './roster.store';

const DEAD_AFTER_MS = 5000;

/** A mirror of what other replicas, and earlier runs of this server, have stored of their instances. */
export class OtherReplicas {
  readonly instances = new Map<string, InstanceRecord>();
  /** This replica too. */
  running: Replica[] = [];
  /** Those that the last refresh was the first to find silent: stopped without a goodbye, or frozen. */
  newlySilent: Replica[] = [];
  /** By policy, how many instances that are connected to the others use it. */
  followers = new Map<string, number>();
  /** As their replicas last stored them, which holds again if one that seemed dead was only frozen. */
  private readonly stored = new Map<string, InstanceRecord>();
  private silentIds = new Set<string>();
  private readAt = new Date(0);

  constructor(
    private readonly store: RosterStore,
    private readonly catalog: PolicyCatalog,
    private readonly replicaId: string,
    private readonly isAlone: boolean,
  ) {}

  /** Returns the instances that changed. `latestOf` says which record of an instance is the newest. */
  async refresh(latestOf: (id: string) => InstanceRecord | undefined): Promise<InstanceRecord[]> {
    const { replicas, readAt } = await this.store.replicas();
    const changed = await this.store.changedElsewhere(this.replicaId, this.readAt);
    this.readAt = readAt ?? this.readAt;
    for (const instance of changed) this.stored.set(instance.id, instance);

    const isRunning = ({ id, silentMs }: Replica): boolean =>
      id === this.replicaId || (!this.isAlone && silentMs < DEAD_AFTER_MS);
    this.running = replicas.filter(isRunning);
    const silent = replicas.filter((replica) => !isRunning(replica));
    this.newlySilent = silent.filter(({ id }) => !this.silentIds.has(id));
    this.silentIds = new Set(silent.map(({ id }) => id));
    const byId = new Map(replicas.map((replica) => [replica.id, replica]));
    const connected = new Map<string, { declared: string[]; count: number }>();
    for (const instance of this.stored.values()) {
      const { id, status, declaration, declared } = instance;
      const replica = byId.get(instance.replica);
      if (status === 'connected' && !(replica && isRunning(replica))) {
        const leftAtMs = this.instances.get(id)?.leftAtMs ?? Date.now() - (replica?.silentMs ?? 0);
        this.instances.set(id, { ...instance, status: 'lost', leftAtMs });
        continue;
      }
      this.instances.set(id, instance);
      if (status !== 'connected' || latestOf(id) !== instance) continue;
      connected.set(declaration, { declared, count: (connected.get(declaration)?.count ?? 0) + 1 });
    }

    this.followers = new Map();
    for (const { declared, count } of connected.values()) {
      for (const policy of this.catalog.state.withParents(declared)) {
        this.followers.set(policy, (this.followers.get(policy) ?? 0) + count);
      }
    }
    return changed;
  }

  get exist(): boolean {
    return this.running.length > 1;
  }

  forgetLeftBefore(cutoffMs: number): void {
    for (const { id, leftAtMs } of this.instances.values()) {
      if (leftAtMs === null || leftAtMs >= cutoffMs) continue;
      this.instances.delete(id);
      this.stored.delete(id);
    }
  }
}
