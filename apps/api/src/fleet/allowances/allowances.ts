import type { Leave, LedgerMessage, Renewal } from '@spillway/contracts';
import { ALLOWANCE_LAPSE_US, UpdateFilter } from '@spillway/lease';
import { Gauge, type Registry } from 'prom-client';
import {
  Topic,
  type Broadcast,
  type Identity,
  type Job,
  type Jobs,
  type SharedRedis,
} from '../../platform';
import type { PolicyCatalog } from '../../policies';
import type { KeyedUpdate } from '../ledger/entry-updater';
import { isQuota } from '../ledger/quotas/is-quota';
import { BatchedTopic } from './batched-topic';
import { KeeperElection } from './keeper-election';
import { RunningKeeper, type KeeperParts } from './running-keeper';

const ELECTION_INTERVAL_MS = 500;
const VACANCY = new Topic('keeper-vacancy');

type FromHolder = [holder: string, message: Renewal | Leave];
type ToHolder = [holder: string, message: LedgerMessage];

/** False if the instance is not connected to this replica. */
export type Deliver = (...letter: ToHolder) => boolean;

export interface LedgerOwnership extends Omit<KeeperParts, 'send'> {
  /** The server that had the ledger before, if any, took all allowances back. */
  readonly wasSettled: boolean;
}

/**
 * Runs the fleet's keeper of allowances, on the one server or on one elected replica, and carries
 * messages between it, instances and entries. Any of those may be lost.
 */
export class Allowances {
  private readonly election: KeeperElection | undefined;
  private readonly elections: Job | undefined;
  private readonly updates: BatchedTopic<KeyedUpdate>;
  private readonly renewals: BatchedTopic<FromHolder>;
  private readonly notices: BatchedTopic<ToHolder>;
  private readonly filter = new UpdateFilter();
  private deliver: Deliver = () => false;
  private ownership: LedgerOwnership | undefined;
  private running: RunningKeeper | undefined;
  private isFirstClaim = false;
  private isHandingOver = false;
  /** After `handOver`: no instance holds an allowance from this server. */
  isSettled = false;

  constructor(
    private readonly broadcast: Broadcast,
    private readonly catalog: PolicyCatalog,
    identity: Identity,
    jobs: Jobs,
    redis: SharedRedis,
    registry: Registry,
  ) {
    this.updates = new BatchedTopic(broadcast, 'balance-updates', (update) =>
      this.tellKeeper(update),
    );
    this.renewals = new BatchedTopic(broadcast, 'renewals', (letter) => this.handToKeeper(letter));
    this.notices = new BatchedTopic(broadcast, 'notices', (letter) => this.deliver(...letter));
    if (redis.client) {
      this.election = new KeeperElection(redis, identity.replicaId);
      this.elections = jobs.every('keeper-election', ELECTION_INTERVAL_MS, () => this.campaign());
      broadcast.subscribe(VACANCY, () => this.elections!.runNow());
    }
    const gauge = (name: string, help: string, read: () => number): void => {
      const registers = [registry];
      const metric: Gauge = new Gauge({ name, help, registers, collect: () => metric.set(read()) });
    };
    gauge('spillway_allowance_keeper', 'Whether this replica gives out allowances.', () =>
      Number(this.running !== undefined),
    );
    gauge(
      'spillway_allowance_watched_keys',
      'Keys whose balances this replica pushes to instances.',
      () => this.running?.keeper.watchedKeys ?? 0,
    );
  }

  deliverWith(deliver: Deliver): void {
    this.deliver = deliver;
  }

  /** For when this server has taken the ledger. */
  async open(ownership: LedgerOwnership): Promise<void> {
    this.ownership = ownership;
    this.isFirstClaim = ownership.wasSettled;
    if (this.elections) await this.elections.runNow();
    else this.start(ownership.wasSettled ? 0 : ALLOWANCE_LAPSE_US);
  }

  close(): void {
    this.ownership = undefined;
    this.end();
  }

  /** For a clean stop, while instances can still answer. The next keeper then need not wait. */
  async handOver(): Promise<void> {
    this.isHandingOver = true;
    // A claim that is on its way would undo the release.
    await this.elections?.runNow();
    if (!this.running) return;
    this.isSettled = await this.running.settle();
    if (!this.election) return;
    this.end();
    await this.election.release(this.isSettled);
    this.broadcast.publish(VACANCY, undefined);
  }

  /** Whether the policy's entries must keep tokens back. A replica cannot know in time, so it always does. */
  covers(policy: string): boolean {
    return this.election !== undefined || (this.running?.keeper.covers(policy) ?? true);
  }

  /** For changes to entries that stand. */
  note(all: KeyedUpdate[]): void {
    const nowUs = this.ownership?.clock.nowUs() ?? 0;
    for (const keyed of all) {
      if (this.running) this.tellKeeper(keyed, nowUs);
      else if (this.election && this.filter.passes(keyed.update, nowUs))
        this.updates.publish(keyed);
    }
  }

  receive(holder: string, message: Renewal | Leave): void {
    if (message.type === 'renew') {
      // A survey would not find their keys, which are in the database.
      const { state } = this.catalog;
      message.policies &&= message.policies.filter((name) => !isQuota(state.get(name)?.policy));
    }
    const letter: FromHolder = [holder, message];
    if (this.running) this.handToKeeper(letter);
    else if (this.election) this.renewals.publish(letter);
  }

  private tellKeeper({ policy, key, update }: KeyedUpdate, nowUs = this.running?.nowUs()): void {
    this.running?.keeper.note(policy, key, update, nowUs!);
  }

  private handToKeeper([holder, message]: FromHolder): void {
    this.running?.keeper.receive(holder, message, this.running.nowUs());
  }

  private async campaign(): Promise<void> {
    if (!this.ownership || this.isHandingOver) return;
    const isFirst = this.isFirstClaim;
    this.isFirstClaim = false;
    // Redis's failures are logged where they happen, and the office lapses by itself.
    const elected = await this.election!.claim(isFirst).catch(() => 'unknown' as const);
    if (elected === 'unknown' || (elected?.kept && this.running)) return;
    this.end();
    if (elected && this.ownership) this.start(elected.waitUs);
  }

  private start(waitUs: number): void {
    const ownership = this.ownership!;
    const parts: KeeperParts = {
      ...ownership,
      isInOffice: () => ownership.isInOffice() && (this.election?.isWon ?? true),
      send: (...letter) => {
        if (!this.deliver(...letter) && this.election) this.notices.publish(letter);
      },
    };
    this.running = new RunningKeeper(parts, waitUs);
  }

  private end(): void {
    this.running?.end();
    this.running = undefined;
  }
}
