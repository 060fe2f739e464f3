import { charge, refund } from '@spillway/bucket';
import type { AnswerBatch, AskBatch, LedgerMessage } from '@spillway/contracts';
import { Alarm } from './alarm';
import { AskQueue } from './ask-queue';
import { Batches, type Lane } from './batches';
import { hasInHand, isKnownEmpty, reject, setRetry } from './decide';
import type { KeyLease } from './key-lease';
import { LocalDecisions } from './local-decisions';
import { Messenger } from './messenger';
import { Outcome } from './outcome';
import { PendingCalls, type Claim, type OnVerdict, type TakeOptions } from './pending-calls';
import { PolicyLeases, type LeaseObserver } from './policy-leases';

export interface LeaseHolderOptions {
  /** The longest that a call waits on the network. */
  readonly timeoutUs: number;
  /** Keys remembered per policy. */
  readonly maxKeys: number;
  send(batch: AskBatch): void;
  /**
   * Call `tick` at this time, in place of any earlier request, and never from inside this callback.
   * A time that has come means "once pending I/O is read", which is what gathers asks into batches.
   */
  wakeAt(atUs: number): void;
}

/** With an ask in flight the holder wakes this often, which is how it notices its own pauses. */
const WATCH_US = 50_000;
const HOUSEKEEPING_US = 250_000;
const SWEEP_SLICE = 2000;

/**
 * The instance's half of the fleet protocol. It has no I/O and no clock: time is an argument, in
 * whole monotonic microseconds. It starts disconnected, and so in an outage.
 */
export class LeaseHolder {
  private readonly alarm: Alarm;
  private readonly queue: AskQueue;
  private readonly local: LocalDecisions;
  private readonly pending: PendingCalls;
  private readonly policies = new Map<string, PolicyLeases>();
  private readonly messenger: Messenger;
  private readonly batches: Batches;
  private isConnected = false;
  private housekeepingAtUs = 0;

  constructor(private readonly options: LeaseHolderOptions) {
    this.alarm = new Alarm((atUs) => options.wakeAt(atUs));
    this.batches = new Batches(this.alarm, (batch) => options.send(batch));
    this.queue = new AskQueue(this.alarm);
    this.local = new LocalDecisions(this.queue);
    this.pending = new PendingCalls(this.local, this.queue);
    this.messenger = new Messenger(this.queue, this.batches, this.local, this.pending);
  }

  /** Disconnected, or connected to a ledger that has not answered within the time-out. */
  get inOutage(): boolean {
    return this.local.inOutage;
  }

  get pendingCalls(): number {
    return this.pending.count;
  }

  /** After `close`: whether the ledger has heard everything. */
  get isSettled(): boolean {
    return this.messenger.isSettled;
  }

  policy(name: string, observer?: LeaseObserver): PolicyLeases {
    let policy = this.policies.get(name);
    if (!policy) {
      policy = new PolicyLeases(name, this.options.maxKeys, observer);
      this.policies.set(name, policy);
    }
    return policy;
  }

  /** Decides a call that will not wait, if that needs no network. `cost` is at most the capacity. */
  tryTake(lease: KeyLease, cost: number, nowUs: number): Outcome {
    if (hasInHand(lease, cost, nowUs)) {
      lease.noteCall(cost, nowUs);
      this.local.spendLease(lease, cost, nowUs);
      return Outcome.admitted;
    }
    let outcome = this.local.peek(lease, cost, false, nowUs);
    if (outcome === Outcome.unknown) {
      // The calls that are already asking may account for every token that there can be.
      if (!isKnownEmpty(lease, cost + lease.pendingTokens, nowUs)) return outcome;
      outcome = Outcome.empty;
    }
    lease.noteCall(cost, nowUs);
    if (outcome === Outcome.empty) reject(lease, cost + lease.pendingTokens, nowUs);
    else if (outcome === Outcome.admittedInOutage) this.local.spend(lease, cost, outcome, nowUs);
    else this.alarm.set(this.housekeepingAtUs, nowUs);
    return outcome;
  }

  /** What `tryTake` would say, with nothing charged or counted as a rejection. */
  peek(lease: KeyLease, cost: number, nowUs: number): Outcome {
    const outcome = this.local.peek(lease, cost, false, nowUs);
    if (outcome === Outcome.empty) setRetry(lease, cost, nowUs);
    return outcome;
  }

  /** For a caller that met `unknown` and cannot wait: fetches a lease or news for its next call. */
  prefetch(lease: KeyLease, cost: number, nowUs: number): void {
    lease.prefetching = true;
    lease.demand += cost;
    lease.unit = Math.max(lease.unit, cost);
    lease.lastCallUs = nowUs;
    if (!lease.inFlight) this.queue.now(lease, nowUs);
  }

  /** Takes all claims or none. `done` is called once: at once if possible, within the time-out at most. */
  take(claims: readonly Claim[], options: TakeOptions, done: OnVerdict, nowUs: number): void {
    const deadlineUs = this.alarm.runningUs(nowUs) + this.options.timeoutUs;
    this.pending.start(claims, options, done, deadlineUs, nowUs);
    this.alarm.set(nowUs + WATCH_US, nowUs);
  }

