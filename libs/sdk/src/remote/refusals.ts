import { MOST_REPEATS, type BatchDecision, type RepeatedRefusal } from '@spillway/contracts';
import type { TakeRequest } from '../types/limiter';
import type { RemoteSettings } from './settings';

/** Those that only time or an operator ends. A slot or a place in a queue may be free at any moment. */
const LASTING = ['exhausted', 'blocked', 'too-costly', 'paused'];

const idOf = ({ policy, key, plan, cost = 1 }: TakeRequest): string =>
  JSON.stringify([policy, key, plan, cost]);

/** The server's refusals of single limits, which are repeated until their time to retry. */
export class Refusals {
  private readonly refusals = new Map<string, { decision: BatchDecision; atMs: number }>();
  private readonly unreported = new Map<string, RepeatedRefusal>();

  constructor(private readonly settings: RemoteSettings) {}

  get hasUnreported(): boolean {
    return this.unreported.size > 0;
  }

  note(request: TakeRequest, decision: BatchDecision): void {
    const { refusals, settings } = this;
    if (refusals.size > 0) refusals.delete(idOf(request));
    if (decision.policy !== request.policy || !LASTING.includes(decision.reason)) return;
    if (refusals.size >= settings.maxKeys) refusals.delete(refusals.keys().next().value!);
    refusals.set(idOf(request), { decision, atMs: settings.nowMs() });
  }

  /** In an outage nobody can say that the limit was raised, so a refusal stands for as long as it said. */
  repeat(request: TakeRequest, isOutage: boolean): BatchDecision | undefined {
    if (this.refusals.size === 0) return undefined;
    const id = idOf(request);
    const { decision, atMs = 0 } = this.refusals.get(id) ?? {};
    if (!decision) return undefined;
    const ageMs = this.settings.nowMs() - atMs;
    const { retryAfterMs, reason } = decision;
    if (ageMs >= (retryAfterMs ?? Infinity)) return undefined;
    if (ageMs >= this.settings.rememberMs && !isOutage) return undefined;

    const { policy, key, plan, cost } = request;
    const calls = (this.unreported.get(id)?.calls ?? 0) + 1;
    if (calls > 1 || this.unreported.size < this.settings.maxKeys) {
      this.unreported.set(id, { policy, key, plan, cost, reason, calls } as RepeatedRefusal);
    }
    return {
      ...decision,
      waitedMs: 0,
      retryAfterMs: retryAfterMs && Math.ceil(retryAfterMs - ageMs),
    };
  }

  /** After a change of policy, or a refund. */
  forget(): void {
    this.refusals.clear();
  }

  takeUnreported(most: number): RepeatedRefusal[] {
    const taken: RepeatedRefusal[] = [];
    for (const [id, refusal] of this.unreported) {
      if (taken.length === most) break;
      const calls = Math.min(refusal.calls, MOST_REPEATS);
      taken.push({ ...refusal, calls });
      if ((refusal.calls -= calls) === 0) this.unreported.delete(id);
    }
    return taken;
  }
}
