import { charge, refund } from '@spillway/bucket';
import type { AnswerBatch, HolderMessage, LedgerMessage, Recall } from '@spillway/contracts';
import { isQuota } from '../quota';
import { TUNING } from '../tuning';
import { WakeUpTimer } from './wake-up-timer';
import { AskQueue } from './ask-queue';
import { Batches, type BatchKind } from './batches';
import { isKnownEmpty, reject, setRetry } from './cached-balance';
import { RecentDemand } from './demand';
import type { KeyState } from './key-state';
import { LedgerConnection, type ConnectionState } from './connection';
import { LocalDecisions, hasOnLease, noteCall } from './local-decisions';
import { Membership } from './membership';
import { AskSender } from './ask-sender';
import { LocalResult } from './outcome';
import type { TokenRequest, OnTakeResult, LeaseTakeOptions } from './pending-call';
import { PendingCalls } from './pending-calls';
import { PolicyLeases, type LeaseObserver } from './policy-leases';

export interface LeaseHolderOptions {
  /** The longest that a call waits on the network. */
  readonly timeoutUs: number;
  /** Keys remembered per policy. */
  readonly maxKeys: number;
  /** Each holder that does makes the others' smaller. One that does not sends nothing but asks. */
  readonly seeksAllowances?: boolean;
  send(message: HolderMessage): void;
  /**
   * Call `tick` at this time, in place of any earlier request, and never from inside this callback.
   * A time that has come means "once pending I/O is read", which is what gathers asks into batches.
   */
  wakeAt(atUs: number): void;
}

/**
 * The instance's half of the fleet protocol. It has no I/O and no clock: time is an argument, in
 * whole monotonic microseconds. It starts disconnected, and so in an outage.
 *
 * A call is paid from the key's allowance, or else from its lease. With neither, it is refused if
 * the bucket is known to be empty, and otherwise waits for the ledger. Three small state machines
 * say what may be sent when: `LedgerConnection`, `Membership`, and each key's `Phase`.
 */
export class LeaseHolder {
  private readonly policies = new Map<string, PolicyLeases>();
  private readonly connection = new LedgerConnection();
  private readonly wakeUp: WakeUpTimer;
  private readonly queue: AskQueue;
  private readonly local: LocalDecisions;
  private readonly pending: PendingCalls;
  private readonly batches: Batches;
  private readonly membership: Membership;
  private readonly sender: AskSender;
  private housekeepingAtUs = 0;

  constructor(private readonly options: LeaseHolderOptions) {
    const { connection } = this;
    const send = (message: HolderMessage): void => options.send(message);
    this.wakeUp = new WakeUpTimer((atUs) => options.wakeAt(atUs));
    this.batches = new Batches(this.wakeUp, send);
    this.queue = new AskQueue(this.wakeUp);
    this.local = new LocalDecisions(this.queue, connection);
    this.pending = new PendingCalls(this.local, this.queue);
    this.membership = new Membership(this.policies, this.queue, this.wakeUp, send);
    this.sender = new AskSender(
      this.queue,
      this.batches,
      connection,
      this.pending,
      this.membership,
      options.timeoutUs,
    );
  }

  /** Disconnected, or connected to a ledger that has not answered within the time-out. */
  get inOutage(): boolean {
    return this.connection.inOutage;
  }

  get pendingCalls(): number {
    return this.pending.count;
  }

  /** After `close`: whether the ledger has heard everything. */
  get isSettled(): boolean {
    return this.sender.isSettled;
  }

  policy(name: string, observer?: LeaseObserver): PolicyLeases {
    let policy = this.policies.get(name);
    if (!policy) {
      policy = new PolicyLeases(name, this.options.maxKeys, this.membership, observer);
      this.policies.set(name, policy);
    }
    return policy;
  }

  /** Decides a call that will not wait, if that needs no network. `cost` is at most the capacity. */
  tryTake(state: KeyState, cost: number, nowUs: number): LocalResult {
    if (state.policy.allowances.covers(state, cost, nowUs)) {
      this.local.spendAllowance(state, cost, nowUs);
      return LocalResult.admitted;
    }
    if (hasOnLease(state, cost, nowUs)) {
      noteCall(state, cost, nowUs);
      this.local.spendLease(state, cost, nowUs);
      return LocalResult.admitted;
    }
    const withAsking = cost + (state.callers?.tokens ?? 0);
    let outcome = this.local.peekEmptyHanded(state, cost, false, nowUs);
    if (outcome === LocalResult.unknown) {
      // The calls that are already asking may account for every token that there can be.
      if (!isKnownEmpty(state, withAsking, nowUs)) return outcome;
      outcome = LocalResult.empty;
    }
    noteCall(state, cost, nowUs);
    if (outcome === LocalResult.empty) reject(state, withAsking, nowUs);
    else if (outcome === LocalResult.admittedInOutage)
      this.local.spend(state, cost, outcome, nowUs);
    else this.wakeUp.set(this.housekeepingAtUs, nowUs);
    return outcome;
  }

