import type { BatchDecision, FollowUp } from '@spillway/contracts';
import type { BucketTiming, Decision, Reason } from '../types/decision';
import { mistake } from './settings';

/** Its own properties are the public fields and no others. With no receipt there is nothing to follow up. */
export class RemoteDecision implements Decision {
  declare readonly allowed: boolean;
  declare readonly reason: Reason;
  declare readonly policy: string;
  declare readonly key: string;
  declare readonly limit: number;
  declare readonly remaining: number;
  declare readonly retryAfterMs: number | null;
  declare readonly waitedMs: number;
  readonly #timing: BucketTiming;
  readonly #policies: readonly string[];
  readonly #send: (followUp: FollowUp) => void;
  #receipt: string | undefined;
  #held: boolean;

  /** `policies` are those that the call named. */
  constructor(
    { timing, receipt, held = false, ...fields }: BatchDecision,
    policies: readonly string[],
    send: (followUp: FollowUp) => void,
  ) {
    Object.assign(this, fields);
    this.#timing = timing;
    this.#policies = policies;
    this.#send = send;
    this.#receipt = receipt;
    this.#held = held;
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
    if (
      policy === undefined ? new Set(this.#policies).size > 1 : !this.#policies.includes(policy)
    ) {
      throw mistake(`name one of the call's policies: settle(cost, "${this.#policies[0]}")`);
    }
    if (this.#receipt) this.#send({ action: 'settle', receipt: this.#receipt, cost, policy });
  }

  cancel(): void {
    if (this.#receipt) this.#send({ action: 'cancel', receipt: this.#receipt });
    this.#receipt = undefined;
    this.#held = false;
  }

  timing(): BucketTiming {
    return this.#timing;
  }
}
