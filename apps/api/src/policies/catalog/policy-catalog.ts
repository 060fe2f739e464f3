import { Injectable, type OnModuleInit } from '@nestjs/common';
import {
  identityOf,
  unitOf,
  type CustomerChange,
  type Edit,
  type OverrideChange,
  type Policy,
  type Unit,
} from '@spillway/contracts';
import { Gauge, Registry } from 'prom-client';
import {
  batchesOf,
  Broadcast,
  Database,
  Jobs,
  Lifecycle,
  Logger,
  Problem,
  Topic,
  visitAll,
  type Job,
} from '../../platform';
import { CatalogState } from './catalog-state';
import { ChangeLogStore, type ChangeHeader, type UnreadChange } from './change-log.store';
import { CheckpointStore } from './checkpoint.store';
import { fieldsOfCustomer } from './customer-tree';
import {
  customerEditsOf,
  editsOf,
  OF_CUSTOMERS,
  type LoggedChange,
  type LoggedPolicyChange,
} from './logged-change';
import { unstamped } from './stored-override';

const POLL_MS = 1000;
const CHECKPOINT_MS = 1000;

const committed = new Topic<number>('policies');

/** One step from a version to the next. */
export interface CatalogChange {
  version: number;
  /** The names of the policies that it touched. A change to customers touches every `perCustomer` one. */
  policies: string[];
  before: CatalogState;
  after: CatalogState;
  /** For these policies, or with none named for all. Each edit is made when it is asked for, and holds at most a batch. */
  edits(...policies: string[]): Iterable<Edit>;
}

/** This replica's copy of every policy and override. It follows the change log, version by version. */
@Injectable()
export class PolicyCatalog implements OnModuleInit {
  /** The policies that have had a call that cost other than one token. Usage keeps it up to date. */
  readonly withVaryingCosts = new Set<string>();
  private current = new CatalogState(0, new Map());
  /** Of the change that led to `current`, once known. */
  private currentId: string | undefined;
  private readonly listeners = new Set<(change: CatalogChange) => void>();
  private readonly checkpointing: Job;
  private lastCatchUp: Promise<unknown> = Promise.resolve();
  private hasStarted = false;
  private nextCatchUp: Promise<void> | undefined;

  constructor(
    private readonly database: Database,
    private readonly log: ChangeLogStore,
    private readonly checkpoint: CheckpointStore,
    private readonly broadcast: Broadcast,
    private readonly lifecycle: Lifecycle,
    private readonly logger: Logger,
    jobs: Jobs,
    registry: Registry,
  ) {
    const poll = jobs.every('catalog', POLL_MS, () => this.catchUp());
    // Following the log from version 0 while the checkpoint loads would mix the two.
    broadcast.subscribe(
      committed,
      (version) => this.hasStarted && version > this.current.version && poll.runNow(),
    );
    this.checkpointing = jobs.everyOnOneReplica('checkpoint', CHECKPOINT_MS, (signal) =>
      checkpoint.advanceTo(this.current.version, signal),
    );

    const gauge = (name: string, help: string, read: () => number): Gauge =>
      new Gauge({
        name,
        help,
        registers: [registry],
        collect(): void {
          this.set(read());
        },
      });
    gauge(
      'spillway_catalog_version',
      'The version of the policies that this replica serves.',
      () => this.current.version,
    );
    gauge(
      'spillway_checkpoint_version',
      'The version up to which this replica has written the tables of policies and overrides.',
      () => checkpoint.knownVersion,
    );
    gauge('spillway_policies', 'Policies.', () => this.current.size);
    gauge('spillway_customers', 'Customers.', () => this.current.customers.size);
    gauge('spillway_overrides', 'Overrides of all policies.', () =>
      this.current.all().reduce((total, { overrides }) => total + overrides.size, 0),
    );
  }

  async onModuleInit(): Promise<void> {
    const loaded = this.checkpoint.load().then((state) => (this.current = state));
    this.lastCatchUp = loaded;
    this.hasStarted = true;
    await loaded;
    await this.catchUp();
  }

  /** What a policy's limits count, for wording them. */
  readonly unitOf = (policy: Policy): Unit =>
    this.withVaryingCosts.has(policy.name) ? 'token' : unitOf(policy);

  /** At once. A change made through another replica may take a moment to arrive. */
  get state(): CatalogState {
    return this.current;
  }

  /** With every change that was acknowledged before this call, by any replica. */
  async fresh(): Promise<CatalogState> {
    // Nothing else can write to the embedded database.
    if (!this.database.embedded) await this.catchUp();
    return this.current;
  }

