import type { BatchDecision, FollowUp } from '@spillway/contracts';
import type { BucketTiming, Decision, Reason } from '../types/decision';
import type { OutageAdmission } from './outage-log';
import { mistake } from './settings';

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
  readonly #policies: readonly string[];
  readonly #send: (followUp: FollowUp) => void;
  #receipt: string | undefined;
  #held: boolean;

  /** `policies` are those that the call named. */
  constructor(
    given: BatchDecision,
    policies: readonly string[],
    send: (followUp: FollowUp) => void,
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
    this.#policies = policies;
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

  settle(cost: number, policy?: string): void {
    if (!(typeof cost === 'number' && cost >= 0))
      throw mistake('a cost must be a number from 0 up');
    // The server's own complaint would come too late for the caller to hear it.
    if (policy === undefined && cost === 0)
      return new Set(this.#policies).forEach((each) => this.settle(0, each));
    if (
      policy === undefined ? new Set(this.#policies).size > 1 : !this.#policies.includes(policy)
    ) {
      throw mistake(`name one of the call's policies: settle(cost, "${this.#policies[0]}")`);
    }
    this.#inOutage?.settle(cost, policy);
    if (this.#receipt) this.#send({ action: 'settle', receipt: this.#receipt, cost, policy });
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
