import { Injectable } from '@nestjs/common';
import type { Recall } from '@spillway/contracts';
import { Broadcast, Jobs } from '../../platform';
import { PolicyCatalog, type CatalogChange } from '../../policies';
import { UsageIntake } from '../../usage';
import { FleetRoster } from '../instances/roster';
import type { RecallOrder } from '../ledger/entry-updater';
import { Ledger, RECALLS } from '../ledger/ledger';
import { ConnectionRefused } from './connection-refused';
import type { InstanceSession } from './session';
import { Snapshots, framesOfChange, type SyncFrames } from './sync-frames';
import { SendScheduler } from './send-scheduler';

const PEERS_INTERVAL_MS = 500;
/** A change goes to some hundreds of instances before the operator's reply, or their confirmations, get a turn. */
const PUSH_AT_ONCE_MS = 8;

/** The instances on this replica, and all that is pushed to them: policies, recalls, notices and peer counts. */
@Injectable()
export class Subscriptions {
  private readonly byInstance = new Map<string, InstanceSession>();
  private readonly byPolicy = new Map<string, Set<InstanceSession>>();
  private readonly snapshots = new Snapshots();
  /** By policy, the number of instances that its followers were last told. */
  private readonly toldPeers = new Map<string, number>();

  constructor(
    private readonly catalog: PolicyCatalog,
    private readonly roster: FleetRoster,
    private readonly scheduler: SendScheduler,
    ledger: Ledger,
    broadcast: Broadcast,
    intake: UsageIntake,
    jobs: Jobs,
  ) {
    catalog.subscribe((change) => this.push(change));
    broadcast.subscribe(RECALLS, (recalls) => this.recall(recalls));
    ledger.allowances.deliverWith((holder, notice) => {
      const connection = this.byInstance.get(holder)?.connection;
      // An instance that misses a notice gives its allowances up, and joins again.
      if (connection && !connection.isCongested) connection.send(notice);
      return connection !== undefined;
    });
    intake.attend(() => this.byPolicy.keys());
    jobs.every('peers', PEERS_INTERVAL_MS, () => this.tellPeers());
  }

  add(session: InstanceSession): void {
    const { id } = session.instance!;
    // The instance has given that connection up, though the server has not noticed yet.
    this.byInstance.get(id)?.connection.terminate();
    this.byInstance.set(id, session);
    this.sendSnapshot(session);
  }

  remove(session: InstanceSession): void {
    this.unfollow(session);
    const id = session.instance?.id ?? '';
    if (this.byInstance.get(id) === session) this.byInstance.delete(id);
  }

  /** How many connected instances use the policy, on all replicas. */
  peersOf(policy: string): number {
    return (this.byPolicy.get(policy)?.size ?? 0) + this.roster.countElsewhere(policy);
  }

  private sendSnapshot(session: InstanceSession): void {
    const { state } = this.catalog;
    const { declared } = session.instance!;
    if (declared.some((name) => !state.get(name))) {
      // The deletion and the hello crossed. Connecting again declares the policy anew.
      return session.end(new ConnectionRefused('goingAway', 'A declared policy was deleted'));
    }
    const policies = state.withParents(declared);
    this.unfollow(session);
    session.follow(policies);
    for (const policy of policies) {
      this.byPolicy.set(policy, (this.byPolicy.get(policy) ?? new Set()).add(session));
    }
    session.connection.send({
      type: 'peers',
      counts: policies.map((name) => [name, this.peersOf(name)]),
    });
    session.sync(this.snapshots.of(state, policies));
  }

  private unfollow(session: InstanceSession): void {
    for (const policy of session.followed) {
      const followers = this.byPolicy.get(policy);
      if (!followers?.delete(session) || followers.size > 0) continue;
      this.byPolicy.delete(policy);
      this.toldPeers.delete(policy);
    }
  }

  private push(change: CatalogChange): void {
    const { before, after } = change;
    const reshapes = (name: string): boolean =>
      !after.get(name) ||
      before.get(name)?.policy.perCustomer !== after.get(name)!.policy.perCustomer ||
      before.get(name)?.policy.parent?.policy !== after.get(name)!.policy.parent?.policy;
    const shared = new Map<string, SyncFrames>();
    for (const [session, policies] of this.followersOf(change.policies)) {
      if (policies.some(reshapes)) {
        this.sendSnapshot(session);
        continue;
      }
      const id = policies.join();
      if (!shared.has(id)) shared.set(id, framesOfChange(change, policies));
      session.sync(shared.get(id)!);
    }
    this.scheduler.runNow(PUSH_AT_ONCE_MS);
  }

  private recall(recalls: RecallOrder[]): void {
    const messages = new Map<InstanceSession, Recall>();
    for (const [holder, policy, key] of recalls) {
      const session = this.byInstance.get(holder);
      // The ledger repeats a recall that has no effect.
      if (!session || session.connection.isCongested) continue;
      if (!messages.has(session)) messages.set(session, { type: 'recall', keys: [] });
      messages.get(session)!.keys.push({ policy, key });
    }
    for (const [{ connection }, message] of messages) connection.send(message);
  }

  private tellPeers(): void {
    const changed = [...this.byPolicy.keys()].filter(
      (policy) => this.toldPeers.get(policy) !== this.peersOf(policy),
    );
    for (const policy of changed) this.toldPeers.set(policy, this.peersOf(policy));
    for (const [{ connection }, policies] of this.followersOf(changed)) {
      this.scheduler.add(() =>
        connection.send({
          type: 'peers',
          counts: policies.map((name) => [name, this.peersOf(name)]),
        }),
      );
    }
  }

  /** Each session that follows any of these policies, with those that it does. */
  private followersOf(policies: string[]): Map<InstanceSession, string[]> {
    const followers = new Map<InstanceSession, string[]>();
    for (const policy of policies) {
      for (const session of this.byPolicy.get(policy) ?? []) {
        const followed = followers.get(session);
        if (followed) followed.push(policy);
        else followers.set(session, [policy]);
      }
    }
    return followers;
  }
}
