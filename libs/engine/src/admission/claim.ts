import { BUCKET_CELLS, SPENT, carryOf, passesAtUs, settle, type Resets } from '@spillway/bucket';
import type { AskReason, Policy } from '@spillway/contracts';
import type { LivePolicy } from '../policies/live-policy';
import type { Terms } from '../rules/policy-limits';
import type { Place } from '../scheduling/queue';
import type { Bucket, TokenSource, Want } from '../tokens/token-source';

/** What one call wants of one bucket, and what came of it. */
export class Claim implements Want {
  /** Both as of the call's last attempt. */
  source: TokenSource;
  mode: Policy['mode'];
  /** The bucket when it was last looked at. */
  terms!: Terms;
  spent = 0;
  carry = 0;

  /** Its place in the key's queue, while the call waits there. */
  place: Place | undefined = undefined;
  /** The call had to wait for this bucket's tokens. */
  waited = false;
  wasShadowRejected = false;
  /** Set if the call waited for the ledger. */
  askedBecause: AskReason | undefined = undefined;
  inOutage = false;
  holdsSlot = false;
  /** Tokens charged or refunded since the admission. */
  settled = 0;
  /** Unset until it is charged. A quota owes a refund only within the window that it was charged in. */
  private chargedUntilEpochUs: number | undefined = undefined;
  private chargedUnder: Resets | null = null;

  /** `repeats` names the policy of the call's first claim, unless this is that claim. */
  constructor(
    readonly policy: LivePolicy,
    readonly key: string,
    public plan: string | undefined,
    public cost: number,
    readonly repeats: string | undefined,
  ) {
    this.source = policy.source;
    this.mode = policy.current.mode;
  }

  get remaining(): number {
    return Math.max(0, this.terms.limit.capacity - this.spent);
  }

  /** When a quota's window ends. */
  get resetsAtEpochUs(): number {
    return this.terms.limit.resets === null ? Infinity : this.carry;
  }

  get isCharged(): boolean {
    return this.chargedUntilEpochUs !== undefined;
  }

  /** Follows the changes made to the policy while the call waited. */
  refresh(): void {
    this.source = this.policy.source;
    this.mode = this.policy.current.mode;
  }

  /** The bucket as it is now, which is good until its source is next used. */
  look(nowUs: number): Bucket {
    const bucket = this.source.bucketOf(this.key, this.plan, nowUs);
    const { cells, at } = bucket;
    this.terms = bucket.terms;
    this.spent = settle(cells, at, this.terms.limit, nowUs);
    this.carry = carryOf(cells, at);
    return bucket;
  }

  spend(nowUs: number): void {
    const bucket = this.look(nowUs);
    bucket.spend(this.cost, nowUs);
    this.spent = bucket.cells[bucket.at + SPENT]!;
    this.inOutage = bucket.inOutage;
    this.markCharged();
  }

  markCharged(): void {
    this.chargedUnder = this.terms.limit.resets;
    this.chargedUntilEpochUs = this.resetsAtEpochUs;
  }

  markUncharged(): void {
    this.chargedUntilEpochUs = undefined;
  }

  /** Undoes the charge of a call that will not go ahead. */
  giveBack(nowUs: number): void {
    this.adjust(-this.cost, nowUs);
    this.markUncharged();
  }

  /** Charges `tokens` more than at first, or refunds them if negative. */
  adjust(tokens: number, nowUs: number): void {
    const { chargedUntilEpochUs, policy } = this;
    if (chargedUntilEpochUs === undefined || tokens === 0) return;
    const isSameWindow =
      this.chargedUnder === (policy.current.resets ?? null) &&
      nowUs + policy.clock.calendar.epochOffsetUs < chargedUntilEpochUs;
    if (tokens < 0 && !isSameWindow) return;
    this.look(nowUs).adjust(tokens, nowUs);
    policy.queueOf(this.key)?.wake();
  }

  /** When the bucket will have the tokens, given that temporary overrides end. */
  passesAtUs(nowUs: number): number {
    const { policy, key, plan, cost } = this;
    const { cells, at, overflow } = this.look(nowUs);
    const limitAt = (atUs: number): Terms => policy.rules.limits.of(key, plan, atUs);
    return passesAtUs(
      { bucket: cells.slice(at, at + BUCKET_CELLS), overflow, cost, limitAt },
      nowUs,
    );
  }

  get slotsAreFull(): boolean {
    return this.policy.slots?.areFull(this.key) === true;
  }

  takeSlot(): void {
    this.policy.slots?.take(this.key);
    this.holdsSlot = this.policy.slots !== undefined;
  }

  releaseSlot(): void {
    if (this.holdsSlot) this.policy.slots!.release(this.key);
    this.holdsSlot = false;
  }
}
