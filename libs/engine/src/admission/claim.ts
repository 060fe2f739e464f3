import { BUCKET_CELLS, SPENT, carryOf, passesAtUs, settle, type Resets } from '@spillway/bucket';
import type { AskReason, Policy, Priority, TrafficClass } from '@spillway/contracts';
import type { LivePolicy } from '../policies/live-policy';
import type { Terms } from '../rules/policy-limits';
import type { Place, Waiter } from '../scheduling/tenant-queue';
import type { Queue } from '../scheduling/queue';
import type { SlotTicket, Slots } from '../scheduling/slots';
import { sumOf, type Wait, type WaitCause } from '../scheduling/wait-causes';
import type { Bucket, TokenSource, Want } from '../tokens/token-source';

const NO_WAITS: readonly Wait[] = [];

/** What one call wants of one bucket, and what came of it. */
export class Claim implements Want {
  /** Both as of the call's last attempt. */
  source: TokenSource;
  mode: Policy['mode'];
  private isKeyHashed: boolean;
  /** The bucket when it was last looked at. */
  terms!: Terms;
  spent = 0;
  carry = 0;

  /** Its place in the key's queue, while the call waits there. */
  place: Place | undefined = undefined;
  /** The queue's waits when it joined, and its own in queues that it has left. */
  waitsAtJoining = NO_WAITS;
  pastWaits = NO_WAITS;
  /** Set on admission by a policy whose calls wait: whose share a settling counts towards. */
  trafficClass: TrafficClass | undefined = undefined;
  /** Set if the call's wait counts under this key. */
  waitedFor: WaitCause | undefined = undefined;
  wasShadowRejected = false;
  /** Set while the ledger has yet to say what enforcing would have done, and called once it has. */
  onShadowEnd: ((nowUs: number) => void) | undefined = undefined;
  /** Set if the call waited for the ledger. */
  askedBecause: AskReason | undefined = undefined;
  inOutage = false;
  /** For one of the fleet's slots. */
  ticket: SlotTicket | undefined = undefined;
  /** Where its slot is counted in this process. */
  private slot: { slots: Slots; key: string; priority: Priority } | undefined = undefined;
  /** Tokens charged or refunded since the admission. */
  settled = 0;
  /** Unset until it is charged. A quota owes a refund only within the window that it was charged in. */
  chargedUntilEpochUs: number | undefined = undefined;
  chargedUnder: Resets | null = null;

  /** `repeats` names the policy of the call's first claim, unless this is that claim. */
  constructor(
    readonly policy: LivePolicy,
    public key: string,
    public plan: string | undefined,
    public cost: number,
    readonly repeats: string | undefined,
  ) {
    this.source = policy.source;
    this.mode = policy.current.mode;
    this.isKeyHashed = policy.keys.areSecret;
  }

  get queue(): Queue | undefined {
    return this.policy.queueOf(this.key);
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

  /** The policy's keys have become secret since the call came. */
  get isKeyOutdated(): boolean {
    return this.policy.keys.areSecret && !this.isKeyHashed;
  }

  /** Moves to the bucket of the key's hash, if it must. Leave its queue first. */
  followSecrecy(): void {
    if (!this.isKeyOutdated) return;
    this.key = this.policy.keys.fromPlain(this.key);
    this.isKeyHashed = true;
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

  /** While `onShadowEnd` is set: has `step` follow whatever else waits for the ledger's word. */
  afterShadow(step: (nowUs: number) => void): void {
    const earlier = this.onShadowEnd!;
    this.onShadowEnd = (nowUs) => {
      earlier(nowUs);
      step(nowUs);
    };
  }

  /** Undoes the charge of a call that will not go ahead. */
  giveBack(nowUs: number): void {
    this.adjust(-this.cost, nowUs);
    this.markUncharged();
  }

  /** Whether its bucket is to be charged `tokens` more than at first, or refunded them if negative. */
  owes(tokens: number, nowUs: number): boolean {
    const { chargedUntilEpochUs, policy } = this;
    if (chargedUntilEpochUs === undefined || tokens === 0) return false;
    const isSameWindow =
      this.chargedUnder === (policy.current.resets ?? null) &&
      nowUs + policy.clock.calendar.epochOffsetUs < chargedUntilEpochUs;
    return tokens > 0 || isSameWindow;
  }

  adjust(tokens: number, nowUs: number): void {
    if (!this.owes(tokens, nowUs)) return;
    this.look(nowUs).adjust(tokens, nowUs, this.trafficClass);
    if (this.trafficClass) this.queue?.noteServed(this.trafficClass, tokens);
    this.queue?.wake();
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

  /** The tokens due to calls ahead of this one in its queue; `undefined` if it may go next. */
  tokensAhead(call: Waiter): number | undefined {
    const { queue, ticket } = this;
    // Among calls that wait for the fleet's slots, the fleet's line says who is next.
    if (ticket?.state === 'held' && queue?.first?.waiter.hasTicket) return undefined;
    return queue?.tokensAhead(call);
  }

  /** What has held the call up while it was in this key's queue. */
  waits(nowUs: number): readonly Wait[] {
    if (!this.place) return this.pastWaits;
    return sumOf(this.queue!.causes.since(this.waitsAtJoining, nowUs), this.pastWaits);
  }

  get slotsAreFull(): boolean {
    const state = this.ticket?.state;
    if (state === 'asked' || state === 'waiting' || state === 'refused') return true;
    // In shadow mode the call runs while the server is asked, and must not stand in its own way.
    return this.slot === undefined && this.policy.slots?.areFull(this.key) === true;
  }

  get holdsSlot(): boolean {
    return this.slot !== undefined || this.ticket?.state === 'held';
  }

  takeSlot(priority: Priority, nowUs: number): void {
    const { slots, meter } = this.policy;
    if (!slots) return;
    this.slot = { slots, key: this.key, priority };
    slots.take(this.key);
    meter.load.running[priority]++;
    meter.noteLoad(nowUs);
  }

  /** Also gives up a request for one. */
  releaseSlot(): void {
    const { slot } = this;
    this.ticket?.release();
    if (!slot) return;
    this.slot = undefined;
    slot.slots.release(slot.key);
    this.policy.meter.load.running[slot.priority]--;
    this.queue?.wake();
  }

  /** The call cannot use a slot yet. It will ask again when it can. */
  dropTicket(): void {
    const { ticket } = this;
    this.ticket = undefined;
    ticket?.release();
  }
}
