import type { Clock, Timers } from '../host';
import { Queue, isSameBucket } from '../scheduling/queue';
import type { Call } from './call';
import type { Claim } from './claim';
import type { Obstacle } from './obstacle';

/** A longer delay overflows a timer, which then fires at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;
/** After this many in a row the other limit is the scarce one, and its queue should set the order. */
const MAX_DETOURS = 3;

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
   * up a whole organisation. It keeps its first place too, at the front, where all calls behind it need
   * the second limit as well: they would only follow it there, and lose their order. It also does if it
   * must move a second time, or two busy limits could pass it back and forth.
   */
  enqueue(call: Call, obstacle: Obstacle, nowUs: number): void {
    const { claim, readyAtUs, cause } = obstacle;
    const { ledger } = claim.source;
    const isNew = !claim.place;
    if (isNew) {
      call.wake = () => this.wake(call);
      move(call, claim, nowUs);
    }
    if (call.moves === 2) {
      const holdsUp = (other: Claim): boolean =>
        other !== claim && !(call.hasHadTurn && other.queue!.allNeed(claim));
      leaveQueues(call, nowUs, holdsUp);
    }
    this.waiting.set(call, obstacle);
    const queued = call.bill.claims.filter(({ place }) => place);
    if (isFirst(claim)) claim.queue!.detours = 0;
    const holdup = isFirst(claim)
      ? { policy: claim.policy.name, cause }
      : claim.queue!.causes.current;
    for (const each of queued) if (isFirst(each)) each.queue!.causes.note(holdup, nowUs);
    const deadlineUs = Math.min(...queued.map(({ policy }) => call.deadlineUs(policy)));
    // The call ahead wakes it by leaving, and a slot by being released.
    if (cause === 'concurrency' || !queued.every(isFirst)) return this.wakeAt(call, deadlineUs);
    // A temporary override that ends may bring the tokens sooner, or never.
    const askAgainAtUs = nowUs + (ledger?.askAgainUs ?? Infinity);
    const givesUpAtUs = call.deadlineUs(claim.policy);
    this.wakeAt(call, Math.min(readyAtUs, claim.terms.endsAtUs, askAgainAtUs, givesUpAtUs));
    // It has yet to get its place in the fleet's queue.
    if (isNew && ledger) call.wake();
  }

  /** Has the call tried again, once what is running now is done. */
  wake(call: Call): void {
    this.run(() => this.due.push(call));
  }

  remove(call: Call, nowUs: number): void {
    if (call.moves === 0) return;
    this.waiting.delete(call);
    this.timers.clearTimeout(call.timer);
    leaveQueues(call, nowUs, () => true);
  }

  /** Serves those whose timers are late, so that a newcomer meets the queues as they should be. */
  serveOverdue(call: Call, nowUs: number): void {
    for (const { queue } of call.bill.claims) {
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
      for (const claim of call.bill.claims) if (claim.place && !isFirst(claim)) claim.queue!.wake();
      call.wake();
    };
    const delayMs = Math.ceil((atUs - this.clock.nowUs()) / 1000);
    this.timers.clearTimeout(call.timer);
    call.wakeAtUs = atUs;
    call.timer = this.timers.setTimeout(ring, Math.min(Math.max(delayMs, 1), LONGEST_TIMER_MS));
  }
}

function isFirst({ queue, place }: Claim): boolean {
  return queue!.first === place;
}

function move(call: Call, to: Claim, nowUs: number): void {
  call.moves++;
  const kept = call.bill.claims.find(({ place }) => place);
  const from = kept?.queue;
  const other = to.queue;
  const isShared = from?.allNeed(to) ?? false;
  if (isShared && (other?.allNeed(kept!) ?? true)) {
    if (++from!.detours > MAX_DETOURS || other?.awaitingTurn) return moveAll(from!, to, nowUs);
  }
  // Going to the front of a queue that has its own order would starve the calls in it.
  const leadsQueue = isShared && !other?.awaitingTurn;
  if (kept && !call.hasHadTurn && (leadsQueue || call.moves > 2)) {
    // Calls that hold several places are in one order everywhere, so none waits for another in a circle.
    leave(call, kept, nowUs);
    call.hasHadTurn = true;
    join(call, kept, nowUs);
  }
  join(call, to, nowUs);
}

/** Calls that need the same limits wait in one queue, that of the scarcest, so that they have one order. */
function moveAll(from: Queue, to: Claim, nowUs: number): void {
  for (const { waiter } of from.nextFew(Infinity)) {
    const call = waiter as Call;
    const claim = call.bill.claims.find((each) => isSameBucket(each, to))!;
    leaveQueues(call, nowUs, () => true);
    call.moves = 1;
    call.hasHadTurn = false;
    join(call, claim, nowUs);
  }
  to.queue!.wake();
}

function join(call: Call, claim: Claim, nowUs: number): void {
  const { queues, meter } = claim.policy;
  let { queue } = claim;
  if (!queue) queues.set(claim.key, (queue = new Queue(claim.policy.name, nowUs)));
  queue.noteNeeds(call.bill.claims);
  claim.place = queue.join(call, claim.cost);
  claim.waitsAtJoining = queue.causes.read(nowUs);
  meter.load.waiting[call.priority]++;
  meter.noteLoad(nowUs);
}

function leave(call: Call, claim: Claim, nowUs: number): void {
  const { policy, queue, place } = claim;
  claim.pastWaits = claim.waits(nowUs);
  claim.place = undefined;
  queue!.leave(place!);
  if (queue!.length === 0) policy.queues.delete(claim.key);
  policy.meter.load.waiting[call.priority]--;
}

function leaveQueues(call: Call, nowUs: number, leaves: (claim: Claim) => boolean): void {
  for (const claim of call.bill.claims) {
    if (claim.place && leaves(claim)) leave(call, claim, nowUs);
    if (!claim.queue) claim.policy.buckets.ledger?.stopWaiting(claim.key, nowUs);
  }
}