  /** What `tryTake` would say, with nothing charged or counted as a rejection. */
  peek(state: KeyState, cost: number, nowUs: number): LocalResult {
    const outcome = this.local.peek(state, cost, false, nowUs);
    if (outcome === LocalResult.empty) setRetry(state, cost, nowUs);
    return outcome;
  }

  /** For a caller that met `unknown` and cannot wait: fetches a lease or a balance for its next call. */
  prefetch(state: KeyState, cost: number, nowUs: number): void {
    (state.demand ??= new RecentDemand(nowUs)).notePrefetch(cost, nowUs);
    if (!state.exchange) this.queue.now(state, nowUs);
  }

  /** Takes all requests or none. `done` is called once: at once if possible, within the time-out at most. */
  take(
    requests: readonly TokenRequest[],
    options: LeaseTakeOptions,
    done: OnTakeResult,
    nowUs: number,
  ): void {
    const deadlineUs = this.wakeUp.runningUs(nowUs) + this.options.timeoutUs;
    this.pending.start(requests, options, done, deadlineUs, nowUs);
    this.wakeUp.set(nowUs + TUNING.watchUs, nowUs);
  }

  /** No caller waits for this key any more. */
  leaveLine(state: KeyState, nowUs: number): void {
    if (!state.callers?.isInLine) return;
    state.callers.isInLine = false;
    this.queue.now(state, nowUs);
  }

  /** A cost known late: `tokens` more, or if negative a refund. Drop a refund from before a quota's reset. */
  adjust(state: KeyState, tokens: number, nowUs: number): void {
    const { known, limit, lease } = state;
    const adjustments = state.adjustmentsAt(nowUs);
    if (tokens > 0) {
      adjustments.extra += tokens;
      charge(known, 0, limit, tokens, nowUs);
      // Calls in hand must not run ahead of a debt, so the lease goes back if the bucket cannot back it.
      if (lease && state.remaining(nowUs) < lease.tokens) lease.end();
    } else {
      adjustments.refund -= tokens;
      refund(known, 0, limit, -tokens, nowUs);
    }
    this.queue.now(state, nowUs);
  }

  connected(nowUs: number): void {
    this.connection.areQuotasStalled = false;
    this.moveConnection('connected', nowUs);
    this.pending.retry(this.batches.sendAgain(nowUs), nowUs);
    this.wakeUp.set(nowUs, nowUs);
  }

  /** A sound connection was lost and is being opened again at once. Calls wait for that, up to the time-out. */
  reconnecting(nowUs: number): void {
    if (this.connection.state === 'reconnecting') return;
    if (this.connection.inOutage) return this.disconnected(nowUs);
    this.connection.givesUpAtUs = this.wakeUp.runningUs(nowUs) + this.options.timeoutUs;
    this.moveConnection('reconnecting', nowUs);
    this.wakeUp.set(nowUs, nowUs);
  }

  disconnected(nowUs: number): void {
    this.moveConnection('disconnected', nowUs);
  }

  receive(message: LedgerMessage, nowUs: number): void {
    if (message.type === 'answer') this.receiveAnswers(message, nowUs);
    else if (message.type === 'recall') this.receiveRecall(message, nowUs);
    else this.membership.receive(message, nowUs);
  }

  /** Sends all unreported spending and gives leases and allowances back, at once. It then carries on. */
  flush(nowUs: number): void {
    if (!this.connection.isOpen) return;
    this.sender.sendEverything(this.policies.values(), nowUs);
    this.membership.leave(nowUs + TUNING.housekeepingUs, nowUs);
  }

  /** Flushes, and takes no more leases or allowances. Keep calling `tick` and `receive` until `isSettled`. */
  close(nowUs: number): void {
    this.sender.mayLease = false;
    this.flush(nowUs);
  }

  tick(nowUs: number): void {
    this.wakeUp.rang(nowUs);
    this.watchDeadlines(nowUs);
    this.queue.releaseDue(nowUs);
    if (nowUs >= this.housekeepingAtUs) this.keepHouse(nowUs);
    for (const policy of this.policies.values()) policy.sweep(TUNING.sweepSlice, nowUs);
    if (this.connection.state === 'connected') {
      if (nowUs >= this.batches.retryAtUs) this.batches.retryParked(1, nowUs);
      this.sender.sendQueued(nowUs);
    }
    if (this.mayBeMember) this.membership.tick(nowUs);
    this.wakeUp.set(this.nextWakeUs(nowUs), nowUs);
  }

