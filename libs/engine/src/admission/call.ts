import type { Timer } from '../host';
import type { Waiter } from '../scheduling/queue';
import type { Bill } from './bill';
import type { Claim } from './claim';
import type { Decision } from './decision';

/**
 * A call is `open` while it is being decided or waits in a queue, `asking` while the ledger has it,
 * and `over` once it is decided or cancelled.
 */
export type CallState = 'open' | 'asking' | 'over';

/** One call, from its arrival to its decision. */
export class Call implements Waiter {
  state: CallState = 'open';
  decision: Decision | undefined = undefined;
  /** Gets a decision that was not made at once. */
  deliver: ((decision: Decision) => void) | undefined = undefined;

  /** Set on a call that plays out what one limit in shadow mode would have done to another call. */
  shadowOf: Bill | undefined = undefined;

  /** How many queues it has joined. The scheduler keeps this and the next three. */
  moves = 0;
  wakeAtUs = Infinity;
  timer: Timer | undefined = undefined;
  wake: () => void = doNothing;

  /** Only a call that `isAwaited` may wait or ask the ledger. `horizonUs` makes it a reservation. */
  constructor(
    readonly order: number,
    readonly arrivedUs: number,
    public bill: Bill,
    readonly isAwaited: boolean,
    readonly horizonUs: number | undefined,
  ) {}

  /** The claims that can refuse it. */
  get enforced(): readonly Claim[] {
    const { claims } = this.bill;
    return this.shadowOf || claims.every(isEnforced) ? claims : claims.filter(isEnforced);
  }

  waitedMs(nowUs: number): number {
    return this.moves === 0 ? 0 : Math.max(0, Math.round((nowUs - this.arrivedUs) / 1000));
  }
}

function isEnforced({ mode }: Claim): boolean {
  return mode === 'enforce';
}

function doNothing(): void {}
