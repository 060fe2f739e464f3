import type { Call } from './call';
import type { Decision } from './decision';
import type { Gate } from './gate';

/** A call that waits: for tokens, for the ledger or for the first policies. */
export class PendingDecision {
  readonly decision: Promise<Decision>;
  /** Called once, as the call is decided or cancelled. */
  onEnd: (() => void) | undefined = undefined;
  private reject!: (reason: unknown) => void;

  constructor(
    private readonly call: Call,
    private readonly gate: Gate,
  ) {
    this.decision = new Promise((resolve, reject) => {
      this.reject = reject;
      call.deliver = (decision) => {
        this.onEnd?.();
        resolve(decision);
      };
    });
  }

  /** Unless it is decided by now, the call costs nothing and `decision` rejects with `reason`. */
  cancel(reason: unknown): void {
    if (this.call.state === 'over') return;
    this.gate.cancel(this.call);
    this.onEnd?.();
    this.reject(reason);
  }
}
