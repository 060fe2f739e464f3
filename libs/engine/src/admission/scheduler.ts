import type { Clock, Timers } from '../host';
import { Queue } from '../scheduling/queue';
import type { Call } from './call';
import type { Claim } from './claim';
import type { Obstacle } from './obstacles';

/** A longer delay overflows a timer, which then fires at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Keeps waiting calls in their queues, and has each tried again when its time or turn comes. */
export class Scheduler {
  /** With what each last waited for. */
  readonly waiting = new Map<Call, Obstacle>();
  private readonly due: Call[] = [];
  private isRunning = false;

  constructor(
    private readonly clock: Clock,
    private readonly timers: Timers,
    private readonly attempt: (call: Call) => void,
  ) {}

  /**
   * A call waits only in the queue of the limit that is short, or one user's empty bucket would hold
   * up a whole organisation. If it must move a second time it keeps its places, or two busy limits
   * could pass it back and forth.
   */
  enqueue(call: Call, obstacle: Obstacle, nowUs: number): void {
    const { claim, readyAtUs } = obstacle;
    const { ledger } = claim.source;
    const isNew = !claim.place;
    if (isNew) {
      if (call.moves++ === 1) leaveQueues(call, nowUs);
      call.wake = () => this.run(() => this.due.push(call));
      join(call, claim);
    }
    this.waiting.set(call, obstacle);
    const queued = call.bill.claims.filter(({ place }) => place);
    if (queued.some(({ place }) => place!.queue.first !== place)) {
      const maxWaitUs = Math.min(...queued.map(({ policy }) => policy.maxWaitUs));
      return this.wakeAt(call, call.arrivedUs + maxWaitUs);
    }
    // A temporary override that ends may bring the tokens sooner, or never.
    const askAgainAtUs = nowUs + (ledger?.askAgainUs ?? Infinity);
    this.wakeAt(call, Math.min(readyAtUs, claim.terms.endsAtUs, askAgainAtUs));
    // It has yet to get its place in the fleet's queue.
    if (isNew && ledger) call.wake();
  }

  remove(call: Call, nowUs: number): void {
    if (call.moves === 0) return;
    this.waiting.delete(call);
    this.timers.clearTimeout(call.timer);
    leaveQueues(call, nowUs);
  }

  /** Serves those whose timers are late, so that a newcomer meets the queues as they should be. */
  serveOverdue(call: Call, nowUs: number): void {
    for (const { policy, key } of call.bill.claims) {
      const queue = policy.queueOf(key);
      if (queue && queue.first!.waiter.wakeAtUs <= nowUs) queue.wake();
    }
  }

  /** Runs `work`, then the calls that it made due. One call's end starts the next, without recursion. */
  run(work: () => void): void {
    if (this.isRunning) return work();
    this.isRunning = true;
    try {
      work();
      while (this.due.length > 0) {
        for (const call of this.due.splice(0)) if (call.state === 'open') this.attempt(call);
      }
    } finally {
      this.isRunning = false;
    }
  }

  /** The timer may fire early, which does no harm: an attempt reads the clock again. */
  private wakeAt(call: Call, atUs: number): void {
    const ring = (): void => {
      // Those ahead go first, since they may be due in the same millisecond.
      for (const { place } of call.bill.claims) {
        if (place && place.queue.first !== place) place.queue.wake();
      }
      call.wake();
    };
    const delayMs = Math.ceil((atUs - this.clock.nowUs()) / 1000);
    this.timers.clearTimeout(call.timer);
    call.wakeAtUs = atUs;
    call.timer = this.timers.setTimeout(ring, Math.min(Math.max(delayMs, 1), LONGEST_TIMER_MS));
  }
}

function join(call: Call, claim: Claim): void {
  const { policy, key } = claim;
  let queue = policy.queues.get(key);
  if (!queue) policy.queues.set(key, (queue = new Queue()));
  claim.place = queue.join(call, claim.cost);
  claim.waited = true;
}

function leaveQueues(call: Call, nowUs: number): void {
  for (const claim of call.bill.claims) {
    const { policy, key, place } = claim;
    if (place) {
      const { queue } = place;
      const wasFirst = queue.first === place;
      claim.place = undefined;
      queue.leave(place);
      if (queue.length === 0) policy.queues.delete(key);
      else if (wasFirst) queue.wake();
    }
    if (!policy.queues.has(key)) policy.buckets.ledger?.stopWaiting(key, nowUs);
  }
}
