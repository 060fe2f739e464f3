import { sameLimit } from '@spillway/bucket';
import {
  DEFAULT_PATIENCE_US,
  MAX_ASKS_PER_BATCH,
  MAX_CALLS_PER_BATCH,
  type Answer,
} from '@spillway/contracts';
import { isQuota } from '../quota';
import { TUNING } from '../tuning';
import type { AskQueue } from './ask-queue';
import type { Batch, Batches } from './batches';
import { adoptAnswer, composeAsk, hasMoreToAsk, type AskInFlight } from './ask-in-flight';
import type { KeyState } from './key-state';
import { Lease } from './lease';
import type { LedgerConnection } from './connection';
import type { Membership } from './membership';
import type { PendingCalls } from './pending-calls';
import type { PolicyLeases } from './policy-leases';

const NO_ANSWER: Answer = { failed: true };

/** Turns queued keys into batches of asks, and answers into leases and results. */
export class AskSender {
  /** False once the holder is closing. */
  mayLease = true;
  /** Keys with a lease in hand or unreported, and quotas that wait for the database. */
  private readonly watched = new Set<KeyState>();
  /** While closing: keys whose tokens are kept for calls that still wait for their other keys. */
  private readonly keptForCalls = new Set<KeyState>();
  private readonly patienceUs: number;

  constructor(
    private readonly queue: AskQueue,
    private readonly batches: Batches,
    private readonly connection: LedgerConnection,
    private readonly pending: PendingCalls,
    private readonly membership: Membership,
    timeoutUs: number,
  ) {
    const partUs = Math.floor(TUNING.patiencePart * timeoutUs);
    this.patienceUs = Math.min(partUs, TUNING.longestPatienceUs);
  }

  get hasAsksToSend(): boolean {
    return (
      this.connection.state === 'connected' &&
      (this.queue.urgentCount > 0 || this.maySendBackground)
    );
  }

  get isSettled(): boolean {
    const { queue } = this;
    return (
      this.batches.isEmpty && queue.urgentCount + queue.backgroundCount + this.watched.size === 0
    );
  }

  /** The recall may have overtaken the answer that grants the lease. */
  giveBack(state: KeyState, nowUs: number): void {
    (state.lease ??= new Lease()).isRecalled = true;
    this.queue.now(state, nowUs);
  }

  /** Queues the leases that have expired, and the quotas that could not be sent. */
  queueOverdue(nowUs: number): void {
    for (const state of this.watched) {
      if (state.phase === 'dropped') this.watched.delete(state);
      else if (!state.lease?.covers(0, nowUs) || state.adjustments) this.queue.now(state, nowUs);
    }
  }

  sendQueued(nowUs: number): void {
    const { queue } = this;
    this.returnKept(nowUs);
    if (this.batches.count === 0 && queue.urgentCount >= TUNING.splitFromAsks) {
      const half = Math.min(MAX_ASKS_PER_BATCH, Math.floor(queue.urgentCount / 2));
      this.sendAsks(queue.take('urgent', half), nowUs);
    }
    if (queue.urgentCount > 0) this.sendAsks(queue.take('urgent', MAX_ASKS_PER_BATCH), nowUs);
    // Batches grow with the backlog, or a busy process would send less in a turn than it spends.
    const part = Math.ceil(queue.backgroundCount / TUNING.backgroundBatches);
    const size = Math.min(MAX_ASKS_PER_BATCH, Math.max(TUNING.backgroundBatchSize, part));
    while (queue.urgentCount === 0 && this.maySendBackground) {
      this.sendAsks(queue.take('queued', size), nowUs);
    }
  }

  /**
   * Reports all spending and returns all leases now, since a process that is ending waits for no
   * answer. This alone sends a key's ask while another is out, and the later one then rules.
   */
  sendEverything(policies: Iterable<PolicyLeases>, nowUs: number): void {
    const { queue, batches } = this;
    const states = new Set([...queue.take('urgent', Infinity), ...queue.take('queued', Infinity)]);
    for (const state of this.watched) states.add(state);
    for (const { allowances } of policies) {
      for (const state of allowances.unacknowledged)
        if (state.unreportedDraws > 0) states.add(state);
    }
    batches.retryParked(Infinity, nowUs);
    for (const { state, ask } of batches.exchanges) {
      if (ask.lifetimeUs || state.adjustments) states.add(state);
    }
    const exchanges = [...states]
      .filter(({ phase }) => phase !== 'dropped')
      .map((state) => composeAsk(state, 0, false, nowUs));
    while (exchanges.length > 0) this.send(exchanges.splice(0, MAX_ASKS_PER_BATCH), nowUs);
  }