  /** The listener is called once for each version, in order, as `state` becomes it. */
  subscribe(listener: (change: CatalogChange) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  /** For a change that this replica has just committed, and the state that it leads to. */
  announce(id: string, change: LoggedChange, after: CatalogState): void {
    this.install(id, change, after);
    this.broadcast.publish(committed, change.version);
    // A start replays what the checkpoint lacks, which for an import is slow.
    if (change.policies.some(({ parts }) => parts.length > 1)) void this.checkpointing.runNow();
  }

  /** Resolves after a read of the log that began after this call. Waiting calls share one. */
  catchUp(): Promise<void> {
    this.nextCatchUp ??= this.lastCatchUp.then(() => {
      this.nextCatchUp = undefined;
      return this.followLog();
    });
    this.lastCatchUp = this.nextCatchUp.catch(() => {});
    return this.nextCatchUp;
  }

  private async followLog(): Promise<void> {
    for (;;) {
      const changes = await this.nextChanges();
      if (changes.length === 0) return;
      for (const unread of changes) {
        const before = this.current;
        if (unread.version <= before.version) continue;
        const header = unread.header();
        const change = await this.read(header, before);
        this.install(header.id, change, await before.after(change));
      }
    }
  }

  /**
   * A database that fails over to a standby, or is restored, may have lost changes that this replica
   * holds. Following its log from here would then mix two histories.
   */
  private async nextChanges(): Promise<UnreadChange[]> {
    const { current, currentId } = this;
    const { id, next } = await this.log.after(current.version);
    const isOurs = id
      ? id === (currentId ?? id)
      : current.version === 0 || next[0]?.version === current.version + 1;
    if (this.current === current) this.currentId ??= id;
    if (isOurs) return next;
    const reason = `The database no longer has the change that made version ${current.version}, as after a failover or a restore`;
    this.lifecycle.fail(reason);
    throw new Problem(503, `${reason}. This server is stopping, to start again from what is there`);
  }

  private async read(header: ChangeHeader, before: CatalogState): Promise<LoggedChange> {
    const change = await this.log.withParts(header);
    for (const policy of change.policies) {
      const isIncomplete =
        policy.parts.length > 0 && (await this.log.hasErasedPart(header.id, policy.name));
      if (isIncomplete) await this.recoverErased(policy, before);
    }
    if (change.customerParts.length > 0 && (await this.log.hasErasedPart(header.id, OF_CUSTOMERS)))
      await this.recoverErasedCustomers(change, before);
    return change;
  }

  /**
   * A key was erased from the log before this replica read the deletion of its overrides. The
   * checkpoint is past that deletion by then, so they are among those that it no longer has.
   */
  private async recoverErased(change: LoggedPolicyChange, before: CatalogState): Promise<void> {
    const remaining = (await this.checkpoint.loadOverrides(change.name)).get(change.name);
    const deleted: OverrideChange[] = [];
    await visitAll(before.get(change.name)?.overrides.rules() ?? [], (override) => {
      if (!remaining?.get(identityOf(override)))
        deleted.push({ before: unstamped(override), after: null });
    });
    change.parts = [...batchesOf(deleted)]
      .map((slice) => JSON.stringify(slice))
      .concat(change.parts);
  }

  private async recoverErasedCustomers(change: LoggedChange, before: CatalogState): Promise<void> {
    const remaining = await this.checkpoint.loadCustomers();
    const deleted: CustomerChange[] = [];
    await visitAll(before.customers.inOrder(), (customer) => {
      if (!remaining.get(customer.id))
        deleted.push({ before: fieldsOfCustomer(customer), after: null });
    });
    change.customerParts.unshift(...[...batchesOf(deleted)].map((batch) => JSON.stringify(batch)));
  }

  private install(id: string, change: LoggedChange, after: CatalogState): void {
    const before = this.current;
    // The writer and the poll may both arrive with the same version.
    if (change.version <= before.version) return;
    this.current = after;
    this.currentId = id;
    const byName = new Map(change.policies.map((policy) => [policy.name, [policy]]));
    const ofCustomers = change.customerParts.length > 0 ? after.perCustomer() : [];
    const policies = [
      ...new Set([...byName.keys(), ...ofCustomers.map(({ policy }) => policy.name)]),
    ];
    const announced: CatalogChange = {
      version: change.version,
      policies,
      before,
      after,
      *edits(...named) {
        const names = named.length > 0 ? named : policies;
        yield* editsOf(
          change,
          names.flatMap((name) => byName.get(name) ?? []),
        );
        if (names.some((name) => after.get(name)?.customers)) yield* customerEditsOf(change);
      },
    };
    for (const listener of this.listeners) {
      try {
        listener(announced);
      } catch (err) {
        this.logger.error({ err, version: change.version }, 'A listener to policy changes failed');
      }
    }
  }
}
