import type { AskBatch } from '@spillway/contracts';
import { TUNING } from '../tuning';
import type { WakeUpTimer } from './wake-up-timer';
import { prepareRetry, type AskInFlight } from './ask-in-flight';
import type { PendingRequest } from './pending-call';

/** Quotas are asked for apart, since their answers wait for the server's database. */
export type BatchKind = 'rates' | 'quotas';

export interface Batch {
  readonly seq: number;
  readonly kind: BatchKind;
  exchanges: AskInFlight[];
  sentAtUs: number;
  sentAtRunningUs: number;
  /** When it was first sent on a connection that was then lost, so that it may have been counted. */
  doubtfulSinceUs: number;
  /** A flush has sent a later ask for one of its keys, which the ledger must not take first. */
  isSuperseded?: boolean;
}

/** The numbered batches that the ledger has yet to take. Each keeps its number, and so counts once. */
export class Batches {
  /** When the next parked batch is tried. */
  retryAtUs = Infinity;
  private readonly unanswered = new Map<number, Batch>();
  private readonly counts: Record<BatchKind, number> = { rates: 0, quotas: 0 };
  /** What the ledger failed to take, oldest first. */
  private readonly parked: Batch[] = [];
  private parkedAsks = 0;
  private seq = 0;

  constructor(
    private readonly wakeUp: WakeUpTimer,
    private readonly transport: (batch: AskBatch) => void,
  ) {}

  get count(): number {
    return this.unanswered.size;
  }

  get isEmpty(): boolean {
    return this.unanswered.size + this.parked.length === 0;
  }

  get exchanges(): AskInFlight[] {
    return [...this.unanswered.values()].flatMap(({ exchanges }) => exchanges);
  }

  countIn(kind: BatchKind): number {
    return this.counts[kind];
  }

  send(kind: BatchKind, exchanges: AskInFlight[], nowUs: number): void {
    if (exchanges.length === 0) return;
    const times = { sentAtUs: nowUs, sentAtRunningUs: 0, doubtfulSinceUs: Infinity };
    this.transmit({ seq: ++this.seq, kind, exchanges, ...times }, nowUs);
  }

  /** For a new connection. Returns the requests of calls that must be asked for afresh. */
  sendAgain(nowUs: number): PendingRequest[] {
    return [...this.unanswered.values()].flatMap((batch) => {
      batch.doubtfulSinceUs = Math.min(batch.doubtfulSinceUs, batch.sentAtUs);
      this.answered(batch.seq);
      return this.retry(batch, nowUs);
    });
  }

  answered(seq: number): Batch | undefined {
    const batch = this.unanswered.get(seq);
    this.unanswered.delete(seq);
    if (batch) this.counts[batch.kind]--;
    return batch;
  }

  /** Keeps a batch's failed asks for later. Returns those that are given up to make room. */
  park(batch: Batch, failed: AskInFlight[], nowUs: number): AskInFlight[] {
    batch.exchanges = failed;
    batch.isSuperseded = failed.some((exchange) => exchange.state.exchange !== exchange);
    if (batch.isSuperseded) this.parked.unshift(batch);
    else this.parked.push(batch);
    this.parkedAsks += failed.length;
    this.retryAtUs = Math.min(this.retryAtUs, nowUs + TUNING.failurePauseUs);
    this.wakeUp.set(this.retryAtUs, nowUs);
    const givenUp: AskInFlight[] = [];
    while (this.parkedAsks > TUNING.maxParkedAsks) givenUp.push(...this.unpark()!.exchanges);
    return givenUp;
  }

  /** A ledger that is failing is tried with few batches at a time, however many wait. */
  retryParked(most: number, nowUs: number): void {
    const superseded = this.parked.filter(({ isSuperseded }) => isSuperseded).length;
    const length = Math.min(superseded + most, this.parked.length);
    const due = Array.from({ length }, () => this.unpark()!);
    for (const batch of due.sort((a, b) => a.seq - b.seq)) this.retry(batch, nowUs);
    this.retryAtUs = this.parked.length > 0 ? nowUs + TUNING.failurePauseUs : Infinity;
  }

  /** How long the oldest batch of a kind has gone unanswered, while this process was running. */
  silentForUs(kind: BatchKind, nowUs: number): number {
    if (this.counts[kind] === 0) return 0;
    for (const batch of this.unanswered.values()) {
      if (batch.kind === kind) return this.wakeUp.runningUs(nowUs) - batch.sentAtRunningUs;
    }
    return 0;
  }

  private unpark(): Batch | undefined {
    const batch = this.parked.shift();
    this.parkedAsks -= batch?.exchanges.length ?? 0;
    return batch;
  }

  private retry(batch: Batch, nowUs: number): PendingRequest[] {
    const requests = batch.exchanges.flatMap((exchange) =>
      prepareRetry(exchange, nowUs - batch.sentAtUs, nowUs - batch.doubtfulSinceUs),
    );
    this.transmit(batch, nowUs);
    return requests;
  }

  private transmit(batch: Batch, nowUs: number): void {
    const { seq, kind, exchanges } = batch;
    batch.sentAtUs = nowUs;
    batch.sentAtRunningUs = this.wakeUp.runningUs(nowUs);
    this.unanswered.set(seq, batch);
    this.counts[kind]++;
    this.transport({ type: 'ask', seq, asks: exchanges.map(({ ask }) => ask) });
  }
}
