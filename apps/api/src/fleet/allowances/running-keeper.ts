import type { LedgerMessage } from '@spillway/contracts';
import {
  AllowanceKeeper,
  applyCommand,
  type KeeperHost,
  type BalanceUpdate,
  type KeeperCommand,
  type VisitResult,
} from '@spillway/lease';
import { LeaseTimer } from '@spillway/lease/timer';
import { setTimeout as sleep } from 'node:timers/promises';
import type { LedgerClock } from '../ledger/clock';
import type { LedgerStores } from '../ledger/ledger-stores';

/** Instances that answer at all do so within this. */
const SETTLE_PATIENCE_MS = 500;

export interface KeeperParts {
  readonly clock: LedgerClock;
  readonly stores: LedgerStores;
  /** False once another server may be running a keeper. This one then says and frees nothing. */
  isInOffice(): boolean;
  send(holder: string, message: LedgerMessage): void;
}

/** Gives the fleet's one keeper its timer, and its ways to instances and entries. */
export class RunningKeeper implements KeeperHost {
  readonly keeper: AllowanceKeeper;
  private readonly timer = new LeaseTimer(this, () => this.keeper.tick(this.nowUs()));
  private isEnded = false;

  constructor(
    private readonly parts: KeeperParts,
    waitUs: number,
  ) {
    this.keeper = new AllowanceKeeper(this, waitUs > 0 ? this.nowUs() + waitUs : 0);
  }

  nowUs(): number {
    return this.parts.clock.nowUs();
  }

  wakeAt(atUs: number): void {
    this.timer.set(atUs);
  }

  send(holder: string, message: LedgerMessage): void {
    if (this.mayAct) this.parts.send(holder, message);
  }

  visit(
    policy: string,
    key: string,
    command: KeeperCommand,
    done: (result: VisitResult) => void,
  ): void {
    const { stores } = this.parts;
    let result: VisitResult = 'absent';
    const visited = stores.storeOf(policy).update(policy, key, (stamped, pass) => {
      stores.updater.review(stamped, policy, key, pass);
      result = this.mayAct ? applyCommand(stamped.entry, command, pass.nowUs) : 'failed';
    });
    void visited.catch(() => (result = 'failed')).then(() => this.isEnded || done(result));
  }

  survey(
    policies: string[],
    found: (policy: string, key: string, update: BalanceUpdate) => boolean,
    done: (isComplete: boolean) => void,
  ): void {
    void this.walk(new Set(policies), found)
      .then(() => true)
      .catch(() => false)
      .then((isComplete) => this.isEnded || done(isComplete));
  }

  /** Takes all allowances back, and says whether every instance has confirmed that. */
  async settle(): Promise<boolean> {
    const deadlineMs = performance.now() + SETTLE_PATIENCE_MS;
    this.keeper.stop(this.nowUs());
    while (!this.keeper.isSettled && performance.now() < deadlineMs) await sleep(2);
    return this.keeper.isSettled;
  }

  end(): void {
    this.isEnded = true;
    this.timer.stop();
  }

  private get mayAct(): boolean {
    return !this.isEnded && this.parts.isInOffice();
  }

  private async walk(
    wanted: Set<string>,
    found: (policy: string, key: string, update: BalanceUpdate) => boolean,
  ): Promise<void> {
    const { fast, updater } = this.parts.stores;
    const batches = fast.visitAll(wanted, (stamped, policy, key, pass) => {
      const update = updater.survey(stamped, policy, key, pass);
      return update && { policy, key, update };
    });
    for await (const batch of batches) {
      if (this.isEnded) return;
      for (const { policy, key, update } of batch)
        if (!found(policy, key, update)) wanted.delete(policy);
      if (wanted.size === 0) return;
    }
  }
}
