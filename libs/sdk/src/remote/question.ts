import type { BatchDecision, BatchResult } from '@spillway/contracts';
import type { CallBatcher, QueuedCall } from './call-batcher';
import { mistake } from './settings';

export interface QuestionOptions {
  readonly json: string;
  readonly policies: readonly string[];
  /** The longest that it may wait for tokens, as far as is known now. */
  waitMs(): number;
  readonly signal: AbortSignal | undefined;
  /** Gets an admission that came after the caller had had another answer. */
  onLate(decision: BatchDecision): void;
}

/** One call on its way to the server and back. */
export class Question implements QueuedCall {
  readonly json: string;
  readonly policies: readonly string[];
  /** Resolves with undefined in an outage. */
  readonly decision: Promise<BatchDecision | undefined>;
  private resolve!: (decision: BatchDecision | undefined) => void;
  private reject!: (error: unknown) => void;
  private isOver = false;

  constructor(
    private readonly batcher: CallBatcher,
    private readonly options: QuestionOptions,
  ) {
    this.json = options.json;
    this.policies = options.policies;
    this.decision = new Promise((resolve, reject) => {
      this.resolve = resolve;
      this.reject = reject;
    });
    options.signal?.addEventListener('abort', this);
    if (options.waitMs() > 0) this.sendAlone();
    else batcher.add(this);
  }

  /** The signal's listener. */
  handleEvent(): void {
    this.fail(this.options.signal!.reason);
  }

  answer(result: BatchResult | undefined): void {
    const decision = result && 'allowed' in result ? result : undefined;
    if (this.isOver) return void (decision?.allowed && this.options.onLate(decision));
    if (result && !decision) {
      if ('couldWait' in result) return this.sendAlone();
      if ('detail' in result && result.status < 500) {
        if (result.status !== 403) return this.fail(mistake(result.detail));
        // As with a token that is refused outright, the service goes on, by `onOutage`.
        this.batcher.logFault(result.detail);
      }
    }
    this.end();
    this.resolve(decision);
  }

  fail(error: unknown): void {
    this.end();
    this.reject(error);
  }

  private sendAlone(): void {
    this.batcher.sendAlone(this, this.options.waitMs(), this.options.signal);
  }

  private end(): void {
    this.isOver = true;
    this.options.signal?.removeEventListener('abort', this);
  }
}