  private get mayBeMember(): boolean {
    const { options, connection, sender } = this;
    return options.seeksAllowances === true && connection.state === 'connected' && sender.mayLease;
  }

  /** Every change of the connection's state goes through here. */
  private moveConnection(to: ConnectionState, nowUs: number): void {
    const { connection } = this;
    const wasInOutage = connection.inOutage;
    connection.state = to;
    this.membership.restart(nowUs, nowUs);
    if (connection.inOutage === wasInOutage) return;
    for (const { fleetSize } of this.policies.values()) {
      if (connection.inOutage) fleetSize.connectionLost(nowUs);
      else fleetSize.connectionRegained(nowUs);
    }
    if (connection.inOutage) this.pending.expire(Infinity, nowUs);
  }

  private receiveAnswers({ seq, answers }: AnswerBatch, nowUs: number): void {
    const { connection } = this;
    const batch = this.batches.answered(seq);
    if (!batch) return;
    const isPrompt = (kind: BatchKind): boolean =>
      this.batches.silentForUs(kind, nowUs) < this.options.timeoutUs;
    if (connection.state === 'stalled' && isPrompt('rates'))
      this.moveConnection('connected', nowUs);
    if (batch.kind === 'quotas' && isPrompt('quotas')) connection.areQuotasStalled = false;
    this.sender.takeAnswers(batch, answers, nowUs);
    this.membership.confirmIfAwaited();
    if (this.sender.hasAsksToSend) this.wakeUp.set(nowUs, nowUs);
  }

  private receiveRecall({ keys }: Recall, nowUs: number): void {
    for (const { policy, key } of keys) {
      const state = this.policies.get(policy)?.find(key);
      if (!state?.isBusy) continue;
      state.policy.observer?.recalled();
      this.sender.giveBack(state, nowUs);
    }
  }

  private watchDeadlines(nowUs: number): void {
    const { connection, batches } = this;
    const { timeoutUs } = this.options;
    const runningUs = this.wakeUp.runningUs(nowUs);
    const hasExpired = this.pending.expire(runningUs, nowUs, (state) =>
      this.isAnswering(state, nowUs),
    );
    if (connection.state === 'reconnecting' && runningUs >= connection.givesUpAtUs)
      this.disconnected(nowUs);
    if (connection.state !== 'connected') return;
    // A call can also run out of time over several prompt answers, which is no fault of the connection.
    const patienceUs = hasExpired ? timeoutUs / 2 : timeoutUs;
    if (batches.silentForUs('quotas', nowUs) >= patienceUs) connection.areQuotasStalled = true;
    if (batches.silentForUs('rates', nowUs) >= patienceUs) this.moveConnection('stalled', nowUs);
  }

  /** Whether a call on this key that runs out of time now leaves the connection out of an outage. */
  private isAnswering({ limit }: KeyState, nowUs: number): boolean {
    const silentUs = this.batches.silentForUs(isQuota(limit) ? 'quotas' : 'rates', nowUs);
    return this.connection.state === 'connected' && silentUs < this.options.timeoutUs / 2;
  }

  private keepHouse(nowUs: number): void {
    this.housekeepingAtUs = nowUs + TUNING.housekeepingUs;
    this.sender.queueOverdue(nowUs);
    let keys = 0;
    for (const policy of this.policies.values()) {
      policy.keepHouse(nowUs);
      keys += policy.size;
    }
    if (this.queue.backgroundCount > 2 * keys) this.queue.compact();
  }

  private nextWakeUs(nowUs: number): number {
    if (this.sender.hasAsksToSend) return nowUs;
    const { state, inOutage } = this.connection;
    let wakeUs = this.queue.nextDueUs;
    for (const policy of this.policies.values()) {
      if (policy.sweepDue > 0) return nowUs;
      if (policy.size > 0) wakeUs = Math.min(wakeUs, this.housekeepingAtUs);
    }
    if (state === 'connected') wakeUs = Math.min(wakeUs, this.batches.retryAtUs);
    if (this.mayBeMember) wakeUs = Math.min(wakeUs, this.membership.dueUs);
    const isWaiting = state === 'reconnecting' || this.batches.count + this.pending.count > 0;
    if (inOutage || !isWaiting) return wakeUs;
    const untilDeadlineUs = this.pending.nextDeadlineUs - this.wakeUp.runningUs(nowUs);
    return Math.min(wakeUs, nowUs + Math.min(TUNING.watchUs, untilDeadlineUs));
  }
}