  /** No caller waits for this key any more. */
  leaveLine(lease: KeyLease, nowUs: number): void {
    if (!lease.inLine) return;
    lease.inLine = false;
    this.queue.now(lease, nowUs);
  }

  /** A cost known late: `tokens` more, or if negative a refund. Drop a refund from before a quota's reset. */
  adjust(lease: KeyLease, tokens: number, nowUs: number): void {
    const unbooked = lease.unbookedAt(nowUs);
    if (tokens > 0) {
      unbooked.extra += tokens;
      charge(lease.known, 0, lease.limit, tokens, nowUs);
      // Calls in hand must not run ahead of a debt, so the lease goes back if the bucket cannot back it.
      if (lease.remaining(nowUs) < lease.tokens) lease.usableUntilUs = -Infinity;
    } else {
      unbooked.refund -= tokens;
      refund(lease.known, 0, lease.limit, -tokens, nowUs);
    }
    this.queue.now(lease, nowUs);
  }

  connected(nowUs: number): void {
    this.isConnected = true;
    this.local.inOutage = this.local.quotasInOutage = false;
    this.batches.sendAgain(nowUs);
    this.alarm.set(nowUs, nowUs);
  }

  disconnected(nowUs: number): void {
    this.isConnected = false;
    this.beginOutage(nowUs);
  }

  receive(message: LedgerMessage, nowUs: number): void {
    if (message.type === 'notice') return;
    if (message.type === 'answer') return this.receiveAnswers(message, nowUs);
    for (const { policy, key } of message.keys) {
      const lease = this.policies.get(policy)?.find(key);
      if (!lease?.isBusy) continue;
      lease.policy.observer?.recalled();
      this.messenger.giveBack(lease, nowUs);
    }
  }

  /** Returns every lease and takes no more. Keep calling `tick` and `receive` until `isSettled`. */
  close(nowUs: number): void {
    this.messenger.close(nowUs);
    // At once, since a process that is exiting will not tick again.
    while (this.hasAsksToSend) this.messenger.flush(nowUs);
  }

  tick(nowUs: number): void {
    this.alarm.rang(nowUs);
    this.watchDeadlines(nowUs);
    this.queue.releaseDue(nowUs);
    if (nowUs >= this.housekeepingAtUs) this.keepHouse(nowUs);
    for (const policy of this.policies.values()) policy.sweep(SWEEP_SLICE, nowUs);
    if (this.hasAsksToSend) this.messenger.flush(nowUs);
    this.alarm.set(this.nextWakeUs(nowUs), nowUs);
  }

  private get hasAsksToSend(): boolean {
    return !this.local.inOutage && this.messenger.hasAsksToSend;
  }

  private receiveAnswers({ seq, answers }: AnswerBatch, nowUs: number): void {
    const batch = this.batches.answered(seq);
    if (!batch) return;
    const isPrompt = (lane: Lane): boolean =>
      this.isConnected && this.batches.silentForUs(lane, nowUs) < this.options.timeoutUs;
    if (isPrompt('rates')) this.local.inOutage = false;
    if (batch.lane === 'quotas' && isPrompt('quotas')) this.local.quotasInOutage = false;
    this.messenger.takeAnswers(batch, answers, nowUs);
    if (this.hasAsksToSend) this.alarm.set(nowUs, nowUs);
  }

  private watchDeadlines(nowUs: number): void {
    const { timeoutUs } = this.options;
    const runningUs = this.alarm.runningUs(nowUs);
    const hasExpired = this.pending.expire(runningUs, nowUs);
    // A call can also run out of time over several prompt answers, which is no fault of the link.
    const patienceUs = hasExpired ? timeoutUs / 2 : timeoutUs;
    if (this.batches.silentForUs('quotas', nowUs) >= patienceUs) this.local.quotasInOutage = true;
    if (this.batches.silentForUs('rates', nowUs) >= patienceUs) this.beginOutage(nowUs);
  }

  private beginOutage(nowUs: number): void {
    if (this.local.inOutage) return;
    this.local.inOutage = true;
    for (const policy of this.policies.values()) policy.linkLost(nowUs);
    this.pending.expire(Infinity, nowUs);
  }

  private keepHouse(nowUs: number): void {
    this.housekeepingAtUs = nowUs + HOUSEKEEPING_US;
    this.messenger.queueOverdue(nowUs);
    let keys = 0;
    for (const policy of this.policies.values()) {
      policy.sweepDue = Math.max(policy.sweepDue, SWEEP_SLICE, Math.ceil(policy.size / 50));
      keys += policy.size;
    }
    if (this.queue.backgroundCount > 2 * keys) this.queue.compact();
  }

  private nextWakeUs(nowUs: number): number {
    if (this.hasAsksToSend) return nowUs;
    let wakeUs = this.queue.nextDueUs;
    for (const policy of this.policies.values()) {
      if (policy.sweepDue > 0) return nowUs;
      if (policy.size > 0) wakeUs = Math.min(wakeUs, this.housekeepingAtUs);
    }
    if (this.local.inOutage || this.batches.count + this.pending.count === 0) return wakeUs;
    const untilDeadlineUs = this.pending.nextDeadlineUs - this.alarm.runningUs(nowUs);
    return Math.min(wakeUs, nowUs + Math.min(WATCH_US, untilDeadlineUs));
  }
}
