import type { PendingDecision } from '@spillway/engine';
import type { Decision } from './types/decision';

const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Ties each call that is not decided at once to its signal, and keeps the process alive for it. */
export class CallsInProgress {
  private readonly bySignal = new WeakMap<AbortSignal, Set<PendingDecision>>();
  private count = 0;
  private keepAlive: NodeJS.Timeout | undefined;

  /** A call that waits for tokens has a timer of its own. One that waits for the server has none. */
  constructor(private readonly hasServer: boolean) {}

  watch(call: PendingDecision, signal: AbortSignal | undefined): Promise<Decision> {
    const sharingSignal = signal && this.callsOf(signal).add(call);
    if (this.count++ === 0 && this.hasServer) {
      this.keepAlive = this.keepAlive?.ref() ?? setInterval(() => {}, LONGEST_TIMER_MS);
    }
    call.onEnd = () => {
      sharingSignal?.delete(call);
      if (--this.count === 0) this.keepAlive?.unref();
    };
    return call.decision;
  }

  stop(): void {
    clearInterval(this.keepAlive);
  }

  /** One listener serves all calls, since Node warns of a signal that has more than ten. */
  private callsOf(signal: AbortSignal): Set<PendingDecision> {
    const known = this.bySignal.get(signal);
    if (known) return known;
    const calls = new Set<PendingDecision>();
    this.bySignal.set(signal, calls);
    // Newest first, or one call's leaving could admit another that the same signal cancels.
    const cancelAll = (): void =>
      [...calls].reverse().forEach((call) => call.cancel(signal.reason));
    signal.addEventListener('abort', cancelAll, { once: true });
    return calls;
  }
}
