import { Injectable } from '@nestjs/common';
import type { AskBatch } from '@spillway/contracts';
import { LeaseHolder } from '@spillway/lease';
import { LeaseTimer } from '@spillway/lease/timer';
import { setTimeout as sleep } from 'node:timers/promises';
import { Broadcast, Identity, Lifecycle } from '../../platform';
import { Ledger, RECALLS } from '../ledger/ledger';

/** Longer than an SDK's: a quota waits for the database, and a busy one is no outage. */
const TIMEOUT_US = 1_000_000;
/** Fewer than an SDK's: forgetting one here only costs a look at the ledger. */
export const MAX_KEYS = 100_000;
const RETURN_PATIENCE_MS = 1000;

/** This server as one more instance of the fleet: it holds leases for the callers of /check. */
@Injectable()
export class ServerLeases {
  readonly instanceId: string;
  readonly holder: LeaseHolder;
  private readonly timer = new LeaseTimer(this, () => this.holder.tick(this.nowUs()));

  constructor(
    private readonly ledger: Ledger,
    broadcast: Broadcast,
    identity: Identity,
    lifecycle: Lifecycle,
  ) {
    this.instanceId = identity.replicaId;
    this.holder = new LeaseHolder({
      timeoutUs: TIMEOUT_US,
      maxKeys: MAX_KEYS,
      send: (message) => void (message.type === 'ask' && this.ask(message)),
      wakeAt: (atUs) => this.timer.set(atUs),
    });
    this.holder.connected(this.nowUs());
    broadcast.subscribe(RECALLS, (recalls) => {
      const own = recalls.filter(([holder]) => holder === this.instanceId);
      const keys = own.map(([, policy, key]) => ({ policy, key }));
      if (keys.length === 0) return;
      queueMicrotask(() => this.holder.receive({ type: 'recall', keys }, this.nowUs()));
    });
    lifecycle.onShutdown('flush', () => this.close());
  }

  nowUs(): number {
    return this.ledger.clock.nowUs();
  }

  private async ask(batch: AskBatch): Promise<void> {
    const answers = await this.ledger.answer(this.instanceId, batch);
    this.holder.receive({ type: 'answer', seq: batch.seq, answers }, this.nowUs());
  }

  private async close(): Promise<void> {
    const deadlineMs = performance.now() + RETURN_PATIENCE_MS;
    this.holder.close(this.nowUs());
    while (!this.holder.isSettled && performance.now() < deadlineMs) await sleep(5);
    this.timer.stop();
  }
}
