import { MAX_REPEATS, type BatchDecision, type RepeatedRejection } from '@spillway/contracts';
import type { TakeRequest } from '../types/limiter';
import { keepLatest } from './keep-latest';
import type { SentLimits } from './keys';
import type { RemoteSettings } from './settings';

/** Those that only time or an operator ends. A slot or a place in a queue may be free at any moment. */
const LASTING = ['exhausted', 'blocked', 'too-costly', 'paused'];

const idOf = ({ policy, key, plan, cost = 1 }: TakeRequest): string =>
  JSON.stringify([policy, key, plan, cost]);

/**
 * The server's rejections of single limits, which are repeated until their time to retry. A limit may be
 * raised long before that, as when a customer upgrades, so each is checked again after `rememberMs`.
 */
export class RememberedRejections {
  private readonly rejections = new Map<string, { decision: BatchDecision; atMs: number }>();
  private readonly unreported = new Map<string, RepeatedRejection>();

  constructor(private readonly settings: RemoteSettings) {}

  get hasUnreported(): boolean {
    return this.unreported.size > 0;
  }

  note(request: TakeRequest, decision: BatchDecision): void {
    const { rejections, settings } = this;
    if (rejections.size > 0) rejections.delete(idOf(request));
    if (decision.policy !== request.policy || !LASTING.includes(decision.reason)) return;
    keepLatest(rejections, idOf(request), { decision, atMs: settings.nowMs() }, settings.maxKeys);
  }

  /**
   * In an outage nobody can say that the limit was raised, so a rejection stands for as long as it said.
   * Otherwise a call that may wait `waitMs` asks if that is long enough.
   */
  repeat(sent: SentLimits, isOutage: boolean, waitMs: number): BatchDecision | undefined {
    if (this.rejections.size === 0) return undefined;
    const request = sent.limits[0]!;
    const { decision, atMs = 0 } = this.rejections.get(idOf(request)) ?? {};
    if (!decision) return undefined;
    const ageMs = this.settings.nowMs() - atMs;
    const { retryAfterMs, reason } = decision;
    if (ageMs + (isOutage ? 0 : waitMs) >= (retryAfterMs ?? Infinity)) return undefined;
    if (ageMs >= this.settings.rememberMs && !isOutage) return undefined;

    this.count(request, sent, reason);
    return {
      ...decision,
      waitedMs: 0,
      retryAfterMs: retryAfterMs && Math.ceil(retryAfterMs - ageMs),
    };
  }

  /** Notes, for a report, a call that was rejected without the server. */
  count(request: TakeRequest, { hashed }: SentLimits, reason: BatchDecision['reason']): void {
    const { policy, key, plan, cost } = request;
    const isHashed = hashed?.includes(policy);
    this.addUnreported({
      policy,
      key,
      isHashed,
      plan,
      cost,
      reason,
      calls: 1,
    } as RepeatedRejection);
  }

  addUnreported(rejection: RepeatedRejection): void {
    const id = rejection.reason + idOf(rejection);
    const earlier = this.unreported.get(id);
    if (earlier) earlier.calls += rejection.calls;
    else if (this.unreported.size < this.settings.maxKeys) this.unreported.set(id, rejection);
  }

  /** After a refund, or a change to one policy, its overrides or its customers. */
  forget(policy?: string): void {
    for (const [id, { decision }] of this.rejections)
      if (policy === undefined || decision.policy === policy) this.rejections.delete(id);
  }

  takeUnreported(most: number): RepeatedRejection[] {
    const taken: RepeatedRejection[] = [];
    for (const [id, rejection] of this.unreported) {
      if (taken.length === most) break;
      const calls = Math.min(rejection.calls, MAX_REPEATS);
      taken.push({ ...rejection, calls });
      if ((rejection.calls -= calls) === 0) this.unreported.delete(id);
    }
    return taken;
  }
}