  takeAnswers(batch: Batch, answers: Answer[], nowUs: number): void {
    const { exchanges, sentAtUs } = batch;
    const failed: AskInFlight[] = [];
    const policies = new Set<PolicyLeases>();
    let hasRecovered = false;
    // All leases are taken in before any call is decided, since a call may need several of them.
    exchanges.forEach((exchange, index) => {
      const answer = answers[index] ?? NO_ANSWER;
      const { state } = exchange;
      policies.add(state.policy);
      if (answer.failed && !answer.full) failed.push(exchange);
      else hasRecovered ||= state.phase === 'parked';
      this.adopt(exchange, answer, sentAtUs, nowUs);
    });
    for (const { observer } of policies) observer?.roundTrip((nowUs - sentAtUs) / 1000);
    exchanges.forEach((exchange, at) => this.conclude(exchange, answers[at] ?? NO_ANSWER, nowUs));

    this.returnKept(nowUs);
    if (hasRecovered) this.batches.retryParked(2, nowUs);
    if (failed.length === 0) return;
    for (const exchange of this.batches.park(batch, failed, nowUs)) this.giveUp(exchange, nowUs);
  }

  private get maySendBackground(): boolean {
    const awaited = this.connection.areQuotasStalled
      ? this.batches.countIn('rates')
      : this.batches.count;
    return this.queue.backgroundCount > 0 && awaited < TUNING.backgroundBatches;
  }

  private sendAsks(states: KeyState[], nowUs: number): void {
    const exchanges: AskInFlight[] = [];
    let room = MAX_CALLS_PER_BATCH;
    for (const state of states) {
      if (this.connection.areQuotasStalled && isQuota(state.limit)) this.watched.add(state);
      else if (room === 0) this.queue.now(state, nowUs);
      else {
        const exchange = composeAsk(state, room, this.mayLease, nowUs);
        if (exchange.ask.calls && this.patienceUs !== DEFAULT_PATIENCE_US) {
          exchange.ask.patienceUs = this.patienceUs;
        }
        room -= exchange.requests.length;
        exchanges.push(exchange);
      }
    }
    this.send(exchanges, nowUs);
  }

  private send(exchanges: AskInFlight[], nowUs: number): void {
    const rates: AskInFlight[] = [];
    const quotas: AskInFlight[] = [];
    for (const exchange of exchanges) (isQuota(exchange.limit) ? quotas : rates).push(exchange);
    this.batches.send('rates', rates, nowUs);
    this.batches.send('quotas', quotas, nowUs);
  }

  private adopt(exchange: AskInFlight, answer: Answer, sentAtUs: number, nowUs: number): void {
    const { state, ask } = exchange;
    const isLatest = state.exchange === exchange;
    if (answer.failed && !answer.full) {
      if (isLatest) state.phase = 'parked';
      return;
    }
    state.policy.allowances.acknowledged(
      state,
      ask.drawn ?? 0,
      isLatest && !answer.closed && !answer.full,
    );
    this.membership.acknowledged(state);
    if (!isLatest) return;
    state.phase = 'asking';
    if (answer.full) return state.policy.noteRefused(state, nowUs);
    state.policy.noteAccepted(state);
    adoptAnswer(exchange, answer, sentAtUs, nowUs);
  }

  private conclude(exchange: AskInFlight, answer: Answer, nowUs: number): void {
    const { state } = exchange;
    this.pending.answered(exchange, answer, nowUs);
    exchange.requests = [];
    if (state.exchange !== exchange) {
      if (state.callers?.waiting || state.adjustments) this.queue.now(state, nowUs);
      return;
    }
    if (!sameLimit(exchange.limit, state.limit)) state.distrust();
    if (!answer.recalling) this.pending.retryWaiting(state, nowUs);
    // A caller's callback may have flushed.
    if (state.phase === 'parked' || state.exchange !== exchange) return;
    this.endExchange(state);
    if (answer.recalling) this.queue.poll(state, nowUs);
    else if (answer.full ? state.callers?.waiting : hasMoreToAsk(exchange, answer)) {
      this.queue.now(state, nowUs);
    } else if (!this.mayLease && state.isBusy) this.keptForCalls.add(state);
    else if (answer.bornUs === undefined && !answer.full) state.policy.dropIfOneOfMany(state);
  }

  /** Given back any sooner, each of a call's keys could be gone again by the time the other came. */
  private returnKept(nowUs: number): void {
    for (const state of this.keptForCalls) {
      if (state.callers?.count) continue;
      this.keptForCalls.delete(state);
      if (state.isBusy && !state.exchange) this.queue.now(state, nowUs);
    }
  }

  private endExchange(state: KeyState): void {
    const { lease } = state;
    state.phase = 'idle';
    state.exchange = undefined;
    if (lease && lease.tokens + lease.unreported > 0) this.watched.add(state);
    else if (this.watched.size > 0) this.watched.delete(state);
  }

  private giveUp(exchange: AskInFlight, nowUs: number): void {
    const { state, ask } = exchange;
    state.policy.observer?.evicted();
    state.policy.allowances.acknowledged(state, ask.drawn ?? 0, false);
    this.membership.acknowledged(state);
    if (state.exchange !== exchange) return;
    state.lease?.end();
    this.endExchange(state);
    if (state.unreported > 0) this.queue.now(state, nowUs);
    else state.policy.noteRefused(state, nowUs);
  }
}
