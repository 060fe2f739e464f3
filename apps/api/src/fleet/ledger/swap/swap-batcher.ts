import type { Ask } from '@spillway/contracts';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import type { EntryUpdater } from '../entry-updater';
import type { Announce } from '../ledger-store';
import {
  ABSENT,
  SwapRound,
  type KeyOutcome,
  type KeyAddress,
  type KeyWork,
  type Pending,
  type Step,
  type SwapStore,
} from './key-work';
import { GuessingReader } from './guessing-reader';
import { WorkQueues } from './work-queues';

/** A round of this size holds the event loop, and the store, for a few milliseconds. */
const KEYS_PER_ROUND = 250;
/** By then the caller has long since decided as in an outage. */
const STEP_PATIENCE_MS = 2000;
/** Redis fails a command well before this. A database that hangs does not. */
const STALLED_AFTER_MS = 5000;
const RETRY_MS = 100;
/** An instance whose ask failed asks again well within this, if it still needs to. */
const FAILURE_SHOWN_MS = 10_000;
const STALLED = new Error('it does not answer');

/**
 * Batched compare-and-set. One round runs at a time and takes all that waits, so a replica never
 * competes with itself and a hot key costs one write however many ask.
 */
export class SwapBatcher {
  private readonly waiting = new WorkQueues();
  private readonly reader: GuessingReader;
  private runner: Promise<void> | undefined;
  private roundSinceMs = Infinity;
  private isClosed = false;
  private isRecovering = false;
  private failure: { error: Error; atMs: number } | undefined;

  constructor(
    private readonly store: SwapStore,
    private readonly updater: EntryUpdater,
    private readonly announce: Announce,
  ) {
    this.reader = new GuessingReader(store);
  }

  /** Of the last round, if that failed and was not long ago. */
  get error(): Error | undefined {
    const { failure } = this;
    const nowMs = performance.now();
    if (nowMs - this.roundSinceMs > STALLED_AFTER_MS) return STALLED;
    return failure && nowMs - failure.atMs < FAILURE_SHOWN_MS ? failure.error : undefined;
  }

  submit<Result>(address: KeyAddress, step: Step<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.enqueue(address, { step, resolve, reject, deadlineMs: deadlineOfNewStep() });
    });
  }

  enqueue(address: KeyAddress, pending: Pending): void {
    const nowMs = pending.deadlineMs - STEP_PATIENCE_MS;
    if (this.isRecovering) return pending.reject(this.failure!.error);
    if (nowMs - this.roundSinceMs > STALLED_AFTER_MS) return pending.reject(STALLED);
    this.waiting.add(address, pending);
    this.runner ??= this.run();
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await this.runner;
  }

  private async run(): Promise<void> {
    await setImmediate();
    while (!this.waiting.isEmpty) {
      const round = this.waiting.take(KEYS_PER_ROUND);
      this.roundSinceMs = performance.now();
      try {
        await this.play(round);
        this.failure = undefined;
      } catch (error) {
        this.failure = { error: error as Error, atMs: performance.now() };
        const failed = [...this.waiting.take(Infinity), ...round];
        for (const work of failed) this.retry(work, error, Number.MAX_VALUE);
        this.roundSinceMs = Infinity;
        await this.recover(round.map(({ address }) => address));
      }
    }
    this.roundSinceMs = Infinity;
    this.runner = undefined;
  }

  /**
   * Refuses all work until these keys can be read again. A batch is answered whole, so asks that
   * waited for a node that is down, or a slot that is moving, would hold up all the others.
   */
  private async recover(addresses: KeyAddress[]): Promise<void> {
    this.isRecovering = true;
    while (this.isRecovering && !this.isClosed) {
      await sleep(RETRY_MS);
      await this.store.read(addresses).then(
        () => (this.isRecovering = false),
        (error: Error) => (this.failure = { error, atMs: performance.now() }),
      );
    }
  }

  private async play(round: KeyWork[]): Promise<void> {
    const { nowUs, stored } = await this.reader.read(round);
    const changed: [KeyWork, KeyOutcome][] = [];
    const decider = new SwapRound(this.updater, nowUs);
    round.forEach((work, index) => {
      try {
        const decision = decider.decide(work, stored[index] ?? ABSENT);
        if (decision.write) changed.push([work, decision]);
        else if (!stored[index]) this.waiting.putBack(work.address, work.pending.splice(0));
        else finish(work, decision);
      } catch (error) {
        // A value that cannot be read fails its own key, and no other.
        for (const pending of work.pending.splice(0)) pending.reject(error);
      }
    });
    if (changed.length > 0) await this.swap(changed, nowUs);
  }

  private async swap(changed: [KeyWork, KeyOutcome][], readAtUs: number): Promise<void> {
    const writes = changed.map(([, { write }]) => write!);
    const refused = new Set(
      await this.store.swap(writes, readAtUs).catch((error: unknown) => {
        for (const pending of changed.flatMap(([work]) => work.pending)) {
          if (pending.step.mustFinish) pending.deadlineMs = Infinity;
        }
        throw error;
      }),
    );
    const written = changed.filter((_, index) => !refused.has(index));
    const turns = [...new Set(written.map(([, { pass }]) => pass))];
    this.announce({
      recalls: turns.flatMap(({ recalls }) => recalls),
      updates: turns.flatMap(({ updates }) => updates),
    });
    for (const [work, decision] of written) finish(work, decision);
    if (refused.size === 0) return;
    const contention = new Error('Other replicas kept changing the key first');
    for (const index of refused) this.retry(changed[index]![0], contention, performance.now());
  }

  /** Fails the steps whose deadline is before `asOfMs`, and queues the rest ahead of the key's newer ones. */
  private retry(work: KeyWork, error: unknown, asOfMs: number): void {
    const isOver = ({ deadlineMs }: Pending): boolean => this.isClosed || deadlineMs < asOfMs;
    for (const pending of work.pending) if (isOver(pending)) pending.reject(error);
    const again = work.pending.filter((pending) => !isOver(pending));
    if (again.length > 0) this.waiting.putBack(work.address, again);
  }
}

function finish(work: KeyWork, { results }: KeyOutcome): void {
  work.pending.forEach((pending, index) => pending.resolve(results[index] as never));
  work.pending = [];
}

export function deadlineOfNewStep(): number {
  return performance.now() + STEP_PATIENCE_MS;
}

/** A failed ask is made again under a new number, and these would then count twice. */
export function hasCorrections({ refund, extra, outageSpent }: Ask): boolean {
  return Boolean(refund || extra || outageSpent);
}
