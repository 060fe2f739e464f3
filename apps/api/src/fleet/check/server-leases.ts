import type { AskBatch } from '@spillway/contracts';
import { LeaseHolder } from '@spillway/lease';
import { LeaseTimer } from '@spillway/lease/timer';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Ledger } from '../ledger/ledger';

/** Longer than an SDK's: a quota waits for the database, and a busy one is no outage. */
const TIMEOUT_US = 1_000_000;
/** Fewer than an SDK's: forgetting one here only costs a look at the ledger. */
export const MAX_KEYS = 100_000;
const RETURN_PATIENCE_MS = 1000;

/**
 * A lease holder that reaches the ledger with no socket. It takes no allowances: they would shrink
 * those of the SDKs, to spare a short wait to callers who have already made a round trip.
 */
export class ServerLeases {
  readonly holder: LeaseHolder;
  private readonly timer = new LeaseTimer(this, () => this.holder.tick(this.nowUs()));

  constructor(
    private readonly instanceId: string,
    private readonly ledger: Ledger,
  ) {
    this.holder = new LeaseHolder({
      timeoutUs: TIMEOUT_US,
      maxKeys: MAX_KEYS,
      send: (message) => void (message.type === 'ask' && this.ask(message)),
      wakeAt: (atUs) => this.timer.set(atUs),
    });
    this.holder.connected(this.nowUs());
  }

  nowUs(): number {
    return this.ledger.clock.nowUs();
  }

  recall(keys: { policy: string; key: string }[]): void {
    queueMicrotask(() => this.holder.receive({ type: 'recall', keys }, this.nowUs()));
  }

  async close(): Promise<void> {
    const deadlineMs = performance.now() + RETURN_PATIENCE_MS;
    this.holder.close(this.nowUs());
    while (!this.holder.isSettled && performance.now() < deadlineMs) await sleep(5);
    this.timer.stop();
  }

  private async ask(batch: AskBatch): Promise<void> {
    const answers = await this.ledger.answer(this.instanceId, batch);
    this.holder.receive({ type: 'answer', seq: batch.seq, answers }, this.nowUs());
  }
}
