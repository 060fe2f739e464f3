import { MAX_TOKENS, type BatchDecision, type FollowUp } from '@spillway/contracts';
import type { BucketTiming, Decision, Reason } from '../types/decision';
import type { TakeRequest } from '../types/limiter';
import { tokensOf } from './costs';
import type { Settle } from './follow-ups';
import type { OutageAdmission } from './outage-log';
import { mistake } from './settings';

type Send = (followUp: FollowUp, replaced?: Settle) => void;

/** Its own properties are the public fields and no others.  */
export class RemoteDecision implements Decision {
  declare readonly allowed: boolean;
  declare readonly reason: Reason;
  declare readonly policy: string;
  declare readonly key: string;
  declare readonly limit: number;
  declare readonly remaining: number;
  declare readonly retryAfterMs: number | null;
  declare readonly waitedMs: number;
  readonly #timing: BatchDecision['timing'];
  readonly #inOutage: OutageAdmission | undefined;
  readonly #requests: readonly TakeRequest[];
  readonly #send: Send;
  /** The latest of each policy. */
  #settlements: Map<string, Settle> | undefined;
  #receipt: string | undefined;
  #held: boolean;

  constructor(
    given: BatchDecision,
    requests: readonly TakeRequest[],
    send: Send,
    inOutage?: OutageAdmission,
  ) {
    this.allowed = given.allowed;
    this.reason = given.reason;
    this.policy = given.policy;
    this.key = given.key;
    this.limit = given.limit;
    this.remaining = given.remaining;
    this.retryAfterMs = given.retryAfterMs;
    this.waitedMs = given.waitedMs;
    if (given.delayMs !== undefined)
      Object.assign(this, { delayMs: given.delayMs, startAt: given.startAt });
    this.#timing = given.timing;
    this.#inOutage = inOutage;
    this.#requests = requests;
    this.#send = send;
    this.#receipt = given.receipt;
    this.#held = given.held === true;
  }

  get held(): boolean {
    return this.#held;
  }

  release(): void {
    if (this.#held) this.#send({ action: 'release', receipt: this.#receipt! });
    this.#held = false;
  }

  [Symbol.dispose](): void {
    this.release();
  }

  settle(actualCost: number, policy?: string): void {
    const cost = Math.min(tokensOf(actualCost), MAX_TOKENS);
    if (!this.allowed) return;
    const policies = new Set(this.#requests.map((request) => request.policy));
    if (policy === undefined && cost === 0) return policies.forEach((each) => this.settle(0, each));
    // The server's own complaint would come too late for the caller to hear it.
    const costs = new Set(this.#requests.map((request) => request.cost ?? 1));
    if (policy === undefined ? policies.size > 1 || costs.size > 1 : !policies.has(policy)) {
      const example = `settle(cost, "${this.#requests[0]!.policy}")`;
      throw mistake(`name one of the call's policies: ${example}`);
    }
    this.#inOutage?.settle(cost, policy);
    if (!this.#receipt) return;
    const settle: Settle = { action: 'settle', receipt: this.#receipt, cost, policy };
    const name = policy ?? this.#requests[0]!.policy;
    this.#send(settle, this.#settlements?.get(name));
    (this.#settlements ??= new Map()).set(name, settle);
  }

  cancel(): void {
    this.#inOutage?.cancel();
    if (this.#receipt) this.#send({ action: 'cancel', receipt: this.#receipt });
    this.#receipt = undefined;
    this.#held = false;
  }

  timing(): BucketTiming {
    const [windowMs, fullMs, nextTokenMs, enforced] = this.#timing;
    return { windowMs, fullMs, nextTokenMs, enforced };
  }
}
